"""Where each element of a tensor lies. `Tensor` adds the pitch rules, which are built on this."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array, element_type
from ..errors import SpecError
from .addressing import Addressing, Region
from .host_pitches import host_extents, host_pitches
from .layout import AXES, Layout
from .names import find_layout

MAX_ARRAY_ELEMENTS = 2**28
"""The longest array that is built. Queries that build none have no limit."""

PerAxis = Mapping[str, int] | Sequence[int]
"""A number for each axis: by name, or all of them in logical order."""


class Geometry:
    _may_be_empty = False

    def __init__(
        self,
        layout: str,
        shape: PerAxis,
        lower: PerAxis | None = None,
        upper: PerAxis | None = None,
        dtype: str = "f32",
    ) -> None:
        self.definition = find_layout(layout, weights=isinstance(shape, Mapping) and bool({"o", "i"} & set(shape)))
        self.layout = self.definition.name
        self.sizes = _per_axis(self.definition, shape, "size", 1, least=0 if self._may_be_empty else 1)
        self.lower = _per_axis(self.definition, {} if lower is None else lower, "lower padding", 0)
        self.upper = _per_axis(self.definition, {} if upper is None else upper, "upper padding", 0)
        self.dtype = dtype
        self.element = element_type(dtype)
        self._check_padding()

    def _check_padding(self) -> None:
        allowed = self.definition.padded_axes
        for axis in self.axes:
            if axis not in allowed and (self.lower[axis] or self.upper[axis]):
                room = f"only {', '.join(allowed)}" if allowed else "no axis"
                raise SpecError("layout.padding", f"{axis} is padded, but {self.layout} can pad {room}")
        if self.definition.upper_only and any(self.lower.values()):
            raise SpecError("layout.padding", f"{self.layout} can hold upper padding only")

    @cached_property
    def _addressing(self) -> Addressing:
        return Addressing(self.definition, self.sizes, self.lower, self.upper)

    @property
    def axes(self) -> tuple[str, ...]:
        """The layout's axes, in logical order."""
        return self.definition.axes

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def count(self) -> int:
        """The number of logical elements."""
        return math.prod(self.sizes.values())

    @property
    def span(self) -> int:
        """The number of elements that the buffer needs."""
        return self._addressing.span

    @cached_property
    def pitches(self) -> dict[str, int]:
        """The host pitches, innermost first. They give addresses in plain layouts only."""
        return host_pitches(self.definition, host_extents(self.definition, self.sizes, self._addressing))

    @property
    def image(self) -> tuple[int, int, int] | None:
        """Width, height and channels, if the layout is an image's."""
        if not self.definition.image:
            return None
        row_digits, channels = self.definition.image
        height = math.prod(self._addressing.radices(self.definition.digits)[:row_digits])
        return self.span // height // channels, height, channels

    def offset(self, **at: int) -> int:
        """The true address of one element, which may lie in the padding. A coordinate left out is 0."""
        position = _per_axis(self.definition, at, "coordinate", 0, least=None)
        for axis, index in position.items():
            low, high = -self.lower[axis], self.sizes[axis] + self.upper[axis]
            if not low <= index < high:
                raise SpecError("layout.address", f"{axis}={index} is outside {low} to {high - 1}")
        return int(self._addressing.address(position))

    def locate(self, offset: int) -> tuple[Region, dict[str, int]]:
        """What lies at an address: its region, and its coordinates, which only for data are within the shape."""
        if not 0 <= offset < self.span:
            raise SpecError("layout.address", f"offset {offset} is outside the buffer's 0 to {self.span - 1}")
        return self._addressing.locate(int(offset))

    def offsets(self) -> Array:
        """The true address of each element, as an array of the tensor's shape."""
        check_length(self.count)
        if self.span >= 2**63:
            raise SpecError("layout.limit", f"addresses up to {self.span} do not fit in 64 bits")
        return self._addressing.offsets()

    def regions(self) -> Array:
        """The `Region` of each slot of the buffer."""
        check_length(self.span)
        return self._addressing.regions()

    def pack(self, array: ArrayLike, fill: float = 0) -> Array:
        """Lay a logical array out as a flat buffer of the element type, with `fill` in padding and tail."""
        check_length(self.span)
        if np.shape(array) != self.shape:
            raise SpecError("layout.pack", f"the array has shape {np.shape(array)}, the tensor {self.shape}")
        return self._addressing.pack(self.element.convert(array), fill)

    def view(self, buffer: Array) -> Array:
        """The logical array that a flat buffer holds, with no copy. The layout must be plain."""
        if not self.definition.plain or buffer.shape != (self.span,):
            raise SpecError("layout.pack", f"a view needs a plain layout, and a buffer of shape ({self.span},)")
        return self._addressing.view(buffer)

    def unpack(self, buffer: ArrayLike) -> Array:
        """The logical array that a flat buffer holds, in the buffer's own type."""
        check_length(self.span)
        if np.shape(buffer) != (self.span,):
            raise SpecError("layout.pack", f"the buffer has shape {np.shape(buffer)}, not ({self.span},)")
        return self._addressing.unpack(np.asarray(buffer))

    def _key(self) -> tuple[object, ...]:
        return self.layout, self.axes, self.shape, *self.lower.values(), *self.upper.values(), self.dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Geometry) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        sides = {"lower": self.lower, "upper": self.upper}
        padded = {side: {axis: n for axis, n in pads.items() if n} for side, pads in sides.items()}
        padding = "".join(f", {side}={pads}" for side, pads in padded.items() if pads)
        return f"Tensor({self.layout!r}, {self.sizes}{padding}, dtype={self.dtype!r})"


def check_length(elements: int) -> None:
    if elements > MAX_ARRAY_ELEMENTS:
        raise SpecError("layout.limit", f"an array of {elements} elements is past the limit of 2^28")


def _per_axis(layout: Layout, given: PerAxis, what: str, default: int, least: int | None = 0) -> dict[str, int]:
    """A number for each axis, no less than `least`. An axis that the layout lacks may be named with the default."""
    axes = layout.axes
    if not isinstance(given, dict | Mapping):
        if len(given) != len(axes):
            raise SpecError("layout.shape", f"{layout.name} has axes {' '.join(axes)}, but got {len(given)} numbers")
        given = dict(zip(axes, given, strict=True))
    numbers = dict.fromkeys(axes, default)
    for axis, number in given.items():
        if axis not in numbers:
            if axis in AXES and number == default:
                continue
            raise SpecError("layout.shape", f"{layout.name} has no axis {axis!r}, only {' '.join(axes)}")
        if not hasattr(number, "__index__") or (least is not None and number < least):
            raise SpecError("layout.shape", f"the {what} of {axis} is {number!r}, not a whole number from {default}")
        numbers[axis] = operator.index(number)
    return numbers
