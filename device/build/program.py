"""Writes the text that is compiled: the emulation, the numbers, and then the expanded source with parameters added."""

import math
import re
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pitchspec.device.emulate.emulation import Added, Emulation
from pitchspec.device.source.code import Code, closing, reachable
from pitchspec.device.source.files import line_marker
from pitchspec.reference.elements import Array

from .tensor_macros import Constants, Vector

_SIZES = Added("__constant int* pitchspec_sizes")
_UNROLL_PRAGMA = re.compile(r"^#pragma unroll\b.*", re.MULTILINE)
_VECTOR_TYPE = re.compile(r"(u?(?:char|short|int|long)|half|float|double)(2|4|8|16)")


def spell(value: int | float | str | Vector) -> str:
    """Gives a constant as it is compiled in."""
    if isinstance(value, Vector):
        return f"({value.element} []){{ {', '.join(map(str, value.values))} }}"
    if isinstance(value, str | int):
        return f"({value})" if isinstance(value, int) and value < 0 else str(value)
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "(-INFINITY)"
    return f"({struct.unpack('f', struct.pack('f', value))[0].hex()}f)"


def sizes_packer(numbers: Constants, compiled: Collection[str]) -> Callable[[Constants], Array]:
    """Gives the function that fills `pitchspec_sizes` for numbers like these, as `program_text` places them."""
    passed = {name: value for name, value in numbers.items() if name not in compiled}
    kinds = (
        "i" * len(v.values) if isinstance(v, Vector) else "i" if isinstance(v, int) else "f" for v in passed.values()
    )
    words, has_vectors = struct.Struct("".join(kinds) or "4x"), any(isinstance(v, Vector) for v in passed.values())

    def pack(given: Constants) -> Array:
        values: Iterable[Any] = map(given.__getitem__, passed)
        if has_vectors:
            values = [word for value in values for word in (value.values if type(value) is Vector else (value,))]
        return np.frombuffer(words.pack(*values), np.int32)

    return pack


def program_text(
    copies: Sequence[tuple[Code, Constants]],
    compiled: Collection[str] | None,
    emulation: Emulation,
    loose: bool,
    unrolls: bool = True,
) -> str:
    """Joins each code, with the numbers that it names, into one program. The kernels of copy n end in `_vn`.

    Numbers outside `compiled` are read from an added parameter; None compiles all in. With `loose`, a pointer to a
    vector needs no alignment. Without `unrolls`, the hints to unroll loops are left out.
    """
    pieces, loosened = [emulation.header], set[str]()
    for number, (code, numbers) in enumerate(copies):
        renamed = code.kernels | (code.file_scope if copies[1:] else set())
        edits = {place: f"{token}_v{number}" for place, token in enumerate(code.tokens) if token in renamed}
        for place in _pointed_vectors(code.tokens) if loose else ():
            edits[place] = f"pitchspec_{(vector := code.tokens[place])}"
            if vector not in loosened:
                pieces.append(f"typedef {vector} __attribute__((aligned(1))) {edits[place]};\n")
                loosened.add(vector)
        edits |= dict.fromkeys(() if unrolls else _unroll_hints(code.tokens), "")
        edits |= _passing(code, None if compiled is None else numbers.keys() - compiled, emulation)
        pieces += [line_marker(1, "<constants>"), *_definitions(numbers, numbers if compiled is None else compiled)]
        text = code.edited(edits) if unrolls else _UNROLL_PRAGMA.sub("", code.edited(edits))
        pieces += [text, *(f"#undef {name}\n" for name in numbers if number + 1 < len(copies))]
    return "".join(pieces)


def _pointed_vectors(tokens: Sequence[str]) -> Iterator[int]:
    for place, token in enumerate(tokens):
        if _VECTOR_TYPE.fullmatch(token):
            after = [word for word in tokens[place + 1 : place + 3] if word != "const"]
            if after[:1] == ["*"] or (tokens[place - 1] == "typedef" and after[1:] == [";"]):
                yield place


def _unroll_hints(tokens: Sequence[str]) -> Iterator[int]:
    for place, token in enumerate(tokens[:-1]):
        if token == "opencl_unroll_hint":
            yield from range(place, (closing(tokens, place + 1) if tokens[place + 1] == "(" else place) + 1)


def _passing(code: Code, passed: set[str] | None, emulation: Emulation) -> Iterator[tuple[int, str]]:
    """Gives the edits that pass the added parameters down to each function that needs them."""
    added, tokens = (
        {name: [_SIZES] * (passed is not None) + [*emulation.of_kernels] for name in code.kernels},
        code.tokens,
    )
    for name in code.functions.keys() - code.kernels:
        reached = reachable([name], code.mentions)
        added[name] = [_SIZES] if reached & (passed or set()) else []
        added[name] += emulation.of_functions if reached & emulation.functions else ()
    for declaration in code.declarations:
        body = declaration.start + len(declaration.head)
        if declaration.is_kernel and declaration.is_definition:
            yield body, "{" + emulation.prologue
        for place in range(declaration.start, min(body + len(declaration.body), len(tokens) - 2)):
            if added.get(tokens[place]) and tokens[place + 1] == "(":
                listed = ", ".join(each.declaration if place < body else each.argument for each in added[tokens[place]])
                is_void = tokens[place + 2 : place + 4] == ["void", ")"]
                yield place + 1, f"({listed}" + ("" if is_void or tokens[place + 2] == ")" else ", ")
                yield from [(place + 2, "")] * is_void


def _definitions(numbers: Constants, compiled: Collection[str]) -> Iterator[str]:
    word = 0
    for name, value in numbers.items():
        if name in compiled:
            yield f"#define {name} {spell(value)}\n"
            continue
        count = len(value.values) if isinstance(value, Vector) else 1
        read = ", ".join(f"pitchspec_sizes[{word + n}]" for n in range(count))
        word += count
        if isinstance(value, Vector):
            yield f"#define {name} ({value.element} []){{ {read} }}\n"
        else:
            yield f"#define {name} {'as_float' if isinstance(value, float) else ''}({read})\n"
