"""Reads OpenVINO's custom-layer XML as its parser does (K15), and puts each layer in the terms of a header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml.sax import parseString

from pitchspec.device.errors import CannotCheck
from pitchspec.device.jit import SIZE_STEMS
from pitchspec.device.source import read_text
from pitchspec.harness.model.op import Op, Operand
from pitchspec.reference.errors import unknown

from .header import Entry

MAX_ELEMENTS = 2000
MAX_NESTING = 8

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
_FORMATS = ("bfyx", "byxf", "yxfb", "fyxb")
_DEFINE_TYPES = ("int", "float", "int[]", "float[]")
_TO_WEIGHTS = str.maketrans("bf", "oi")
_PROLOGUE = re.compile(r"\A\s*<\?xml\s.*?\?>", re.DOTALL)
_UNARY = re.compile(r"(^|[-+*/%(,])\s*[-+]")


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    origin: str
    """`file:line`."""
    children: list["Element"] = field(default_factory=list)

    def error(self, message: str) -> CannotCheck:
        return CannotCheck(f"{self.origin}: <{self.tag}>: {message}")

    def get(self, name: str, default: str | None = None) -> str:
        if value := self.attributes.get(name, "").strip():
            return value
        if default is None:
            raise self.error(f"`{name}` is missing")
        return default

    def number(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,6}", self.get(name)):
            raise self.error(f"`{name}` is a whole number from 0, not {self.get(name)[:40]!r}")
        return int(self.get(name))

    def every(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def first(self, tag: str, needed: bool = True) -> "Element":
        """OpenVINO reads no other. One that is left out has no attributes."""
        if needed and not self.every(tag):
            raise self.error(f"<{tag}> is missing")
        return [*self.every(tag), Element(tag, {}, self.origin)][0]


class _Reader(ContentHandler):
    def __init__(self, path: Path) -> None:
        self._path, self._count = path, 0
        self.open = [Element("", {}, "")]

    def setDocumentLocator(self, locator: Locator) -> None:
        self._place = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        element = Element(name, dict(attrs.items()), f"{self._path}:{self._place.getLineNumber()}")
        self._count += 1
        if self._count > MAX_ELEMENTS or len(self.open) > MAX_NESTING + 1:
            raise element.error(f"the file is past the limit of {MAX_ELEMENTS} elements, nested {MAX_NESTING} deep")
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()


def read_layers(path: Path) -> dict[str, Element]:
    """The layers by name. They are siblings with no root, so one is put around them."""
    text, reader = _PROLOGUE.sub(lambda found: "\n" * found[0].count("\n"), read_text(path)), _Reader(path)
    try:
        parseString(f"<file>{text.rstrip()}</file>".encode(), reader)
    except SAXParseException as error:
        raise CannotCheck(f"{path}:{error.getLineNumber()}: the XML cannot be read: {error.getMessage()}") from None
    layers: dict[str, Element] = {}
    for layer in reader.open[0].children[0].children:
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
    yield from _buffers(layer.first("Buffers"), op)
    yield Entry("options", options.get("options", ""), options.origin)
    yield from _work_sizes(layer.first("WorkSizes", needed=False), op)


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


def _input(element: Element, op: Op, port: int) -> Operand:
    inputs = [operand for operand in op.operands if operand.role == "input"]
    if port >= len(inputs):
        raise element.error(f"{op.name} has no input {port}")
    return inputs[port]


def _buffers(buffers: Element, op: Op) -> Iterator[Entry]:
    for data in buffers.every("Data"):
        raise data.error("OpenVINO refuses it when the layer is built; pass the data as an input <Tensor>")
    tensors = sorted(buffers.every("Tensor"), key=lambda tensor: tensor.number("arg-index"))
    names, free = [], None
    for place, tensor in enumerate(tensors):
        kind, port, form = tensor.get("type"), tensor.number("port-index"), tensor.get("format", "bfyx")
        if tensor.number("arg-index") != place:
            raise tensor.error(f"arg-index {place} is {'missing' if tensor.number('arg-index') > place else 'next'}")
        if kind != "input" and (kind, port) != ("output", 0):
            raise tensor.error('only type="input", and type="output" at port 0, can be checked')
        if form.lower() not in (*_FORMATS, "any") or not (form.islower() or form.isupper()):
            raise tensor.error(unknown("format", form, [name.upper() for name in (*_FORMATS, "any")]))
        operand = _input(tensor, op, port) if kind == "input" else next(o for o in op.operands if o.is_output)
        layouts = "|".join(_FORMATS) if form.lower() == "any" else form.lower()
        if operand.prefix == "FILTER":
            layouts = layouts.translate(_TO_WEIGHTS)
        elif form.lower() == "any":
            # All such tensors vary together, or three of them would make 64 variants.
            layouts, free = free if free not in (None, operand.name) else layouts, free or operand.name
        names.append(operand.name)
        yield Entry("layouts", f"{operand.name}={layouts}", tensor.origin)
    if not any(operand.is_output and operand.name in names for operand in op.operands):
        raise buffers.error("no <Tensor> is the output")
    yield Entry("arguments", ", ".join(names), buffers.origin)


def _work_sizes(sizes: Element, op: Op) -> Iterator[Entry]:
    dim = re.fullmatch(r"output|input(?:,\s*([0-9]{1,6}))?", sizes.get("dim", "output"))
    if not dim:
        raise sizes.error(f"dim is `output`, `input` or `input,N`, not {sizes.get('dim')[:40]!r}")
    prefix = "OUTPUT" if dim[0] == "output" else _input(sizes, op, int(dim[1] or 0)).prefix

    def macro(word: re.Match[str]) -> str:
        axis = word[0].lower().translate(_TO_WEIGHTS if prefix == "FILTER" else {})
        # Unlike in C, a leading zero does not make a number octal.
        return axis.lstrip("0") or "0" if axis.isdigit() else f" {prefix}_{SIZE_STEMS[axis]} "

    for name, default in (("global", "B*F*Y*X"), ("local", "")):
        formulas = sizes.get(name, default).removesuffix(",")
        if not re.fullmatch(r"[-+*/%(),\s0-9BFYXbfyx]*", formulas) or _UNARY.search(formulas):
            raise sizes.error(f"`{name}` may hold only integers, B F Y X, brackets, and + - * / % between operands")
        yield Entry(f"{name}_size", re.sub(r"[0-9]+|[A-Za-z]", macro, formulas) or "none", sizes.origin)
