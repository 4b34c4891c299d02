"""Reads what emulated sub-group functions noted of their use. lanes.h writes it, and has the same numbers."""

from collections.abc import Iterator, Sequence
from enum import IntFlag, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from pitchspec.reference.elements import Array

from .source import Source

_CALLS = 1024
_NOTE = np.dtype([(name, np.uint32) for name in ("callers", "arguments", "place", "flags")])
_SHUFFLE, _BROADCAST = "a shuffle", "a broadcast"
_FUNCTIONS = _SHUFFLE, _BROADCAST, "a reduction, scan or vote", "a sub-group barrier", "a block read", "a block write"


class Flag(IntFlag):
    out_of_range = auto()
    absent = auto()
    misaligned = auto()
    short = auto()
    wide_pixel = auto()
    other_pixel = auto()
    """A block of an image whose format is not emulated."""
    parted = auto()
    """Work-items that the runtime runs as one group made different calls, which only Oclgrind can serve."""
    guessed = auto()
    """Lanes waited at different shuffles in a loop, and which should have gone first is not known."""


_FLAGGED = {
    Flag.out_of_range: "names a lane out of range",
    Flag.absent: "names a lane that does not make the call",
    Flag.misaligned: "is given a misaligned address",
    Flag.short: "is made by a sub-group that is not full",
    Flag.wide_pixel: "is given an image whose pixels have more than four bytes",
}


class Misuse(NamedTuple):
    text: str
    line: str
    """`file:number: text`."""
    words: tuple[int, ...]
    """Those of the notes that would be zero without it."""


class Notes(NamedTuple):
    undefined_behaviour: Misuse | None = None
    undefined_value: Misuse | None = None
    """It does no harm unless the value is used."""
    flags: Flag = Flag(0)

    @staticmethod
    def joined(each: Sequence["Notes"]) -> "Notes":
        """Of launches that ran one after another."""
        behaviour, value = (next(filter(None, (notes[field] for notes in each)), None) for field in (0, 1))
        return Notes(behaviour, value, reduce(or_, (notes.flags for notes in each), Flag(0)))  # type: ignore[arg-type]


def blank_words() -> Array:
    return np.zeros(_CALLS, _NOTE).view(np.uint32)


def notes_in(words: Array, source: Source) -> Notes:
    """`words` may be those of several launches, end to end."""
    notes = words.view(_NOTE)
    found = list(_misuses(notes, source))
    behaviour = next((misuse for function, misuse in found if function != _SHUFFLE), None)
    value = next((misuse for function, misuse in found if function == _SHUFFLE), None)
    return Notes(behaviour, value, Flag(int(np.bitwise_or.reduce(notes["flags"])) & 0xFF))


def _line(place: int, source: Source) -> str:
    """A kernel can note only the length of its file's name."""
    length, number = place >> 20 & 63, place & 0xFFFFF
    names = [name for name in source.lines if (len(name.encode()) + 1) % 64 == length]
    return "\n".join(f"{name}:{number}: {line}" for name in names if (line := source.line(name, number).strip()))


def _misuses(notes: Array, source: Source) -> Iterator[tuple[str, Misuse]]:
    """A call that some lanes skip comes first, since it upsets the count of every later one."""
    marked = np.flatnonzero(notes["callers"] | notes["arguments"] | notes["flags"]).tolist()
    for call in sorted(marked, key=lambda call: not notes["callers"][call]):
        callers, arguments, place, flags = notes[call].tolist()
        function = _FUNCTIONS[(place >> 26) % len(_FUNCTIONS)]
        texts = [text for flag, text in _FLAGGED.items() if flags & flag]
        if callers or (arguments and function not in (_BROADCAST, *_FUNCTIONS[-2:])):
            texts.insert(0, "is not reached by all lanes of a sub-group together")
        elif arguments:
            argument = "lane number" if function == _BROADCAST else "address"
            texts.insert(0, f"is not uniform: the lanes of a sub-group do not all give it the same {argument}")
        if texts:
            words = tuple(call % _CALLS * 4 + field for field in (0, 1, 3))
            yield function, Misuse(f"{function} {texts[0]}", _line(place, source), words)
