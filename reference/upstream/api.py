"""API layouts as upstream measures, converts, compares and merges them: errata L10 to L17 and L24."""

import math
from collections.abc import Mapping
from typing import Protocol

from ..layouts.catalogue import CATALOGUE
from ..layouts.formats import FORMAT_OF_LAYOUT, Format
from ..layouts.geometry import Geometry
from ..layouts.host_pitches import dense_pitches
from ..layouts.host_record import HostRecord, assemble
from ..layouts.layout import Layout, round_up
from ..layouts.reshape import view_of
from .host import built, catalogued, converted_pitches, transform

_PITCH_ROUNDING = {"byxf_af32": {"f": 32}, "byx8_f4": {"f": 4, "y": 8}}
_MAPPED_BACK = {"bs_f_bsv16__af8": "bs_x_bsv16", "b_fs_yx_fsv4": "bfyx", "os_is_yx_osv16_isv4": "bfyx"}
_NEVER_REINTERPRETED = {"bf8_xy16", "b_fs_yx_fsv4"}


class Described(Protocol):
    """What these rules read of an `ApiLayout`, which calls them."""

    definition: Format
    format: str
    size: dict[str, int]
    lower: dict[str, int]
    upper: dict[str, int]
    dtype: str

    @property
    def extents(self) -> dict[str, int]: ...
    def offset(self, *, upstream: bool) -> int: ...


def order(entry: Format) -> tuple[str, ...]:
    return ("b", "x", "y", "f") if entry.name == "byx8_f4" else entry.order  # L12


def format_of(layout: Layout) -> str:
    return (FORMAT_OF_LAYOUT | _MAPPED_BACK).get(catalogued(layout, "api.format").name, "bfyx")


def pitches(api: Described) -> dict[str, int]:
    rounding = _PITCH_ROUNDING.get(api.format, {})
    return dense_pitches({slot: round_up(api.extents[slot], rounding.get(slot, 1)) for slot in order(api.definition)})


def linear_size(api: Described) -> int:
    """Padding is taken for part of the size, and the sum is rounded."""
    layout, extents = api.definition.layout, api.extents
    slots = api.definition.slots(layout)
    unaligned = {axis for axis, slot in slots.items() if extents[slot] % layout.multiples.get(axis, 1)}
    unrounded = api.format == "os_is_yx_osv16_isv4" or ("isa8" in api.format and len(unaligned) < 2)  # L14
    if unrounded or layout.image or layout.winograd:
        return math.prod(extents.values())
    if api.format == "byx8_f4" and unaligned:  # L13
        pads = api.lower["x"] + api.upper["x"]
        return math.prod(
            (extents | {"f": round_up(extents["f"], 4), "x": round_up(extents["x"] + pads, 8) - pads}).values()
        )
    spare = math.prod(extent for slot, extent in extents.items() if slot not in slots.values())
    return spare * Geometry(layout.name, {axis: extents[slot] for axis, slot in slots.items()}).span


def to_data(api: Described, split: int, start: Mapping[str, int]) -> HostRecord:
    name = "bs_f_bsv16__af8" if api.format == "bs_x_bsv16" else api.definition.data or "bfyx"  # L11
    layout = CATALOGUE[name]
    sizes, lower, upper, start = (_paired(api, layout, per) for per in (api.size, api.lower, api.upper, start))
    dense = converted_pitches(layout, sizes, lower, upper)
    sizes, offset = view_of(sizes, dense, start, split)
    return assemble(name, sizes, dense, lower, upper, api.dtype, offset)


def to_weights(api: Described) -> HostRecord:
    layout = CATALOGUE[api.definition.weights or "oi"]
    return transform(built(layout, _paired(api, layout, api.size), api.dtype), layout.name)


def _paired(api: Described, layout: Layout, per_slot: Mapping[str, int]) -> dict[str, int]:
    """L12, L24: slots meet host axes by position from the innermost, whatever their names."""
    slots = dict(zip(reversed(layout.host_axes), reversed(order(api.definition)), strict=False))
    return {axis: per_slot[slots[axis]] for axis in layout.axes}


def reinterpretable(a: Described, b: Described) -> bool:
    """L15, L16: the verdict rests on API pitches, which know nothing of blocks."""
    if a.format != b.format and {a.format, b.format} & _NEVER_REINTERPRETED:
        return False
    return _compared(a) == _compared(b)


def _compared(api: Described) -> tuple[object, ...]:
    moving = {slot: pitches(api).get(slot, 1) for slot, size in api.size.items() if size > 1}
    return api.dtype, api.size, linear_size(api), api.offset(upstream=True), moving


def merged_sizes(sizes: Mapping[str, int]) -> dict[str, int]:
    """L17: the target forgets the positions of a locally connected filter."""
    return {axis: 1 if axis in ("ly", "lx") else size for axis, size in sizes.items()}
