"""A host tensor: what the host tells a kernel about a buffer, or about a view into one."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .elements import Array
from .errors import SpecError
from .layouts.addressing import Addressing
from .layouts.geometry import Geometry, PerAxis, check_length
from .layouts.host_pitches import host_extents
from .layouts.host_record import HostRecord, assemble
from .layouts.layout import Layout
from .layouts.names import find_layout
from .layouts.reshape import split_axes, transformed_sizes
from .upstream import host as upstream_host


@dataclass(frozen=True)
class HostTensor(HostRecord):
    """Made by `Tensor.host`, `Tensor.flatten`, an `ApiLayout`'s conversions or `HostTensor.strided`."""

    @staticmethod
    def strided(tensor: Geometry, pitches: PerAxis, view_offset: int = 0) -> "HostTensor":
        """A plain tensor with pitches of the caller's choosing, `view_offset` elements into its buffer."""
        _require_plain(tensor.definition, "host.pitches")
        if isinstance(pitches, Mapping) and set(pitches) == set(tensor.axes):
            pitches = [pitches[axis] for axis in tensor.axes]
        if isinstance(pitches, Mapping) or len(pitches) != len(tensor.axes):
            raise SpecError("host.pitches", f"{tensor.layout} needs a pitch for each of {' '.join(tensor.axes)}")
        chosen = dict(zip(tensor.axes, pitches, strict=True))
        # The dense pitch of an axis is the product of the extents inside it.
        checked = {a: whole(chosen[a], dense, "host.pitches", f"pitch of {a}") for a, dense in tensor.pitches.items()}
        view_offset = whole(view_offset, 0, "host.pitches", "view offset")
        record = assemble(tensor.layout, tensor.sizes, checked, tensor.lower, tensor.upper, tensor.dtype, view_offset)
        return HostTensor.of(record)

    def offsets(self) -> Array:
        """The address of each element of a plain tensor, as an array of its shape."""
        _require_plain(self.definition, "host.offsets")
        check_length(math.prod(self.shape))
        if max(self._end, *self.pitches.values()) >= 2**63:
            raise SpecError("layout.limit", "the addresses or pitches do not fit in 64 bits")
        steps = (np.arange(size) * self.pitches[axis] for axis, size in self.sizes.items())
        return np.asarray(reduce(np.add.outer, steps, np.asarray(self.first)))

    def unpack(self, buffer: ArrayLike) -> Array:
        """The logical array that a flat buffer holds. The buffer need only reach the last element."""
        offsets = self.offsets()
        if np.ndim(buffer) != 1 or np.size(buffer) < self._end:
            raise SpecError("host.offsets", f"the buffer has shape {np.shape(buffer)}, not at least ({self._end},)")
        return np.asarray(np.asarray(buffer)[offsets])

    @property
    def _end(self) -> int:
        return self.first + sum((size - 1) * self.pitches[axis] for axis, size in self.sizes.items()) + 1

    def transform(self, layout: str, upstream: bool = False) -> "HostTensor":
        """A new tensor of as many values in another layout, without padding or offset."""
        if upstream:
            return HostTensor.of(upstream_host.transform(self, layout))
        return host_of(transformed(self, layout))

    def flatten(self, upstream: bool = False) -> "HostTensor":
        """The same elements at the same addresses, with features and spatial axes counted as one axis."""
        if upstream:
            return HostTensor.of(upstream_host.flatten(self))
        _require_plain(self.definition, "host.flatten")
        leading, spatial = split_axes(self.definition)
        if leading not in (("b", "f"), ("o", "i")):
            raise SpecError("host.flatten", f"{self.layout} has the axes {' '.join(leading)}, not b f or o i")
        if not spatial:
            return self
        batch, feature = leading
        inner = self._innermost_of_run((feature, *spatial))
        pitches = {feature if axis == inner else axis: n for axis, n in self.pitches.items() if axis in (batch, inner)}
        return replace(
            self,
            layout="".join(reversed(pitches)),
            sizes={batch: self.sizes[batch], feature: math.prod(self.shape[1:])},
            pitches=pitches,
            lower={batch: self.lower[batch], feature: 0},
            upper={batch: self.upper[batch], feature: 0},
            # The padding of the fused axes cannot be told as padding any more.
            view_offset=self.first - self.lower[batch] * self.pitches[batch],
        )

    def _innermost_of_run(self, axes: tuple[str, ...]) -> str:
        """The axis whose pitch is the one step by which addresses advance through `axes`."""
        moving = [axis for axis in reversed(axes) if self.sizes[axis] > 1]
        inner = moving[0] if moving else next(axis for axis in self.pitches if axis in axes)
        needed = self.pitches[inner]
        for axis in moving:
            if self.pitches[axis] != needed:
                raise SpecError("host.flatten", f"the pitch of {axis} is {self.pitches[axis]}, and would need {needed}")
            needed *= self.sizes[axis]
        return inner


def host_of(tensor: Geometry, upstream: bool = False) -> HostTensor:
    """The host counts what rounding adds as upper padding."""
    if upstream:
        return HostTensor.of(upstream_host.host_of(tensor))
    layout, sizes, lower = tensor.definition, tensor.sizes, tensor.lower
    extents = host_extents(layout, sizes, Addressing(layout, sizes, lower, tensor.upper))
    upper = {axis: extents[axis] - lower[axis] - size for axis, size in sizes.items()}
    return HostTensor.of(assemble(tensor.layout, sizes, tensor.pitches, lower, upper, tensor.dtype))


def transformed(source: Geometry | HostTensor, layout: str) -> Geometry:
    target = find_layout(layout, weights=source.definition.kind == "weights")
    return Geometry(target.name, transformed_sizes(source.definition, source.sizes, target), dtype=source.dtype)


def whole(number: int, least: int, label: str, what: str) -> int:
    """`number` as a Python integer, which cannot overflow."""
    if not hasattr(number, "__index__") or number < least:
        raise SpecError(label, f"the {what} is {number!r}, not a whole number from {least}")
    return operator.index(number)


def _require_plain(layout: Layout, label: str) -> None:
    if not layout.plain:
        raise SpecError(label, f"{layout.name} is not plain, so its pitches do not give its addresses")
