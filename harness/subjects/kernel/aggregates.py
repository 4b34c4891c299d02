"""The bytes of a vector or struct argument, laid out as OpenCL C lays out its type (section 6.3.5 of version 3.0)."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pitchspec.device.code import Code
from pitchspec.device.errors import CannotCheck
from pitchspec.reference.layouts.layout import round_up

SCALARS: dict[str, type[np.generic]] = {
    **{"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64},
    **{"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64},
    **{"half": np.float16, "float": np.float32, "double": np.float64},
}
VECTOR = re.compile(rf"({'|'.join(SCALARS)})(2|3|4|8|16)?")
_MAX_FIELDS = 4096
_MAX_NESTING = 16
_STRUCT = r"struct (?:\w+ )?\{ ([^{}]*)\}"


class Aggregate(NamedTuple):
    size: int
    alignment: int
    fields: list[tuple[int, str]]
    """The offset and the type of each scalar in it."""


@lru_cache(256)
def aggregate(name: str, code: Code) -> Aggregate:
    return _layout(name, " ".join(code.tokens) + " ", 0)


def _layout(name: str, source: str, depth: int) -> Aggregate:
    name = re.sub(r"unsigned (char|short|int|long)\b", r"u\1", re.sub(r"\b(?:const|signed|volatile) ", "", name))
    if match := VECTOR.fullmatch("uint" if name == "unsigned" else name):
        width, count = np.dtype(SCALARS[match[1]]).itemsize, int(match[2] or 1)
        size = width * (4 if count == 3 else count)
        return Aggregate(size, size, [(width * n, match[1]) for n in range(count)])
    word = re.escape(name)
    if depth < _MAX_NESTING:
        if alias := re.search(rf"typedef ([\w ]+) {word} ;", source):
            return _layout(alias[1], source, depth + 1)
        if body := re.search(rf"typedef {_STRUCT} {word} ;|\b{word} \{{ ([^{{}}]*)\}} (?!__attribute__)", source):
            return _struct(list(_members(name, body[1] or body[2] or "", source, depth)))
    raise _refusal(name)


def _refusal(name: str) -> CannotCheck:
    return CannotCheck(
        f"cannot lay out `{name}`: an argument may be a vector, or a struct of numbers, vectors, arrays of a stated "
        "length and named structs, with no attribute"
    )


def _members(name: str, body: str, source: str, depth: int) -> Iterator[Aggregate]:
    count = 0
    for declaration in body.split(";")[:-1]:
        if not (match := re.fullmatch(r" ?([\w ]+?) ((?:\w+ (?:\[ \d+ \] )*(?:, |$))+)", declaration)):
            raise _refusal(name)
        member = _layout(match[1], source, depth + 1)
        for declarator in match[2].split(","):
            copies = int(np.prod([float(length) for length in re.findall(r"\[ (\d+)", declarator)]))
            if (count := count + copies * max(1, len(member.fields))) > _MAX_FIELDS:
                raise CannotCheck(f"`{name}` is past the limit of {_MAX_FIELDS} numbers")
            yield from [member] * copies


def _struct(members: Sequence[Aggregate]) -> Aggregate:
    end, fields = 0, []
    for member in members:
        start = round_up(end, member.alignment)
        fields += [(start + offset, scalar) for offset, scalar in member.fields]
        end = start + member.size
    alignment = max((member.alignment for member in members), default=1)
    return Aggregate(round_up(end, alignment), alignment, fields)
