"""Host tensors as upstream builds, transforms and flattens them: errata L2 to L11."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ..errors import SpecError
from ..layouts.addressing import Addressing
from ..layouts.catalogue import CATALOGUE
from ..layouts.geometry import Geometry
from ..layouts.host_pitches import dense_pitches, host_extents, host_pitches
from ..layouts.host_record import HostRecord, assemble
from ..layouts.layout import Layout, round_up
from ..layouts.names import equivalent_names, find_layout
from ..layouts.reshape import transformed_sizes

# L10: f and b were meant in the last. L3, L11: the other blocked layouts are missing.
_CONVERSION_ROUNDING = {"byxf_af32": {"f": 32}, "byx8_f4": {"f": 4, "x": 8}, "fs_bs_yx_bsv4_fsv32": {"x": 32, "y": 4}}
_PERMUTATION = {"x": "i", "y": "o", "i": "lx", "o": "ly", "lx": "x", "ly": "y"}
_FLAT_LAYOUTS = {"bfyx": "bf", "byxf": "bf", "fyxb": "fb", "yxfb": "fb"}


def catalogued(layout: Layout, label: str) -> Layout:
    """Upstream's own layout with these addresses."""
    for name in (layout.name, *equivalent_names(layout.name, weights=layout.kind == "weights")):
        if name in CATALOGUE:
            return CATALOGUE[name]
    raise SpecError(label, f"upstream has no layout like {layout.name}, and so no answer")


def host_of(tensor: Geometry) -> HostRecord:
    """Upstream builds a tensor from its sizes, but gets a padded one only by converting an API layout."""
    layout = catalogued(tensor.definition, "host.pitches")
    if any(tensor.lower.values()) or any(tensor.upper.values()):
        pitches = converted_pitches(layout, tensor.sizes, tensor.lower, tensor.upper)
        return assemble(layout.name, tensor.sizes, pitches, tensor.lower, tensor.upper, tensor.dtype)
    return built(layout, tensor.sizes, tensor.dtype)


def built(layout: Layout, sizes: Mapping[str, int], dtype: str) -> HostRecord:
    sizes = {axis: sizes[axis] for axis in layout.axes}
    extents = host_extents(layout, sizes, Addressing(layout, sizes, {}, {}))
    match layout.name:
        case "bf8_xy16":  # L2
            extents.update(y=round_up(sizes["y"], 8), f=1, b=round_up(sizes["f"] * sizes["b"], 16))
            pitches = dense_pitches(extents)
        case "b_fs_yx_fsv4":  # L3
            extents.update(f=sizes["f"])
            pitches = dense_pitches(extents)
        case "bf_lyx_yx":  # L6
            pitches = dense_pitches(extents)
            pitches.update(i=pitches["lx"], o=pitches["lx"] * sizes["ly"])
        case _:
            pitches = host_pitches(layout, extents)
    upper = {axis: extents[axis] - size for axis, size in sizes.items()}
    return assemble(layout.name, sizes, pitches, dict.fromkeys(sizes, 0), upper, dtype)


def converted_pitches(
    layout: Layout, sizes: Mapping[str, int], lower: Mapping[str, int], upper: Mapping[str, int]
) -> dict[str, int]:
    rounding = _CONVERSION_ROUNDING.get(layout.name, {})
    return dense_pitches({a: lower[a] + round_up(sizes[a], rounding.get(a, 1)) + upper[a] for a in layout.host_axes})


def transform(host: HostRecord, layout: str) -> HostRecord:
    source = catalogued(host.definition, "host.transform")
    target = catalogued(find_layout(layout, weights=source.kind == "weights"), "host.transform")
    sizes = transformed_sizes(source, host.sizes, target)
    match len(source.axes), len(target.axes):
        case 2, 4:  # L4
            sizes.update(y=0, x=0)
        case 4, 4 if target.image:  # The host tensor of a Winograd image is that of its untransformed filter.
            sizes = host.sizes
        case 5, 5:  # L7
            raise SpecError("host.transform", f"upstream fails an assertion on {source.name}, even to itself")
        case 6, 6:  # L5
            sizes = {new: sizes[old] for new, old in _PERMUTATION.items()}
    return built(target, sizes, host.dtype)


def flatten(host: HostRecord) -> HostRecord:
    layout = catalogued(host.definition, "host.flatten")
    if layout.name in ("bf", "fb"):
        return host
    if reason := _flatten_refusal(layout.name, host.sizes, host.pitches):
        raise SpecError("host.flatten", f"upstream refuses this {layout.name} tensor: {reason}")
    flat = CATALOGUE[_FLAT_LAYOUTS[layout.name]]
    dense = built(flat, {"b": host.sizes["b"], "f": math.prod(host.shape[1:])}, host.dtype)
    outer, model = ("b", "b") if flat.name == "bf" else ("f", layout.host_axes[-2])
    # L8: the offsets and the physical size stay those of the dense tensor.
    return replace(
        dense,
        pitches=dense.pitches | {outer: host.pitches[model]},
        lower=dense.lower | {outer: host.lower[model]},
        upper=dense.upper | {outer: host.upper[model]},
    )


def _flatten_refusal(layout: str, size: Mapping[str, int], pitch: Mapping[str, int]) -> str | None:
    """L9: these tests look at the pitches of axes of size 1 too."""
    if layout not in _FLAT_LAYOUTS:
        return "unsupported_layout"
    if layout in ("bfyx", "fyxb"):
        return None if pitch["f"] == size["y"] * size["x"] * pitch["x"] else "spatial_padding"
    one_feature = pitch["x"] == pitch["f"] and pitch["y"] == size["x"] * pitch["x"]
    one_pixel = size["x"] == size["y"] == 1 and pitch["x"] == pitch["y"] == size["f"] * pitch["f"]
    return None if one_feature or one_pixel else "interleaved"
