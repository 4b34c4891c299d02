"""Where sliding windows lie, and what they hold, for any number of spatial axes."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from ...elements import Array
from .checks import check_size, require

AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]


class Window(NamedTuple):
    """Along one spatial axis of `size` elements."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def padded_by(self, total: int, auto_pad: AutoPad) -> "Window":
        """An odd one out goes after the data for SAME_UPPER, and else before it."""
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return self._replace(before=before, after=total - before)

    def count(self, ceil_mode: bool = False) -> int:
        room = self.before + self.size + self.after - self.reach
        if not ceil_mode:
            return room // self.stride + 1
        last = -(-room // self.stride)
        return last + (last * self.stride < self.before + self.size)

    def positions(self, ceil_mode: bool = False) -> Array:
        """The coordinate of each tap of each window. One outside the data is in the padding, or beyond it."""
        count, padded = self.count(ceil_mode), self.before + self.size + self.after
        require(count >= 1, "window.count", f"a window of {self.reach} does not fit into {padded} elements")
        check_size((count, self.taps))
        return np.arange(count)[:, None] * self.stride + np.arange(self.taps) * self.dilation - self.before


def per_axis(name: str, given: Sequence[int] | None, count: int, least: int) -> Sequence[int]:
    """An attribute that is absent has its least value."""
    values = [least] * count if given is None else given
    fits = len(values) == count and all(least <= value < 2**31 for value in values)
    require(fits, "window.attributes", f"{name} is {list(values)}, but must be {count} sizes of at least {least}")
    return values


def stated_windows(
    shape: Sequence[int],
    kernel_shape: Sequence[int],
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    pads: Sequence[int] | None,
    auto_pad: AutoPad,
) -> list[Window]:
    """With the paddings of `pads` alone."""
    rank = len(shape) - 2
    require(rank >= 1 and all(shape[2:]), "window.attributes", f"the shape {tuple(shape)} has no spatial extent")
    require(auto_pad == "NOTSET" or not any(pads or ()), "window.attributes", f"pads are given with {auto_pad}")
    ends = per_axis("pads", pads, 2 * rank, 0)
    named = {"kernel_shape": kernel_shape, "strides": strides, "dilations": dilations}
    steps = (per_axis(name, given, rank, 1) for name, given in named.items())
    return [Window(*fields) for fields in zip(shape[2:], *steps, ends[:rank], ends[rank:], strict=True)]


def auto_padded(windows: Sequence[Window], auto_pad: AutoPad) -> list[Window]:
    if not auto_pad.startswith("SAME"):
        return list(windows)
    return [w.padded_by(max(0, (w.size - 1) // w.stride * w.stride + w.reach - w.size), auto_pad) for w in windows]


def combined(per_axis: Sequence[Array], combine: np.ufunc) -> Any:
    """Joins a (window, tap) table of each axis into one of (window along each axis ..., tap)."""
    rank = len(per_axis)
    check_size(size for table in per_axis for size in table.shape)
    spread = (
        np.expand_dims(table, [other for other in range(2 * rank) if other % rank != axis])
        for axis, table in enumerate(per_axis)
    )
    joined = reduce(combine, spread)
    return joined.reshape(*joined.shape[:rank], -1)


def inside(positions: Sequence[Array], sizes: Sequence[int]) -> Any:
    return combined([(at >= 0) & (at < size) for at, size in zip(positions, sizes, strict=True)], np.logical_and)


def offsets(positions: Sequence[Array], sizes: Sequence[int], column_major: bool = False) -> Any:
    """Of each tap within its channel."""
    pitches = [math.prod(sizes[:axis] if column_major else sizes[axis + 1 :]) for axis in range(len(sizes))]
    return combined([at * pitch for at, pitch in zip(positions, pitches, strict=True)], np.add)


def contents(x: Array, positions: Sequence[Array], fill: float) -> Any:
    """The shape is (batch, channel, window along each axis ..., tap). A tap outside the data holds `fill`."""
    sizes = x.shape[2:]
    taps = np.where(inside(positions, sizes), offsets(positions, sizes), -1)
    check_size(x.shape[:2] + taps.shape)
    filled = np.pad(x.reshape(*x.shape[:2], math.prod(sizes)), [(0, 0), (0, 0), (0, 1)], constant_values=fill)
    return np.take(filled, taps, axis=2)
