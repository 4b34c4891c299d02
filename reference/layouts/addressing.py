"""A layout applied to sizes and paddings: from coordinates to addresses and back, one at a time or in bulk."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from ..elements import Array
from .layout import Digit, Layout, axes_of, parse_digits, round_up

Coordinates = Mapping[str, Any]
"""An integer, or an array of them, for each axis."""


class Region(IntEnum):
    """What a slot of a buffer is for. Padding wins over tail: the spare lanes of a padding pixel are padding."""

    DATA = 0
    TAIL = 1
    PADDING = 2


class Addressing:
    """Everything is per source: an axis, or fused axes, which are never padded."""

    def __init__(
        self, layout: Layout, sizes: Mapping[str, int], lower: Mapping[str, int], upper: Mapping[str, int]
    ) -> None:
        self.layout, self._axis_sizes = layout, sizes
        self.sizes = {s: sizes.get(s) or math.prod(sizes[axis] for axis in axes_of(s)) for s in layout.sources}
        self.lower = {source: lower.get(source, 0) for source in layout.sources}
        self.upper = {source: upper.get(source, 0) for source in layout.sources}
        self.extents = {source: self._extent(source) for source in layout.sources}
        self.span = math.prod(self.extents.values())
        self._has_odd_column = bool(layout.odd_column) and sizes["x"] % 2 == 1

    def _extent(self, source: str) -> int:
        size, multiple = self.sizes[source], self.layout.multiples[source]
        padding = self.lower[source] + self.upper[source]
        if self.layout.rounds_before_padding:
            return round_up(size, multiple) + padding
        return round_up(size + padding, multiple)

    def radices(self, digits: tuple[Digit, ...]) -> list[int]:
        return [digit.radix or self.extents[digit.source] // digit.step for digit in digits]

    def address(self, at: Coordinates) -> Any:
        address = self._encode(at, self.layout.digits)
        if self._has_odd_column:
            last = at["x"] == self.sizes["x"] - 1
            address = address + last * (self._encode(at, parse_digits(self.layout.odd_column or "")) - address)
        return address

    def _encode(self, at: Coordinates, digits: tuple[Digit, ...]) -> Any:
        address: Any = 0
        for digit, radix in zip(digits, self.radices(digits), strict=True):
            position: Any = 0
            for axis in axes_of(digit.source):
                position = position * self._axis_sizes[axis] + at[axis]
            if digit.mirrored:
                position = self.sizes[digit.source] - 1 - position
            address = address * radix + (position + self.lower[digit.source]) // digit.step % radix
        return address

    def locate(self, address: int) -> tuple[Region, dict[str, int]]:
        """The slot's region and coordinates; those of padding and tail lie outside the shape."""
        positions = self._decode(address, self.layout.digits)
        if self._has_odd_column and positions["x"] >= self.sizes["x"] - 1:
            positions = self._decode(address, parse_digits(self.layout.odd_column or ""))
        region = max(self._region(source, position) for source, position in positions.items())
        at = {}
        for source, position in positions.items():
            first, *inner = axes_of(source)
            for axis in reversed(inner):
                position, at[axis] = divmod(position, self._axis_sizes[axis])
            at[first] = position
        return region, {axis: at[axis] for axis in self.layout.axes}

    def _decode(self, address: int, digits: tuple[Digit, ...]) -> dict[str, int]:
        positions = {source: -before for source, before in self.lower.items()}
        for digit, radix in zip(reversed(digits), reversed(self.radices(digits)), strict=True):
            address, value = divmod(address, radix)
            positions[digit.source] += value * digit.step
        for source in {digit.source for digit in digits if digit.mirrored}:
            positions[source] = self.sizes[source] - 1 - positions[source]
        return positions

    def _region(self, source: str, position: int) -> Region:
        if 0 <= position < self.sizes[source]:
            return Region.DATA
        padded = -self.lower[source] <= position < self.sizes[source] + self.upper[source]
        return Region.PADDING if padded else Region.TAIL

    def offsets(self) -> Array:
        grids = np.ix_(*(np.arange(size) for size in self._axis_sizes.values()))
        return np.asarray(self.address(dict(zip(self._axis_sizes, grids, strict=True))))

    @property
    def _is_transposition(self) -> bool:
        """Whether packing is a reshape and a transposition, which is several times faster than scattering."""
        return not self._has_odd_column and not any(digit.mirrored for digit in self.layout.digits)

    @property
    def _window(self) -> tuple[slice, ...]:
        return tuple(slice(self.lower[source], self.lower[source] + size) for source, size in self.sizes.items())

    def _by_source(self, buffer: Array) -> Array:
        """A view of the buffer with an axis for each digit, in the order of a logical array."""
        return buffer.reshape(self.radices(self.layout.digits)).transpose(self.layout.digit_order)

    def view(self, buffer: Array) -> Array:
        """The logical array within the buffer of a plain layout."""
        return self._by_source(buffer)[self._window].reshape(tuple(self._axis_sizes.values()))

    def pack(self, array: Array, fill: float) -> Array:
        if array.size == self.span:
            buffer = np.empty(self.span, array.dtype)
        else:
            buffer = np.full(self.span, fill, array.dtype) if fill else np.zeros(self.span, array.dtype)
        if not self._is_transposition:
            buffer[self.offsets()] = array
            return buffer
        view, array = self._by_source(buffer), array.reshape(tuple(self.sizes.values()))
        if view.ndim == array.ndim:
            view[self._window] = array
            return buffer
        if array.size < self.span:
            whole = buffer.reshape(tuple(self.extents.values()))
            whole[self._window] = array
            array, buffer = whole, np.empty_like(buffer)
            view = self._by_source(buffer)
        view[...] = array.reshape(view.shape)
        return buffer

    def unpack(self, buffer: Array) -> Array:
        if self.layout.plain:
            return self.view(buffer).copy()
        if not self._is_transposition:
            return np.asarray(buffer[self.offsets()])
        array = self._by_source(buffer).reshape(tuple(self.extents.values()))[self._window]
        if np.may_share_memory(array, buffer):
            array = array.copy()
        return array.reshape(tuple(self._axis_sizes.values()))

    def regions(self) -> Array:
        if self._has_odd_column:
            regions = np.full(self.span, Region.TAIL, np.uint8)
            regions[self.offsets()] = Region.DATA
            return regions
        whole = np.full(tuple(self.extents.values()), Region.TAIL.value, np.uint8)
        whole[self._window] = Region.DATA.value
        for axis, (source, size) in enumerate(self.sizes.items()):
            for start, length in ((0, self.lower[source]), (self.lower[source] + size, self.upper[source])):
                if length:
                    whole.swapaxes(0, axis)[start : start + length] = Region.PADDING.value
        regions = np.empty(self.span, np.uint8)
        view = self._by_source(regions)
        view[...] = whole.reshape(view.shape)
        return regions
