"""Writes the text that is compiled: constants, our headers, then the user's source with parameters added."""

import math
import re
import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pitchspec.reference.elements import Array

from .emulation import Added, Emulation
from .headers import DEFINITION, header
from .jit import Constants, Vector
from .outline import Outline, names_in
from .preprocessor import Preprocessor
from .source import Source, line_marker

_SIZES = Added("__constant int* pitchspec_sizes")
_POINTED_VECTOR = re.compile(
    r"\b(?:typedef\s+(?=\w+\s+\w+\s*;)|(?=\w+\s*(?:const\s*)?\*))(u?(?:char|short|int|long)|half|float|double)(2|4|8|16)\b"
)
_MAX_LOOP = 64
_shared = lru_cache(16)(Preprocessor)
"""A file's kernels, on all devices, need it read only once."""


def literal(value: int | float) -> str:
    if isinstance(value, int):
        return f"({value})" if value < 0 else str(value)
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "(-INFINITY)"
    return f"({struct.unpack('f', struct.pack('f', value))[0].hex()}f)"


def spell(value: int | float | str | Vector) -> str:
    """A constant as it is compiled in."""
    if isinstance(value, Vector):
        return f"({value.element} []){{ {', '.join(map(str, value.values))} }}"
    return value if isinstance(value, str) else literal(value)


def sizes_packer(constants: Constants, compiled: Collection[str]) -> Callable[[Constants], Array]:
    """For constants like these, it gives the contents of `pitchspec_sizes`, as `Template.text` numbers them."""
    passed = {name: value for name, value in constants.items() if name not in compiled and not isinstance(value, str)}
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


@dataclass(frozen=True)
class Template:
    """A source, ready to be given constants."""

    source: Source
    helpers: bool = True
    """Whether `KERNEL`, `GET_DATA_INDEX` and the like are supplied."""
    index_bits: int = 32
    lanes: int | None = None
    """The width of emulated sub-groups, whatever the source asks for."""
    loose_vectors: bool = False
    """Whether a pointer to a vector need only be aligned as one to its elements, as on a GPU."""

    @cached_property
    def own(self) -> Outline:
        return Outline(self.source.text)

    @cached_property
    def _helper_text(self) -> str:
        if not self.helpers:
            return ""
        text = f"#define PITCHSPEC_WIDE(n) ({'(long)' if self.index_bits == 64 else ''}(n))\n"
        text += self._yielding(header("helpers.h")) + header("layouts.h")
        if any(re.fullmatch(r"LOOP\d*", name) for name in names_in(self.own.code)):
            steps = "".join(f"#define LOOP{n + 1}(v, s) LOOP{n}(v, s) (s); (v)++;\n" for n in range(_MAX_LOOP))
            text += self._yielding(
                f"#define LOOP(n, v, s) PITCHSPEC_CAT(LOOP, n)((v), (s))\n#define LOOP0(v, s)\n{steps}"
            )
        return text

    def _yielding(self, text: str) -> str:
        """The header without the macros that the source defines for itself, and clear of the runtime's own."""
        taken = self.own.macros | self.own.functions
        return DEFINITION.sub(lambda macro: "" if macro[1] in taken else f"#undef {macro[1]}\n{macro[0]}", text)

    def preprocessor(self, undecided: Callable[[str], bool] | None = None) -> Preprocessor:
        prelude = self._yielding(header("helpers.h")) if self.helpers else ""
        return Preprocessor(self.source.text, prelude, undecided) if undecided else _shared(self.source.text, prelude)

    @cached_property
    def _outline(self) -> Outline:
        """Of the source and our headers together, to follow a name through both."""
        return Outline(self._helper_text + self.source.text)

    def used(self, names: Collection[str], constants: Constants) -> set[str]:
        """The constants that the names lead to."""
        outline = self._outline
        for head, value in constants.items():
            if isinstance(value, str):
                outline.mentions[head.partition("(")[0]] |= names_in(value)
        # Our own headers paste in more ways than the outline follows, but only onto the prefix that they are given.
        reached = outline.reach(names)
        if any(name.startswith("PITCHSPEC_INDEX_") or name == "PITCHSPEC_EXTENT" for name in reached):
            return outline.used(names, constants) | {c for c in constants if c.partition("_")[0] in reached}
        return outline.used(names, constants)

    def text(self, copies: Sequence[Constants], compiled: Collection[str] | None, emulation: Emulation) -> str:
        """One program with a copy of the source for each set of constants; copy n's kernels end in `_vn`.

        Numbers outside `compiled` are read from an added parameter; None compiles all in.
        """
        pieces = [emulation.header, self._helper_text]
        for scalar, width in dict.fromkeys(_POINTED_VECTOR.findall(self.own.code)) if self.loose_vectors else ():
            pieces.append(f"typedef {scalar}{width} __attribute__((aligned(1))) pitchspec_{scalar}{width};\n")
        for number, constants in enumerate(copies):
            definitions = _definitions(constants, constants if compiled is None else compiled)
            if len(copies) > 1:
                private = (self.own.functions | self.own.file_scope) - self.own.kernels - self.own.macros
                definitions |= {name: f"{name}_v{number}" for name in sorted(private)}
                definitions |= {f"{name}_function": f"{name}_function_v{number}" for name in sorted(private)}
            pieces.append(line_marker(1, "<constants>"))
            pieces += [f"#define {head} {body}\n" for head, body in definitions.items()]
            pieces.append(self._edited(number, constants, compiled, emulation))
            if number + 1 < len(copies):
                names = [head.partition("(")[0] for head in definitions] + sorted(self.own.macros)
                pieces += [f"#undef {name}\n" for name in names]
        return "".join(pieces)

    def _edited(self, number: int, constants: Constants, compiled: Collection[str] | None, emulation: Emulation) -> str:
        """The source with the added parameters passed down to each function that needs them. No line moves."""
        own, sizes = self.own, [] if compiled is None else [_SIZES]
        numbers = {name for name, value in constants.items() if not isinstance(value, str)} - set(compiled or ())
        added = {name: [*sizes, *emulation.of_kernels] for name in own.kernels}
        for name in own.functions - own.kernels:
            added[name] = list(sizes) if self.used([name], constants) & numbers else []
            if not emulation.functions.isdisjoint(self._outline.reach([name])):
                added[name] += emulation.of_functions
        edits = [(place, place, emulation.prologue) for place in own.kernel_bodies]
        for found in _POINTED_VECTOR.finditer(own.code) if self.loose_vectors else ():
            edits.append((found.start(1), found.start(1), "pitchspec_"))
        for site in own.sites:
            if site.name in own.kernels:
                edits.append((site.name_end, site.name_end, f"_v{number}"))
            if added.get(site.name):
                passed = ", ".join(each.declaration if site.declares else each.argument for each in added[site.name])
                empty = re.compile(r"\s*(void\s*)?(?=\))").match(own.code, site.opening)
                edits.append((site.opening, empty.end() if empty else site.opening, passed + ("" if empty else ", ")))
        pieces, position = [], 0
        for start, end, replacement in sorted(edits):
            pieces += [self.source.text[position:start], replacement]
            position = end
        return "".join([*pieces, self.source.text[position:]])


def _definitions(constants: Constants, compiled: Collection[str]) -> dict[str, str]:
    """A run-time number is spelled as a subscript, which `#if` refuses; a bare name would silently count as 0."""
    definitions, word = {}, 0
    for name, value in constants.items():
        if name in compiled or isinstance(value, str):
            definitions[name] = spell(value)
            continue
        count = len(value.values) if isinstance(value, Vector) else 1
        read = ", ".join(f"pitchspec_sizes[{word + n}]" for n in range(count))
        word += count
        if isinstance(value, Vector):
            definitions[name] = f"({value.element} []){{ {read} }}"
        else:
            definitions[name] = f"as_float({read})" if isinstance(value, float) else f"({read})"
    return definitions
