"""Proposes a header for a kernel that has none, from its signature and its op."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.build.template import Template
from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.code import Code
from pitchspec.device.source.files import load_source, read_text
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import preprocess
from pitchspec.harness.model.op import Op
from pitchspec.harness.subjects.header.comments import Entry, read_header
from pitchspec.harness.subjects.header.variants import variants_of
from pitchspec.harness.subjects.kernel.declaration import options_in
from pitchspec.harness.subjects.kernel.load import include_folders, named_op
from pitchspec.reference.errors import unknown

from .grid import grid_of
from .numbers import Numbers
from .signature import Parameter, Signature, operands_of

_OF_OPENCL = re.compile(r"(CLK?|FLT|DBL|HALF|M|FP|U?(CHAR|SHRT|INT|LONG)|SCHAR|HUGE)_\w+|INFINITY|NAN|MAXFLOAT|NULL")
_GRID_SIZE = re.compile(r"(global_?size|gws)\D*[012]", re.IGNORECASE)
_IMAGE_ACCESS = re.compile(r"(RI|WI|READ_IMAGE|WRITE_IMAGE)_?[FHT]?")
_REAL_TYPE = re.compile(r"(?:\w*_)?(?:FLOAT|FLT|REAL|D?TYPE|T)(2|3|4|8|16)?")


class Line(NamedTuple):
    key: str
    items: Sequence[tuple[str, bool]]
    """Each with whether it is a guess."""

    @property
    def is_guess(self) -> bool:
        return any(is_guess for _, is_guess in self.items)


def proposed_header(path: Path, flags: Sequence[Entry]) -> list[str]:
    """Gives the lines of the comment. What the flags say is taken as it stands, and is no guess."""
    text = read_text(path)
    if header := read_header(path, text):
        raise CannotCheck(f"{header[0].origin}: the file has a header already, so nothing was written")
    op, source = named_op(str(path), flags), load_source([(path, text)], include_folders(flags))
    given = {flag.key: flag.text for flag in flags}
    defines = {**parse_options(options_in(flags)).defines, **variants_of(str(path), op, flags)[0].defines}
    expansion = preprocess(source, defines, Template(source).prelude)
    if not expansion.code.kernels:
        raise CannotCheck("\n".join(filter(None, [f"{path} defines no kernel", expansion.errors])))
    kernels, entry = sorted(expansion.code.kernels), given.get("entry")
    if entry not in kernels and (entry or kernels[1:]):
        wanted = unknown("kernel", entry, kernels) if entry else f"say which with --entry: {', '.join(kernels)}"
        raise CannotCheck(f"{path} has {len(kernels)} kernels; {wanted}" if kernels[1:] else f"{path}: {wanted}")
    code = expansion.code.reached_from(entry := entry or kernels[0])
    stated = [Line(flag.key, [(_from_header(flag, path), False)]) for flag in flags]
    guessed = [line for line in _lines(op, Signature(code, entry), code, given) if line.items]
    lines = [*stated, *(line for line in guessed if line.key not in given or line.key == "defines")]
    return list(_comment(sorted(lines, key=lambda line: line.key != "op")))


def _from_header(flag: Entry, path: Path) -> str:
    """A flag's path starts from the working folder, and a header's from the kernel's."""
    if flag.key == "include" or (flag.key in ("op", "host_rules") and ".py" in flag.text.lower()):
        return ", ".join(_relative(item.strip(), path.parent) for item in flag.text.split(","))
    return re.sub(r"=(.*[\s,].*)", r"=(\1)", flag.text) if flag.whole else flag.text


def _relative(path: str, folder: Path) -> str:
    return path if os.path.isabs(path) else os.path.relpath(path, folder)


def _lines(op: Op, signature: Signature, code: Code, given: Mapping[str, str]) -> Iterator[Line]:
    operands, in_place = operands_of(signature, op)
    images = [operands[each.name] for each in signature.parameters if each.is_image and each.name in operands]
    numbers = Numbers(op, signature, operands, given.get("layouts", ""), bool(images))
    # Some hosts pass the grid itself.
    of_grid = {each.name: int(each.name[-1]) for each in signature.parameters if _GRID_SIZE.fullmatch(each.name)}
    arguments = {each.name: numbers.argument(each) for each in signature.parameters}
    limits = {name: value for name, (value, _) in arguments.items() if name not in of_grid}
    grid, local = grid_of(signature, code, numbers, limits)
    arguments |= {name: ([*grid, "1", "1"][axis], True) for name, axis in of_grid.items()}
    yield Line("layouts", [(f"{op.operands[0].name}={numbers.layout}", True)] * bool(numbers.layout))
    yield Line("dtypes", _types(op, signature.parameters, operands, in_place))
    yield Line("image_operands", [(name, True) for name in images])
    yield Line("in_place", [("=".join(pair), True) for pair in in_place.items()])
    yield Line("op_parameters", [(pair, True) for pair in _parameters(op, numbers, limits.values())])
    yield Line("defines", [(f"{name}={_meaning_of(name)}", True) for name in _undefined(code, op)])
    yield Line("arguments", [(f"{name}={value}", is_guess) for name, (value, is_guess) in arguments.items()])
    yield Line("global_size", [(", ".join(grid), True)])
    yield Line("local_size", [(", ".join(local), not signature.group)] * bool(local))
    yield Line("precondition", [(f"{numbers.columns()} % {signature.width} == 0", True)] * (signature.width > 1))


def _parameters(op: Op, numbers: Numbers, arguments: Collection[str]) -> Iterator[str]:
    """Spells out the choices that a kernel makes silently, so that its author sees them."""
    last = numbers.axes(op.operands[0].name)[-1]
    if "axis" in op.settings and "AXIS" not in arguments:
        yield f"axis={op.settings['axis'].default}"
    usual = {"axes": f"axes={last}", "broadcast_1": "broadcast=none", "negative_indices": "negative_indices=0"}
    yield from (pair for name, pair in usual.items() if op.any_rank and name in op.settings)


def _types(
    op: Op, parameters: Sequence[Parameter], operands: Mapping[str, str], in_place: Mapping[str, str]
) -> list[tuple[str, bool]]:
    """Lists the types that differ from the op's defaults. Bytes may stand for any type."""
    declared = {operands[each.name]: each.dtype for each in parameters if each.name in operands and each.dtype}
    declared |= {source: declared[output] for output, source in in_place.items() if output in declared}
    types, listed = dict[str, str](), []
    for operand in op.operands:
        default = types.get(operand.dtype, operand.dtype)
        types[operand.name] = declared.get(operand.name, default)
        if types[operand.name] in ("i8", "u8") and default.startswith("f"):
            types[operand.name] = default
            listed.append((f"{operand.name}={default}", True))
        elif types[operand.name] != default:
            listed.append((f"{operand.name}={types[operand.name]}", False))
    return listed


def _undefined(code: Code, op: Op) -> list[str]:
    """Lists the names in capitals that nothing declares, which the host must define."""
    ours = tuple(f"{start}{operand.prefix}_" for operand in op.operands for start in ("", "TO_"))
    used = {name for before, name in pairwise(code.tokens) if before not in (".", "->") and name in code.names}
    declared = {tokens[-1] for found in code.functions.values() for tokens in found[0].parameters}
    free = used - declared - code.variables - code.file_scope - op.macros
    return sorted(n for n in free if n.isupper() and not _OF_OPENCL.fullmatch(n) and not n.startswith(ours))


def _meaning_of(macro: str) -> str:
    if access := _IMAGE_ACCESS.fullmatch(macro):
        return "read_imagef" if access[1].startswith("R") else "write_imagef"
    match = _REAL_TYPE.fullmatch(macro)
    return f"float{match[1] or ''}" if match else "?"


def _comment(lines: Sequence[Line]) -> Iterator[str]:
    for key, items in lines:
        if key != "arguments" or len(items) == 1:
            text = " ".join(text for text, _ in items)
            yield f"// {key}: {text}" + "  // guess" * any(is_guess for _, is_guess in items)
            continue
        yield f"// {key}:"
        for place, (text, is_guess) in enumerate(items, 1):
            yield f"//     {text}{',' * (place < len(items))}" + "  // guess" * is_guess
    if guessed := dict.fromkeys(line.key for line in lines if line.is_guess):
        yield f"// unconfirmed_guesses: {', '.join(guessed)}  // Delete this line when they are right."
