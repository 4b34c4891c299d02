"""Reads OpenVINO's custom-layer XML as its parser does (K15), and puts each layer in the terms of a header."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from pitchspec.device.build.tensor_macros import SIZE_STEMS
from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.subjects.header.comments import Entry
from pitchspec.reference.errors import unknown
from pitchspec.reference.layouts.names import find_layout

from .xml_file import Element, read_elements

# By element: its attributes, and then its children.
_SCHEMA = {
    "CustomLayer": ("name", "type", "version", "Kernel", "Buffers", "CompilerOptions", "WorkSizes"),
    "Kernel": ("entry", "Source", "Define"),
    "Source": ("filename",),
    "Define": ("name", "param", "type", "default"),
    "Buffers": ("Tensor", "Data"),
    "Tensor": ("arg-index", "type", "port-index", "format", "size"),
    "Data": ("name", "arg-index"),
    "CompilerOptions": ("options",),
    "WorkSizes": ("global", "local", "dim"),
}
_KINDS = ("input", "output", "internal")
_FORMATS = ("bfyx", "byxf", "yxfb", "fyxb")
_DEFINE_TYPES = ("int", "float", "int[]", "float[]")
_TO_WEIGHTS = str.maketrans("bf", "oi")
_UNARY = re.compile(r"(^|[-+*/%(,])\s*[-+]")


def read_layers(path: Path) -> dict[str, Element]:
    """The layers by name."""
    layers: dict[str, Element] = {}
    for layer in read_elements(path):
        if layer.tag != "CustomLayer":
            raise layer.error("the file must hold <CustomLayer> elements, side by side")
        _check_names(layer)
        if (layer.get("type"), layer.get("version")) != ("SimpleGPU", "1"):
            raise layer.error('only type="SimpleGPU" version="1" can be checked')
        if layers.setdefault(layer.get("name"), layer) is not layer:
            raise layer.error(f"a second layer is called {layer.get('name')[:80]!r}")
    if not layers:
        raise CannotCheck(f"{path} holds no <CustomLayer>")
    return layers


def _check_names(element: Element) -> None:
    """OpenVINO passes over what it does not know, so a slip of the pen would leave a default in force unseen."""
    known = _SCHEMA[element.tag]
    for name in element.attributes:
        if name not in known and get_close_matches(name.lower()[:80], known, 1, 0.7):
            raise element.error(unknown("attribute", name, known))
    for child in element.children:
        if child.tag not in known or child.tag not in _SCHEMA:
            raise child.error(unknown("element", child.tag, [name for name in known if name in _SCHEMA]))
        _check_names(child)


def entry_point(layer: Element) -> str:
    return layer.first("Kernel").get("entry")


def sources_of(layer: Element, folder: Path) -> list[tuple[Path, str]]:
    layer.first("Kernel").first("Source")
    files = []
    for source in layer.first("Kernel").every("Source"):
        path = folder / source.get("filename").replace("\\", "/")
        try:
            files.append((path, read_text(path)))
        except CannotCheck as error:
            raise source.error(str(error)) from None
    return files


def entries_of(layer: Element, op: Op) -> Iterator[Entry]:
    kernel, options = layer.first("Kernel"), layer.first("CompilerOptions", needed=False)
    yield Entry("convention", "openvino", layer.origin)
    yield Entry("entry", entry_point(layer), kernel.origin)
    yield from (Entry("exact_define", _define(define, op), define.origin) for define in kernel.every("Define"))
    data, sizes = _data(layer.first("Buffers"), op), layer.first("WorkSizes", needed=False)
    yield from _buffers(layer.first("Buffers"), op, data)
    yield Entry("options", options.get("options", ""), options.origin)
    yield from _work_sizes(sizes, _letters(sizes, op, data), _operand(sizes, op, "output", 0, data))


def _define(define: Element, op: Op) -> str:
    """`NAME=VALUE`. An attribute is a macro of the op; one that is an array is NAME_0, NAME_1 and so on."""
    name, text = re.fullmatch(r"(\w*(?:\([^)]*\))?)(.*)", define.get("name"), re.DOTALL).groups()  # type: ignore[union-attr]
    kind, attribute = define.get("type", "int"), define.get("param", "").upper()
    if kind not in _DEFINE_TYPES:
        raise define.error(unknown("type", kind, _DEFINE_TYPES))
    parts = [f"{attribute}_{n}" for n in range(len(op.macros))] if kind.endswith("[]") else []
    value = ", ".join(macro for macro in (attribute, *parts) if macro in op.macros) or define.get("default", "")
    if attribute and not value:
        raise define.error(f"it has no default, and {op.name} gives an {unknown('param', attribute, op.macros)}")
    if kind.endswith("[]"):
        value = f"({kind.removesuffix('[]')} []){{ {value} }}"
    return f"{name}={f'{text} {value}'.strip()}"


def _operand(element: Element, op: Op, kind: str, port: int, data: Collection[str]) -> Operand:
    operands = [
        o for o in op.operands if (o.is_output if kind == "output" else o.role == "input" and o.name not in data)
    ]
    if port >= len(operands):
        raise element.error(f"{op.name} has no {kind} {port}")
    return operands[port]


def _data(buffers: Element, op: Op) -> dict[str, Element]:
    """Each blob is the op's input of that name, or else the next of those after the ports."""
    inputs = [operand.name for operand in op.operands if operand.role == "input"]
    ports = [tensor.number("port-index") for tensor in buffers.every("Tensor") if tensor.get("type") == "input"]
    blobs = {data: data.get("name").lower().replace("biases", "bias") for data in buffers.every("Data")}
    spare = [name for name in inputs if name not in blobs.values()][max(ports, default=-1) + 1 :]
    found = {}
    for data, name in blobs.items():
        if name not in inputs and not spare:
            raise data.error(f"{op.name} has no input called {name[:80]!r}, and none left after the ports")
        found[name if name in inputs else spare.pop(0)] = data
    return found


def _buffers(buffers: Element, op: Op, data: Mapping[str, Element]) -> Iterator[Entry]:
    names, scratch, free = [], [], None
    for place, element in enumerate(sorted(buffers.children, key=lambda child: child.number("arg-index"))):
        if element.number("arg-index") != place:
            raise element.error(f"arg-index {place} is {'missing' if element.number('arg-index') > place else 'next'}")
        if element.tag == "Data":
            names += [name for name, blob in data.items() if blob is element]
            continue
        kind, port, form = element.get("type"), element.number("port-index"), element.get("format", "bfyx")
        if kind not in _KINDS:
            raise element.error(unknown("type", kind, _KINDS))
        if form.lower() not in (*_FORMATS, "any") or not (form.islower() or form.isupper()):
            raise element.error(unknown("format", form, [name.upper() for name in (*_FORMATS, "any")]))
        if kind == "internal":
            names.append(f"internal{port}")
            first = _operand(element, op, "input", 0, data)
            scratch.append(f"{names[-1]}={first.name}({_internal_size(element, first)})")
            continue
        operand = _operand(element, op, kind, port, data)
        layouts = "|".join(_FORMATS) if form.lower() == "any" else form.lower()
        if operand.prefix == "FILTER":
            layouts = layouts.translate(_TO_WEIGHTS)
        elif form.lower() == "any":
            # All such tensors vary together, or three of them would make 64 variants.
            layouts, free = free if free not in (None, operand.name) else layouts, free or operand.name
        names.append(operand.name)
        yield Entry("layouts", f"{operand.name}={layouts}", element.origin)
    if not any(operand.is_output and operand.name in names for operand in op.operands):
        raise buffers.error("no <Tensor> is the output")
    if dense := [f"{operand.name}=none" for operand in op.operands if operand.name in data and operand.padded]:
        yield Entry("tensor_views", " ".join(["padded", *dense]), buffers.origin)
    if scratch:
        yield Entry("scratch_buffers", " ".join(dict.fromkeys(scratch)), buffers.origin)
    yield Entry("arguments", ", ".join(names), buffers.origin)


def _size(operand: Operand, axis: str) -> str:
    return f"{operand.prefix}_{SIZE_STEMS[axis.translate(_TO_WEIGHTS if operand.prefix == 'FILTER' else {})]}"


def _internal_size(tensor: Element, first: Operand) -> str:
    factors = [re.fullmatch(r"([0-9]{1,9})|INPUT0_DIMS\[([0-3])\]", f.strip()) for f in tensor.get("size").split("*")]
    if None in factors:
        raise tensor.error("`size` is a product of whole numbers and of INPUT0_DIMS[0] to INPUT0_DIMS[3]")
    return "*".join(str(int(f[1])) if f[1] else _size(first, "bfyx"[int(f[2])]) for f in factors if f)


def _letters(sizes: Element, op: Op, data: Collection[str]) -> dict[str, str]:
    """Says what B, F, Y and X stand for. An output's axes are counted from the first, but an input's from the last."""
    dim = re.fullmatch(r"output|input(?:,\s*([0-9]{1,6}))?", sizes.get("dim", "output"))
    if not dim:
        raise sizes.error(f"dim is `output`, `input` or `input,N`, not {sizes.get('dim')[:40]!r}")
    output = _operand(sizes, op, "output", 0, data)
    if dim[0] == "output":
        return {axis: _size(output, axis) for axis in "bfyx"}
    source = _operand(sizes, op, "input", int(dim[1] or 0), data)
    layouts = {o.name: find_layout("oiyx" if o.prefix == "FILTER" else "bfyx") for o in op.operands}
    shapes = op.shapes({name: setting.default for name, setting in op.settings.items()}, layouts)
    rank, output_rank = (min(4, len(shapes.get(o.name, "bfyx"))) for o in (source, output))
    # It is the output's rank that decides which letters are 0.
    letters = dict.fromkeys("xyfb"[max(1, output_rank) :], "0")
    return {letter: _size(source, axis) for letter, axis in zip("xyfb", "bfyx"[:rank][::-1], strict=False)} | letters


def _work_sizes(sizes: Element, letters: Mapping[str, str], output: Operand) -> Iterator[Entry]:
    def macro(word: re.Match[str]) -> str:
        if word[0].isdigit():
            return word[0].lstrip("0") or "0"  # Unlike in C, a leading zero does not make a number octal.
        if word[0].lower() not in letters:
            raise sizes.error(f"the input has fewer axes than the output, so {word[0]} stands for none of them")
        return f" {letters[word[0].lower()]} "

    for name, default in (("global", f"{output.prefix}_LENGTH"), ("local", "none")):
        formulas = sizes.get(name, "").removesuffix(",")
        if not re.fullmatch(r"[-+*/%(),\s0-9BFYXbfyx]*", formulas) or _UNARY.search(formulas):
            raise sizes.error(f"`{name}` may hold only integers, B F Y X, brackets, and + - * / % between operands")
        yield Entry(f"{name}_size", re.sub(r"[0-9]+|[A-Za-z]", macro, formulas) or default, sizes.origin)
