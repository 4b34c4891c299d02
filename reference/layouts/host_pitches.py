"""The pitches that the host hands to a kernel. For a blocked layout they are bookkeeping, not addresses."""

from collections.abc import Mapping

from .addressing import Addressing
from .layout import Layout, round_up


def host_extents(layout: Layout, sizes: Mapping[str, int], addressing: Addressing) -> dict[str, int]:
    """Each axis's size with its padding and the host's rounding, outermost first."""
    unrounded = ("o",) if layout.winograd else ("x",) if layout.odd_column else ()
    return {
        axis: sizes[axis] if axis in unrounded else addressing.extents.get(axis, sizes[axis])
        for axis in layout.host_axes
    }


def dense_pitches(extents: Mapping[str, int]) -> dict[str, int]:
    """Pitches, innermost first, for extents that are listed outermost first."""
    pitches, pitch = {}, 1
    for axis in reversed(list(extents)):
        pitches[axis] = pitch
        pitch *= extents[axis]
    return pitches


def host_pitches(layout: Layout, extents: Mapping[str, int]) -> dict[str, int]:
    """Dense pitches, but for the layouts that replace some."""
    pitches = dense_pitches(extents)
    y, x = extents.get("y", 1), extents.get("x", 1)
    match layout.name.removeprefix("g"):
        case "bf8_xy16":
            pitches.update(f=round_up(y * x, 16), b=round_up(y * x, 16) * extents["f"])
        case "i_yxs_os_yxsv2_osv16":
            pitches.update(i=round_up(y * x, 2) * extents["o"])
        case "iy_xs_os_xsv2_osv16__ao32" | "iy_xs_os_xsv2_osv8__ao32":
            pitches.update(y=round_up(x, 2) * extents["o"], i=y * round_up(x, 2) * extents["o"])
        case "os_is_yx_isa8_osv8_isv4" | "os_is_yx_isa8_osv8_isv4_swizzled_by_4":
            pitches.update(x=256, y=256 * x)
        case "bf_lyx_yx":
            pitches.update(dense_pitches({axis: extents[axis] for axis in layout.axes}))
    if layout.name.startswith(("gi_yxs_", "giy_xs_")):
        pitches.update(g=pitches["i"] * extents["i"])
    return pitches
