"""Asks clang how a vector or a struct lies in memory."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck

from . import clang

SCALARS: dict[str, type[np.generic]] = {
    **{"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64},
    **{"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64},
    **{"half": np.float16, "float": np.float32, "double": np.float64},
}
WIDTHS = (2, 3, 4, 8, 16)
_MAX_FIELDS = 4096
_TYPES = "".join(
    [
        *(f"#pragma OPENCL EXTENSION cl_khr_fp{bits} : enable\n" for bits in (16, 64)),
        *(f"typedef unsigned {name[1:]} {name};" for name in SCALARS if name.startswith("u")),
        *(f"typedef {name} {name}{n} __attribute__((ext_vector_type({n})));" for name in SCALARS for n in WIDTHS),
    ]
)
_MEMBER = re.compile(
    r" *(?P<offset>\d+) \|(?P<depth> +)(?P<type>[^[]*?)"
    r"(?: __attribute__\(\(ext_vector_type\((?P<width>\d+)\)\)\))?(?P<lengths>(?:\[\d+\])*) \w*"
)
_SPELLINGS = {"__fp16": "half", "_Float16": "half", **{f"unsigned {name[1:]}": name for name in SCALARS}}


class Layout(NamedTuple):
    size: int
    fields: list[tuple[int, str]]
    """The offset and the type of each scalar in it."""


@lru_cache(256)
def layout_of(name: str, text: str) -> Layout:
    """Lays out the type of this name, which the text declares. Errors in the rest of the text do not matter."""
    probe = f"struct pitchspec_probe {{ {name} value; }}; typedef char pitchspec_size[sizeof(struct pitchspec_probe)];"
    dump = clang.attempt(
        *("clang", "-cc1", "-triple", "spir64", "-cl-std=CL2.0", "-fsyntax-only", "-w", "-fno-caret-diagnostics"),
        *("-fdump-record-layouts", "-fdump-record-layouts-canonical", "-x", "cl", "-"),
        text=f"{_TYPES}\n{text}\n{probe}",
    ).output
    if not (record := re.search(r"\| struct pitchspec_probe\n(.*?)\n +\| \[sizeof=(\d+)", dump, re.DOTALL)):
        raise _refusal(name)
    if int(record[2]) > 16 * _MAX_FIELDS or len(fields := list(_fields(name, record[1], text))) > _MAX_FIELDS:
        raise CannotCheck(f"`{name}` is past the limit of {_MAX_FIELDS} numbers")
    if any(later <= earlier for (earlier, _), (later, _) in pairwise(fields)):
        raise _refusal(name)
    return Layout(int(record[2]), fields)


def _fields(name: str, record: str, text: str) -> Iterator[tuple[int, str]]:
    members = [_MEMBER.fullmatch(line) for line in record.split("\n")]
    for member, following in pairwise([*members, None]):
        if not member:
            raise _refusal(name)
        if following and len(following["depth"]) > len(member["depth"]):
            continue  # Its own members follow.
        kind = " ".join(word for word in member["type"].split() if word not in ("const", "volatile", "signed"))
        if (kind := _SPELLINGS.get(kind, kind)) in SCALARS:
            size, width = np.dtype(SCALARS[kind]).itemsize, int(member["width"] or 1)
            element = Layout(size * (4 if width == 3 else width), [(size * n, kind) for n in range(width)])
        elif member["lengths"]:
            element = layout_of(kind, text)
        else:
            raise _refusal(name)
        for n in range(math.prod(map(int, re.findall(r"\d+", member["lengths"])))):
            yield from ((int(member["offset"]) + n * element.size + offset, each) for offset, each in element.fields)


def _refusal(name: str) -> CannotCheck:
    kinds = "a vector, or a struct of numbers, vectors, arrays and structs"
    return CannotCheck(f"cannot lay out `{name}`: an argument may be {kinds}")
