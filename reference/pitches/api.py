"""An API layout: how a user of clDNN describes a buffer, and so how much is allocated."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ..elements import element_type
from ..errors import SpecError
from ..host import HostTensor, whole
from ..layouts.catalogue import CATALOGUE
from ..layouts.formats import SLOTS, find_format, format_of
from ..layouts.host_pitches import dense_pitches
from ..layouts.host_record import assemble
from ..layouts.names import find_layout
from ..layouts.reshape import view_of
from ..tensor import Tensor
from ..upstream import api as upstream_api

_INDEXED = ("b", "f", "y", "x")


class ApiLayout:
    """`ApiLayout("bfyx", {"f": 6, "x": 3}, lower={"x": 1})`. Treat it as immutable.

    Any padding can be described, since upstream takes any. Only `upstream=True` answers for one that is not allowed.
    """

    def __init__(
        self,
        format: str,
        size: Mapping[str, int],
        lower: Mapping[str, int] | None = None,
        upper: Mapping[str, int] | None = None,
        dtype: str = "f32",
        fill: float = 0,
    ) -> None:
        self.definition = find_format(format)
        self.format = format
        self.size = _per_slot(size, "size", 1)
        self.lower = _per_slot(lower, "lower padding", 0)
        self.upper = _per_slot(upper, "upper padding", 0)
        self.dtype, self.fill = dtype, fill
        element_type(dtype)

    @staticmethod
    def format_of(layout: str, upstream: bool = False) -> str:
        """The format that stands for a layout."""
        definition = find_layout(layout)
        if upstream:
            return upstream_api.format_of(definition)
        found = format_of(definition)
        if found is None:
            raise SpecError("api.format", f"no API format has the addresses of {layout}")
        return found.name

    @property
    def extents(self) -> dict[str, int]:
        """Each size with both its paddings."""
        return {slot: self.lower[slot] + size + self.upper[slot] for slot, size in self.size.items()}

    def tensor(self) -> Tensor:
        """The tensor with the true addresses: of data if the format holds data, or else of weights."""
        return self._tensor(self.definition.layout.name)

    def _tensor(self, name: str) -> Tensor:
        layout = CATALOGUE[name]
        slots = self.definition.slots(layout)
        for slot, extent in self.extents.items():
            if extent > 1 and slot not in slots.values():
                label = "api.tensor" if self.size[slot] > 1 else "layout.padding"
                raise SpecError(label, f"{self.format} has no axis {slot}, only {' '.join(slots.values())}")
        sizes, lower, upper = ({a: per[s] for a, s in slots.items()} for per in (self.size, self.lower, self.upper))
        if layout.image and layout.winograd and sizes["y"] == sizes["x"] == 3:
            sizes["x"] = layout.winograd + 2  # The API counts the filter's taps, but the image holds their transform.
        return Tensor(name, sizes, lower, upper, self.dtype)

    def pitches(self, upstream: bool = False) -> dict[str, int]:
        """The API's pitches, innermost first. For a blocked format they are bookkeeping, not addresses."""
        if upstream:
            pitches = upstream_api.pitches(self)
        else:
            tensor = self.tensor()
            only_aligned = tensor.definition.align and len(tensor.definition.digits) == len(tensor.axes)
            extents = {slot: self.extents[slot] for slot in self.definition.order}
            pitches = tensor.pitches if only_aligned else dense_pitches(extents)
        return pitches | {slot: 1 for slot in _INDEXED if slot not in pitches}

    def offset(self, *, b: int = 0, f: int = 0, y: int = 0, x: int = 0, upstream: bool = False) -> int:
        """The API's offset of an element, which may lie in the padding. `tensor().offset` is the true address."""
        pitches, offset = self.pitches(upstream), 0
        for slot, given in zip(_INDEXED, (b, f, y, x), strict=True):
            position = whole(given, -self.lower[slot], "api.offset", f"index of {slot}") + self.lower[slot]
            if position >= self.extents[slot]:
                raise SpecError("api.offset", f"{slot}={given} is past {self.size[slot] + self.upper[slot] - 1}")
            offset += position * pitches[slot]
        return offset

    def linear_size(self, upstream: bool = False) -> int:
        """The elements to allocate. For an image, or Winograd weights, it only counts the values."""
        if upstream:
            return upstream_api.linear_size(self)
        tensor = self.tensor()
        counted = tensor.definition.image or tensor.definition.winograd
        return math.prod(self.extents.values()) if counted else tensor.span

    def bytes(self, upstream: bool = False) -> int:
        return self.linear_size(upstream) * element_type(self.dtype).bytes

    def to_data(
        self, split: int = 1, view_offset: Mapping[str, int] | None = None, upstream: bool = False
    ) -> HostTensor:
        """The host tensor that starts at `view_offset` and has the first of `split` groups of features."""
        start = _per_slot(view_offset, "view offset", 0)
        for slot, index in start.items():
            if index >= self.size[slot]:
                raise SpecError("api.data", f"the view starts at {slot}={index}, past {self.size[slot] - 1}")
        split = whole(split, 1, "api.data", "split")
        if upstream:
            return HostTensor.of(upstream_api.to_data(self, split, start))
        if not self.definition.data:
            raise SpecError("api.data", f"{self.format} holds weights only")
        tensor = self.tensor()
        start = {axis: start[slot] for axis, slot in self.definition.slots(tensor.definition).items()}
        if (features := tensor.sizes["f"] - start["f"]) % split:
            raise SpecError("api.data", f"{features} features do not make {split} equal groups")
        sizes, offset = view_of(tensor.sizes, tensor.pitches, start, split)
        rounded = Tensor(tensor.layout, sizes, tensor.lower, tensor.upper).host()
        view = assemble(tensor.layout, sizes, tensor.pitches, tensor.lower, rounded.upper, self.dtype, offset)
        # Rounding counts towards the physical size, but a conversion reports only the padding that was asked for.
        return HostTensor.of(replace(view, upper=tensor.upper))

    def to_weights(self, upstream: bool = False) -> HostTensor:
        """The host tensor of weights, whose o is b and whose i is the features."""
        if upstream:
            return HostTensor.of(upstream_api.to_weights(self))
        if not self.definition.weights:
            raise SpecError("api.weights", f"{self.format} holds data only")
        return self._tensor(self.definition.weights).host()

    def _key(self) -> tuple[object, ...]:
        return self.format, *self.size.values(), *self.lower.values(), *self.upper.values(), self.dtype, self.fill

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ApiLayout) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        size = {slot: n for slot, n in self.size.items() if n > 1}
        lower, upper = ({slot: n for slot, n in pads.items() if n} for pads in (self.lower, self.upper))
        options = {"lower": lower, "upper": upper, "dtype": self.dtype, "fill": self.fill}
        return f"ApiLayout({self.format!r}, {size}{''.join(f', {k}={v!r}' for k, v in options.items() if v)})"


def _per_slot(given: Mapping[str, int] | None, what: str, least: int) -> dict[str, int]:
    """By name only: upstream lists x before y, so a tuple would be read wrongly by half its writers."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not set(given) <= set(SLOTS):
        raise SpecError("api.size", f"the {what} is {given!r}, not a mapping from some of {' '.join(SLOTS)}")
    return {slot: whole(given.get(slot, least), least, "api.size", f"{what} of {slot}") for slot in SLOTS}
