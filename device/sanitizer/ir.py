"""Reads the LLVM assembly that clang prints for SPIR, as plain functions and instructions for x86."""

import copy
import re
from functools import cache, cached_property
from typing import NamedTuple, Self

from pitchspec.device.errors import Unsupported
from pitchspec.device.source.code import reachable

NAME = r'(?:[-\w$.]+|"[^"]*")'
REALS = {"half": 2, "float": 4, "double": 8}
_ATTRIBUTES = re.compile(
    r" (?:addrspace\(\d\)|(?:noundef|signext|zeroext|inbounds|nuw|nusw|nneg|exact|volatile|noalias|nonnull|writable|"
    r"dead_on_unwind|dead_on_return|dso_local|spir_func|spir_kernel|"
    r"(?:captures|dereferenceable|sret)\([^()]*\))(?= )|#\d+)"
)
_MENTION = re.compile(rf"@({NAME})")
_OPAQUE_TYPE = re.compile(r'target\("spirv[^)]*\)')
_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_BRACKET = re.compile(r"[][(){}<>,]")
_MANGLED_PART = re.compile(r"Dv\d+_|Dh|S\d*_|\d+|.")


class Value(NamedTuple):
    type: str
    name: str
    """The value's name, or a constant."""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Instruction(NamedTuple):
    result: str
    opcode: str
    """`label` for the start of a block."""
    rest: str
    place: tuple[str, int]
    is_placed: bool = False
    """Whether the place is its own, and not that of the instruction before."""

    def __str__(self) -> str:
        if self.opcode == "label":
            return f"{self.rest}:"
        return f"{self.result}{' = ' if self.result else ''}{self.opcode} {self.rest}"


class Function:
    """Its body is read on first use, since a host that builds a program needs only the heads."""

    def __init__(self, module: "Module", head: str, text: str) -> None:
        found = re.match(
            rf"(?: (?:internal|available_externally|linkonce_odr|weak|hidden))* (.*?) @({NAME})\((.*)\)", head
        )
        assert found
        self._module, self._text = module, text
        self.returns, self.name, self.parameters = found[1], found[2], split(found[3])
        self._attached = dict(re.findall(r"!(\w+) !(\d+)", head))
        self._scope = self._attached.pop("dbg", "")
        self.mentioned = set[str](_MENTION.findall(text))
        """The functions and the variables outside it that it names."""

    @cached_property
    def place(self) -> tuple[str, int]:
        return self._module.place(self._scope) if self._scope else ("", 0)

    @cached_property
    def metadata(self) -> dict[str, list[str]]:
        """Such as `kernel_arg_name`."""
        nodes = {name: self._module.node(number) for name, number in self._attached.items()}
        found = {
            name: [text or number for text, number in re.findall(r'!"([^"]*)"|i32 (\d+)', node)]
            for name, node in nodes.items()
        }
        return found | {name: split(nodes[name][2:-1]) for name in nodes.keys() & {"vec_type_hint"}}

    @property
    def variable_types(self) -> list[str]:
        return [split(_plain(rest))[0] for rest in re.findall(r" = alloca (.*)", self._text)]

    @cached_property
    def body(self) -> list[Instruction]:
        """An instruction with no place of its own has that of the one before."""
        place, body = self.place, []
        for line in re.sub(r"\n(?=    |  \])", "", _plain(self._text)).splitlines():  # A switch takes several lines.
            if line.startswith(" "):
                text, _, attached = line[2:].partition(", !")
                own = self._module.place(attached[5:].partition(",")[0]) if attached.startswith("dbg") else ("", 0)
                place = own if own[1] else place
                result, _, text = text.partition(" = ") if text[0] == "%" else ("", "", text)
                opcode, _, rest = text.partition(" ")
                body.append(Instruction(result, opcode, rest, place, bool(own[1])))
            elif line:
                body.append(Instruction("", "label", line.partition(":")[0], place))
        return body

    @property
    def is_kernel(self) -> bool:
        return "kernel_arg_name" in self._attached and not self.name.startswith("__clang_ocl_kern_imp_")


class Global(NamedTuple):
    name: str
    address_space: int
    value: Value


class Symbol(NamedTuple):
    name: str
    codes: tuple[str, ...]
    """The scalar types in the parameters, as C++ mangles them. Repeats of a vector type are left out."""
    rest: str


class Module:
    def __init__(self, assembly: str) -> None:
        assembly, *nodes = assembly.split("\n!")
        self._nodes = [node.rstrip() for node in nodes if node[0].isdigit()]
        self.place = cache(self._place_of)
        assembly = _OPAQUE_TYPE.sub("ptr", assembly)
        self.types = [_plain(line) for line in re.findall(r"\n(%.* = type .*)", assembly)]
        self.globals = [_global(*found) for found in re.findall(rf"\n@({NAME}) = (.*)", assembly)]
        definitions = re.findall(r"\ndefine( .*) \{\n((?:[^}\n].*\n|\n)*)", assembly)
        self.functions = [Function(self, _plain(head), body) for head, body in definitions]

    @property
    def mentioned(self) -> set[str]:
        return set[str]().union(*(function.mentioned for function in self.functions))

    def reached_from(self, kernel: str) -> Self:
        """Gives the module without what the kernel has no use for."""
        mentions = {each.name: [*each.mentioned] for each in self.functions}
        mentions |= {each.name: _MENTION.findall(each.value.name) for each in self.globals}
        names, part = reachable([kernel], mentions), copy.copy(self)
        part.functions = [each for each in self.functions if each.name in names]
        part.globals = [each for each in self.globals if each.name in names]
        return part

    def layout(self, kind: str) -> tuple[int, int]:
        """Gives the size and the alignment of any type."""
        if is_plain(kind):
            return size_of(kind, padded=True), size_of(kind, padded=True)
        if kind[0] == "%":
            return self.layout(next(line for line in self.types if line.startswith(f"{kind} = ")).split("= type ")[1])
        if kind[0] == "[":
            count, _, element = kind[1:-1].partition(" x ")
            size, alignment = self.layout(element)
            return int(count) * size, alignment
        end, strictest, is_packed = 0, 1, kind[0] == "<"
        for member in split((kind[2:-2] if is_packed else kind[1:-1]).strip()):
            size, alignment = self.layout(member)
            alignment = 1 if is_packed else alignment
            end, strictest = end + -end % alignment + size, max(strictest, alignment)
        return end + -end % strictest, strictest

    def node(self, number: str) -> str:
        """Gives a node of metadata. They are numbered in the order of the text."""
        return self._nodes[int(number)].partition(" = ")[2]

    def _place_of(self, number: str) -> tuple[str, int]:
        node = self.node(number)
        line = re.search(r"\bline: (\d+)", node)
        while "filename:" not in node:
            outer = re.search(r"file: !(\d+)", node) or re.search(r"scope: !(\d+)", node)
            assert outer
            node = self.node(outer[1])
        escaped = node.split('"')[1].encode()
        file = re.sub(
            rb"\\(\\|..)", lambda code: b"\\" if code[1] == b"\\" else bytes.fromhex(code[1].decode()), escaped
        )
        return file.decode(errors="replace"), int(line[1]) if line else 0


def _plain(text: str) -> str:
    """Takes out address spaces, which our pointers carry in themselves, and promises to the optimiser."""
    return _ATTRIBUTES.sub("", text).replace("addrspacecast", "bitcast")


def _global(name: str, definition: str) -> Global:
    found = re.match(r"(.*?)(?:addrspace\((\d)\) )?(?:global|constant) (.*?)(?:, align \d+.*)?$", definition)
    if not found or "external " in found[1]:
        raise Unsupported(f"the sanitizer finds no definition of {name}")
    pieces = re.split(r'(c"[^"]*")', found[3])
    return Global(name, int(found[2] or 0), value("".join(p if p.startswith('c"') else _plain(p) for p in pieces)))


def renamed(function: str) -> str:
    """Gives a function of the source's a name that is clear of the C library's and of the runtime's."""
    return '@"-' + function.strip('"') + '"'


def split(text: str) -> list[str]:
    """Splits a text at the commas that no brackets enclose."""
    pieces, start, depth = [], 0, 0
    for found in _BRACKET.finditer(text):
        if found[0] != ",":
            depth += 1 if found[0] in "[({<" else -1
        elif not depth:
            pieces.append(text[start : found.start()].strip())
            start = found.end()
    return [*pieces, text[start:].strip()] if text else []


def value(text: str) -> Value:
    """Reads a value from a type, any attributes that are left, and a name or a constant."""
    end, depth = text.find(" "), 0
    for found in _BRACKET.finditer(text) if text[0] in "[{<" else ():
        depth += 0 if found[0] == "," else 1 if found[0] in "[({<" else -1
        if not depth:
            end = found.end()
            break
    rest = text[end + 1 :]
    return Value(text[:end], re.sub(r"^(byval\(.*?\) )?(align \d+ )?", "", rest) if rest[0] in "ab" else rest)


@cache
def shape(kind: str) -> tuple[int, str]:
    """The number of components, which is 1 for a scalar, and their type."""
    found = _VECTOR.fullmatch(kind)
    return (int(found[1]), found[2]) if found else (1, kind)


def vector_of(count: int, scalar: str) -> str:
    return scalar if count == 1 else f"<{count} x {scalar}>"


def is_plain(kind: str) -> bool:
    """Whether it is a scalar, a pointer or a vector, and no array or structure."""
    return bool(re.fullmatch(r"half|float|double|ptr|i\d+", shape(kind)[1]))


@cache
def size_of(kind: str, padded: bool = False) -> int:
    """Gives a type's size in bytes. If `padded`, a vector of three takes the room of four."""
    if not is_plain(kind):
        raise Unsupported(f"the sanitizer cannot move a whole {kind}")
    count, scalar = shape(kind)
    each = 8 if scalar == "ptr" else REALS.get(scalar) or -(-int(scalar[1:]) // 8)
    return each * (4 if padded and count == 3 else count)


@cache
def demangled(symbol: str) -> Symbol:
    found = re.match(r"_ZL?(\d+)", symbol)  # The L is that of a static function.
    if not found:
        return Symbol(symbol, (), "")
    end = position = found.end() + int(found[1])
    codes = []
    while part := _MANGLED_PART.match(symbol, position):
        position = part.end() + (int(part[0]) if part[0].isdigit() else 0)
        if part[0] == "Dh" or part[0].islower():
            codes.append(part[0])
    return Symbol(symbol[found.end() : end], tuple(codes), symbol[end:])
