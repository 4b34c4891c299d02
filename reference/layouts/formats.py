"""The 30 formats of clDNN's API, and the layouts that they stand for."""

from typing import NamedTuple

from ..errors import SpecError, unknown
from .catalogue import CATALOGUE
from .layout import Layout
from .names import equivalent_names

SLOTS = ("b", "f", "ly", "lx", "y", "x")
"""The axes of an API size, in logical order."""


class Format(NamedTuple):
    name: str
    order: tuple[str, ...]
    """The order of the API's pitches, outermost first."""
    data: str | None
    weights: str | None

    @property
    def layout(self) -> Layout:
        """The data layout if there is one, or else the weights layout. Where both exist, their addresses agree."""
        return CATALOGUE[self.data or self.weights or self.name]

    def slots(self, layout: Layout) -> dict[str, str]:
        """The slot of the API size that holds each axis of `layout`. Two-axis formats keep their features in x."""
        features = "f" if "f" in self.order else "x"
        return {axis: {"o": "b", "f": features, "i": features}.get(axis, axis) for axis in layout.axes}


def _both(name: str, order: str, data: str | None, weights: str | None) -> Format:
    return Format(name, tuple(order.split()), data, weights)


def _data(name: str, order: str) -> Format:
    return _both(name, order, name, None)


def _weights(name: str, order: str) -> Format:
    return _both(name, order, None, name)


_FORMATS = (
    _both("bfyx", "b f y x", "bfyx", "oiyx"),
    _both("yxfb", "y x f b", "yxfb", "yxio"),
    _both("byxf", "b y x f", "byxf", "oyxi"),
    _both("fyxb", "f y x b", "fyxb", "iyxo"),
    _both("bs_xs_xsv8_bsv8", "b x", "bs_f_bsv8__af8", "os_i_osv8__ai8"),
    _both("bs_xs_xsv8_bsv16", "b x", "bs_f_bsv16__af8", "os_i_osv16__ai8"),
    _both("bs_x_bsv16", "b x", None, "os_i_osv16"),
    _data("bf8_xy16", "b f y x"),
    _data("winograd_2x3_s1_data", "b x y f"),
    _data("byxf_af32", "b y x f"),
    _data("byx8_f4", "b y x f"),
    _data("fs_bs_yx_bsv4_fsv32", "f b y x"),
    _data("b_fs_yx_fsv4", "b f y x"),
    _weights("os_iyx_osv16", "b f y x"),
    _weights("os_iyx_osv32", "b f y x"),
    _weights("os_iyx_osv64", "b f y x"),
    _weights("image_2d_weights_c4_fyx_b", "b f y x"),
    _weights("image_2d_weights_c1_b_fyx", "b f y x"),
    _weights("winograd_2x3_s1_weights", "b f y x"),
    _weights("winograd_2x3_s1_fused_weights", "x y f b"),
    _weights("winograd_6x3_s1_fused_weights", "x y f b"),
    _weights("image_2d_weights_winograd_6x3_s1_fbxyb", "x y f b"),
    _weights("image_2d_weights_winograd_6x3_s1_xfbyb", "x y f b"),
    _weights("os_is_yx_isa8_osv8_isv4", "b f y x"),
    _weights("os_is_yx_isa8_osv8_isv4_swizzled_by_4", "b f y x"),
    _weights("is_o_yx_isv32", "b y x f"),
    _weights("is_o32_yx_isv32_swizzled_by_4", "b y x f"),
    _weights("os_is_y_x8_osv8_isv4", "b y x f"),
    _weights("bf_lyx_yx", "b f x y ly lx"),
    _weights("os_is_yx_osv16_isv4", "b f x y"),
)

FORMATS = {entry.name: entry for entry in _FORMATS}

# A plain layout of two axes is one of four whose y and x are 1.
FORMAT_OF_LAYOUT = {"bf": "bfyx", "oi": "bfyx", "fb": "fyxb", "io": "fyxb"} | {
    layout: entry.name for entry in _FORMATS for layout in (entry.data, entry.weights) if layout
}


def find_format(name: str) -> Format:
    if name not in FORMATS:
        raise SpecError("api.format", unknown("API format", str(name), FORMATS))
    return FORMATS[name]


def format_of(layout: Layout) -> Format | None:
    """The format with the layout's addresses, if there is one."""
    names = (layout.name, *equivalent_names(layout.name, weights=layout.kind == "weights"))
    return next((FORMATS[FORMAT_OF_LAYOUT[name]] for name in names if name in FORMAT_OF_LAYOUT), None)
