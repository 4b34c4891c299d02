"""A layout is one mixed-radix number, whose digits are cut from an element's coordinates."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..errors import SpecError

AXES = ("g", "b", "r", "f", "o", "i", "ly", "lx", "p", "q", "s", "t", "v", "u", "w", "z", "y", "x")
"""Every axis, in logical order."""

_FUSED = {"yx": ("y", "x"), "iyx": ("i", "y", "x")}
_DIGIT = re.compile(r"(-?)([a-z]+)(?:/([1-9]\d*))?(?:%([1-9]\d*))?")


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def axes_of(source: str) -> tuple[str, ...]:
    """The axes behind a digit's source: one, or several neighbours counted as one."""
    return _FUSED.get(source, (source,))


class Digit(NamedTuple):
    """`source // step % radix`. The leading digit of a source has no radix: it takes what the extent needs."""

    source: str
    step: int = 1
    radix: int | None = None
    mirrored: bool = False

    def __str__(self) -> str:
        step, radix = (f"/{self.step}" if self.step > 1 else ""), (f"%{self.radix}" if self.radix is not None else "")
        return ("-" if self.mirrored else "") + self.source + step + radix


def parse_digits(text: str) -> tuple[Digit, ...]:
    """Read digits written most significant first, such as `b f/4 y x f%4`."""
    digits = []
    for word in text.split():
        match = _DIGIT.fullmatch(word)
        if not match or not set(axes_of(match[2])) <= set(AXES):
            raise SpecError("layout.digits", f"{word!r} is no digit; write an axis, as in f, f/4, f%4 or f/4%8")
        digits.append(Digit(match[2], int(match[3] or 1), int(match[4]) if match[4] else None, bool(match[1])))
    return tuple(digits)


@dataclass(frozen=True, eq=False)
class Layout:
    """A named layout. `Layout("b_fs_yx_fsv4", "b f/4 y x f%4")` says all there is to say about most."""

    name: str
    address: str
    """The digits, most significant first."""
    align: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    """Multiples that extents are rounded up to, beyond what the blocks ask."""
    padded: str | None = field(default=None, kw_only=True)
    """The axes that may be padded. By default all of a data layout's, and none of a weights layout's."""
    host: str | None = field(default=None, kw_only=True)
    """The host's axis order, outermost first. By default that of the leading digits."""
    upper_only: bool = field(default=False, kw_only=True)
    rounds_before_padding: bool = field(default=False, kw_only=True)
    odd_column: str | None = field(default=None, kw_only=True)
    """Other digits for the last column of an odd width."""
    image: tuple[int, int] | None = field(default=None, kw_only=True)
    """For an image: how many leading digits make the row, and the channels of a pixel."""
    winograd: int | None = field(default=None, kw_only=True)
    """For Winograd layouts: outputs per tile."""

    def __post_init__(self) -> None:
        if not self.axes or sum(len(axes_of(source)) for source in self.sources) != len(self.axes):
            raise SpecError("layout.digits", f"{self.address!r} must use each of its axes in one way")
        for source in self.sources:
            if len({digit.mirrored for digit in self.digits if digit.source == source}) > 1:
                raise SpecError("layout.digits", f"{source} is partly mirrored; give all its digits a minus, or none")
            reach: int | None = 1
            for digit in sorted((d for d in self.digits if d.source == source), key=_least_significant_first):
                if digit.step != reach:
                    raise SpecError("layout.digits", f"the digits of {source} overlap or leave a gap at {digit}")
                reach = digit.radix and digit.step * digit.radix
            if reach is not None:
                raise SpecError("layout.digits", f"{source} lacks its leading digit, {source}/{reach}")

    @cached_property
    def digits(self) -> tuple[Digit, ...]:
        return parse_digits(self.address)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """What the digits are cut from, in logical order."""
        return tuple(sorted({digit.source for digit in self.digits}, key=lambda s: AXES.index(axes_of(s)[0])))

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The axes, in logical order."""
        return tuple(axis for axis in AXES if any(axis in axes_of(source) for source in self.sources))

    @cached_property
    def host_axes(self) -> tuple[str, ...]:
        """The axes as the host lists them, outermost first."""
        leading = (axis for digit in self.digits if digit.radix is None for axis in axes_of(digit.source))
        return tuple(self.host.split() if self.host else leading)

    @cached_property
    def padded_axes(self) -> tuple[str, ...]:
        """Never a mirrored axis, whose lower padding would lie on its upper side."""
        default = self.axes if self.kind == "data" and self.sources == self.axes else ()
        mirrored = {digit.source for digit in self.digits if digit.mirrored}
        return tuple(axis for axis in (default if self.padded is None else self.padded.split()) if axis not in mirrored)

    @cached_property
    def multiples(self) -> dict[str, int]:
        """What each source's extent is rounded up to a multiple of."""
        leading = (digit for digit in self.digits if digit.radix is None)
        return {digit.source: math.lcm(digit.step, self.align.get(digit.source, 1)) for digit in leading}

    @cached_property
    def digit_order(self) -> tuple[int, ...]:
        """The digits' places, sorted by source and then most significant first: the order of a logical array."""
        by_step = sorted(range(len(self.digits)), key=lambda n: _least_significant_first(self.digits[n]))[::-1]
        return tuple(sorted(by_step, key=lambda n: self.sources.index(self.digits[n].source)))

    @cached_property
    def kind(self) -> str:
        return "weights" if "o" in self.axes else "data"

    @cached_property
    def plain(self) -> bool:
        """Whether an address is just the sum of coordinates times pitches, in a buffer without a tail."""
        whole = all(digit == Digit(digit.source) for digit in self.digits)
        return whole and not (self.align or self.image or self.winograd)


def _least_significant_first(digit: Digit) -> tuple[int, bool, int]:
    return digit.step, digit.radix is None, digit.radix or 0
