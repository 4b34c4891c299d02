"""The tables and examples of the specification that come from the layouts. Their errata are in pitches.py."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from tables import named, numbers, table

from pitchspec.harness.report.picture import coordinates, terminal
from pitchspec.reference import Layout, Tensor, convert, equivalent_names
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.names import find_layout
from pitchspec.reference.ops import winograd


def _code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words) or "–"


def _notes(layout: Layout) -> str:
    notes = [f"{axis}→{multiple}" for axis, multiple in layout.align.items()]
    notes += ["rounds before padding"] if layout.rounds_before_padding else []
    notes += [f"odd last column `{layout.odd_column}`"] if layout.odd_column else []
    notes += [f"Winograd, {layout.winograd} outputs a tile"] if layout.winograd else []
    if layout.image:
        row_digits, channels = layout.image
        notes.append(f"image with row `{' '.join(map(str, layout.digits[:row_digits]))}`, channels {channels}")
    return "; ".join(notes) or "–"


def _padding(layout: Layout) -> str:
    axes = "all" if layout.padded_axes == layout.axes else " ".join(layout.padded_axes) or "none"
    return axes + (", upper only" if layout.upper_only else "")


def catalogue(kind: str) -> str:
    head = ["layout", "address", "also", "host axes", *(["padding"] if kind == "data" else [])]
    rows = (
        [_code(name), _code(layout.address), _notes(layout), " ".join(layout.host_axes), _padding(layout)][: len(head)]
        for name, layout in CATALOGUE.items()
        if layout.kind == kind
    )
    return table(head, rows)


def picture(tensor: Tensor) -> str:
    return f"{named(tensor)}, with each row's offset on its left:\n\n```text\n{terminal(tensor).plain}\n```"


def _address_row(family: str, tensor: Tensor, axis: str, **at: int) -> Sequence[object]:
    line = [tensor.offset(**at, **{axis: index}) for index in range(min(tensor.sizes[axis], 6))]
    return family, named(tensor), tensor.span, f"{coordinates(at)}, {axis} from 0", numbers(line)


def family_examples() -> str:
    rows = [
        _address_row("plain", Tensor("yxfb", (2, 3, 1, 2)), "f", b=1),
        _address_row("aligned", Tensor("byxf_af32", (1, 3, 1, 3)), "x", f=2),
        _address_row("blocked", Tensor("b_fs_yx_fsv4", (1, 6, 1, 2)), "f", x=1),
        _address_row("blocked twice", Tensor("os_is_yx_isa8_osv8_isv4", (2, 6, 1, 1)), "i", o=1),
        _address_row("fused axes", Tensor("i_yxs_os_yxsv2_osv16", (1, 1, 2, 3)), "x", y=1),
        _address_row("swizzled", Tensor("is_o32_yx_isv32_swizzled_by_4", (6, 2, 1, 1)), "o", i=1),
        _address_row("rotated", Tensor("os_iyx_osv16_rotate_180", (1, 1, 2, 3)), "x", y=0),
        _address_row("odd column", Tensor("iy_xs_os_xsv2_osv8__ao32", (10, 1, 1, 3)), "x", o=9),
        _address_row("locally connected", Tensor("bf_lyx_yx", (1, 2, 1, 3, 1, 2)), "lx", i=1),
        _address_row("image", Tensor("image_2d_weights_c4_fyx_b", (2, 1, 2, 3)), "x", o=1, y=1),
    ]
    return table(("family", "tensor", "span", "elements", "addresses"), rows)


def image_example() -> str:
    tensors = [
        winograd.weights_tensor(name, 32, 2) if layout.winograd else Tensor(name, (32, 2, 3, 3))
        for name, layout in CATALOGUE.items()
        if layout.image
    ]
    rows = ((_code(tensor.layout), *(tensor.image or ())) for tensor in tensors)
    return table(("32 filters of 2×3×3 in", "width", "height", "channels"), rows)


def winograd_example() -> str:
    taps, row = np.tile([2, 4, 8], (1, 1, 3, 1)), np.array([[[[1, 2, 4, 8, 16]]]])
    filtered, entered = winograd.transform_weights(taps, "winograd_2x3_s1_weights"), winograd.transform_input(row)
    products = entered * np.resize(filtered[0, 0, 0], entered.shape)
    rows = [
        ("a filter row", numbers(taps[0, 0, 0]), numbers(filtered[0, 0, 0])),
        ("an input row", numbers(row), numbers(entered)),
        ("their products, tile by tile, going out", numbers(products), numbers(winograd.transform_output(products))),
    ]
    return table(("2x3 transform of", "before", "after"), rows)


def name_examples() -> str:
    names = ["b_fs_yx_fsv16", "fs_b_yx_fsv32", "bfzyx", "gs_oiyx_gsv16", "nCw8c", "gOIhw8i8o", "ABcd8b16a2b", "nChw4c"]
    rows = ((_code(name), _code(find_layout(name).address), _code(*equivalent_names(name))) for name in names)
    return table(("name", "address", "other names"), rows)


def conversion_example() -> str:
    values = [0.5, 1.5, -2.7, 300, -np.inf, np.nan]
    rows = ((_code(mode), *convert(values, "i8", mode)) for mode in ("nearest_even", "toward_zero"))
    return table(("to i8", *map(numbers, values)), rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "data-layouts": partial(catalogue, "data"),
    "weights-layouts": partial(catalogue, "weights"),
    "regions-example": partial(picture, Tensor("b_fs_yx_fsv4", (1, 6, 2, 3), {"x": 1}, {"y": 1})),
    "family-examples": family_examples,
    "image-example": image_example,
    "winograd-example": winograd_example,
    "name-examples": name_examples,
    "conversion-example": conversion_example,
}
