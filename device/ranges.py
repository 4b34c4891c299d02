"""Sets of bytes in a buffer, and what a command reads and writes of one."""

from typing import NamedTuple, Self

import numpy as np

from pitchspec.reference.elements import Array


class Ranges(NamedTuple):
    """The starts and the ends of ranges that are sorted and do not overlap."""

    starts: Array
    ends: Array

    @classmethod
    def between(cls, start: int, end: int) -> Self:
        return cls(*np.array([[start], [end]] if start < end else [[], []], np.int64))

    @classmethod
    def of_mask(cls, mask: Array, offset: int = 0) -> Self:
        edges = offset + np.flatnonzero(np.diff(mask, prepend=False, append=False))
        return cls(edges[::2], edges[1::2])

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    def moved(self, offset: int) -> "Ranges":
        return Ranges(self.starts + offset, self.ends + offset) if offset and self else self

    def first_in(self, other: "Ranges") -> int | None:
        """Gives the first byte that both have."""
        if not (self and other) or self.starts[0] >= other.ends[-1] or other.starts[0] >= self.ends[-1]:
            return None
        following = np.minimum(np.searchsorted(other.ends, self.starts, "right"), len(other.ends) - 1)
        starts = np.maximum(self.starts, other.starts[following])
        shared = starts[starts < np.minimum(self.ends, other.ends[following])]
        return int(shared[0]) if len(shared) else None


NOTHING = Ranges.between(0, 0)


class Footprint(NamedTuple):
    read: Ranges = NOTHING
    written: Ranges = NOTHING
