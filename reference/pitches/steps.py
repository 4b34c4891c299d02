"""A tensor's addresses told by their steps, so that two tensors can be compared without visiting their elements.

An address is a sum of one term for each axis, or for each run of fused axes. From one position to the next a term
changes by a constant, plus a jump wherever a digit carries; and carries fall on arithmetic progressions.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..layouts.addressing import Addressing
from ..layouts.layout import Digit, axes_of, parse_digits
from ..tensor import Tensor


class Beat(NamedTuple):
    """The positions p with `p % period == phase`."""

    period: int
    phase: int

    def shared(self, other: "Beat", size: int) -> int:
        """How many of the positions 1 to `size` − 1 are on both beats, by the Chinese remainder theorem."""
        common = math.gcd(self.period, other.period)
        gap, apart = divmod(other.phase - self.phase, common)
        if apart:
            return 0
        one = self.phase + self.period * gap * pow(self.period // common, -1, other.period // common)
        period = math.lcm(self.period, other.period)
        return (size - 1 - one) // period - -one // period


EVERY = Beat(1, 0)


class Line(NamedTuple):
    """One term of the address. The step into a position is the sum of the jumps whose beats it is on."""

    size: int
    jumps: Mapping[Beat, int]

    def matches(self, other: "Line") -> bool:
        """Many sets of jumps give the same steps, so sum the squared differences of the steps, in closed form."""
        excess = [*self.jumps.items(), *((beat, -jump) for beat, jump in other.jumps.items())]
        squares = sum(m * n * a.shared(b, self.size) for a, m in excess for b, n in excess)
        return self.size == other.size and squares == 0

    def cut(self, width: int) -> "tuple[Line, Line] | None":
        """The line of an unpadded source as a term for p // width plus one for p % width, if it is such a sum."""
        if width == self.size:
            return Line(1, {}), self
        outer, inner = Counter[Beat](), Counter[Beat]()
        for beat, jump in self.jumps.items():
            if width % beat.period == 0:
                inner[beat] += jump
                outer[EVERY] += jump * (width // beat.period)
            elif beat.period % width == 0:
                outer[Beat(beat.period // width, beat.phase // width)] += jump
            elif jump and beat.period < self.size:
                return None  # This carry falls on different columns in different rows.
        return Line(self.size // width, outer), Line(width, inner)


class Piece(NamedTuple):
    """The addresses of a box of elements: that of its first, and its lines in logical order."""

    first: int
    lines: list[Line]

    def matches(self, other: "Piece") -> bool:
        mine, theirs = ([line for line in piece.lines if line.size > 1] for piece in (self, other))
        return self.first == other.first and len(mine) == len(theirs) and all(map(Line.matches, mine, theirs))


def paired_pieces(a: Tensor, b: Tensor) -> Iterator[tuple[Piece, Piece]]:
    """Two tensors of one width, each whole, or with the last column apart if either has other digits there."""
    width = a.sizes.get("x", 1)
    if width % 2 == 0 or not (a.definition.odd_column or b.definition.odd_column):
        yield _whole(a), _whole(b)
        return
    yield _last_column(a, width), _last_column(b, width)
    if width > 1:
        yield _narrowed(_whole(a), width, width - 1), _narrowed(_whole(b), width, width - 1)


def _whole(tensor: Tensor) -> Piece:
    return Piece(tensor.offset(), list(_lines(tensor, tensor.definition.digits)))


def _last_column(tensor: Tensor, width: int) -> Piece:
    digits = parse_digits(tensor.definition.odd_column or tensor.definition.address)
    return _narrowed(Piece(tensor.offset(x=width - 1), list(_lines(tensor, digits))), width, 1)


def _narrowed(piece: Piece, width: int, columns: int) -> Piece:
    """x is the last line. If it is fused with other axes, they stay in it, and it matches no line of x alone."""
    *others, last = piece.lines
    return Piece(piece.first, [*others, Line(columns, last.jumps)]) if last.size == width else piece


def _lines(tensor: Tensor, digits: tuple[Digit, ...]) -> Iterator[Line]:
    """Fused axes are cut apart wherever they can be, so that equal addresses give lines of equal sizes."""
    addressing = Addressing(tensor.definition, tensor.sizes, tensor.lower, tensor.upper)
    for source, jumps in _jumps(addressing, digits).items():
        line, axes = Line(addressing.sizes[source], jumps), axes_of(source)
        for place in range(1, len(axes)):
            if halves := line.cut(math.prod(tensor.sizes[axis] for axis in axes[place:])):
                outer, line = halves
                yield outer
        yield line


def _jumps(addressing: Addressing, digits: tuple[Digit, ...]) -> dict[str, Counter[Beat]]:
    """A digit rises by 1 every `step` positions, and falls back by its radix every `step * radix`."""
    jumps = {source: Counter[Beat]() for source in addressing.sizes}
    pitch = 1
    for digit, radix in zip(reversed(digits), reversed(addressing.radices(digits)), strict=True):
        size, lower = addressing.sizes[digit.source], addressing.lower[digit.source]
        origin, jump = (size + lower, -pitch) if digit.mirrored else (-lower, pitch)
        jumps[digit.source][Beat(digit.step, origin % digit.step)] += jump
        if digit.radix:
            jumps[digit.source][Beat(digit.step * radix, origin % (digit.step * radix))] -= jump * radix
        pitch *= radix
    return jumps
