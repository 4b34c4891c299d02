"""What the sanitizer counts in a call: the branches that were taken, and how near each comparison came to turning."""

import pickle
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pitchspec.reference.elements import Array

Place = tuple[str, int]
"""A file's name, and the number of a line in it."""


class Side(IntFlag):
    """Where a comparison's left operand lies, seen from the right one."""

    below = auto()
    equal = auto()
    above = auto()


class Branch(NamedTuple):
    """One way out of a condition or a switch."""

    place: Place
    condition: int
    """Numbers the conditions of a line."""
    way: int
    """0 if the condition holds, and 1 if not. A switch has its cases in order, and then its default."""


class Comparison(NamedTuple):
    """An operator or a function whose result changes its course where two operands are equal."""

    place: Place
    number: int
    """Numbers the comparisons of a line."""
    holds: Side
    """The sides on which it is true."""
    is_real: bool
    is_division: bool
    """Whether it is a division, a remainder or a mask, whose right operand is the length of a block."""


class Block(NamedTuple):
    """Code that runs as often as some counters and some earlier blocks, taken together."""

    counters: list[int]
    blocks: list[int]


@dataclass(frozen=True, eq=False)
class CoverageMap:
    """The meaning of a kernel's counters. It holds the functions that the kernel calls, and no others."""

    blocks: list[Block]
    lines: dict[Place, list[int]]
    """The blocks that have code on each line."""
    branches: dict[Branch, int]
    """The counter of each."""
    comparisons: list[Comparison]

    def line_counts(self, counts: Array) -> dict[Place, int]:
        totals: list[int] = []
        for counters, blocks in self.blocks:
            totals.append(int(counts[counters].sum()) + sum(totals[block] for block in blocks))
        return {place: max(totals[block] for block in blocks) for place, blocks in self.lines.items()}

    @cached_property
    def branch_counters(self) -> Array:
        return np.array([*self.branches.values()], np.intp)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.blocks, self.lines, self.branches, self.comparisons))

    def __reduce__(self) -> tuple[Any, ...]:
        """Every outcome brings its map, so equal ones are read once and become one object."""
        return _unpickled, (self._pickled,)


@lru_cache(256)
def _unpickled(pickled: bytes) -> CoverageMap:
    return CoverageMap(*pickle.loads(pickled))


GAPS = np.dtype([("below", "f8"), ("above", "f8"), ("right", "f8"), ("sides", "u8")])
"""The least distances by which a left operand was below and above the right one, which are 0 if it never was; the
right operand's first value; and each `Side` that was seen."""


class Coverage(NamedTuple):
    map: CoverageMap
    counts: Array
    gaps: Array
    """A record of `GAPS` for each of the map's comparisons."""
