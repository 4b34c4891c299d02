"""Conv and ConvTranspose, which differ in where each tap reads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...elements import Array
from .checks import along, check_size, require
from .data_types import FLOATS
from .operators import standard
from .windows import AutoPad, Window, auto_padded, contents, per_axis, stated_windows


@standard("Conv", "T T T -> T", T=FLOATS)
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Any:
    """The convolution of x, (N, C, ...), with the filters w, (M, C / group, ...)"""
    windows = stated_windows(x.shape, _taps(x, w, kernel_shape), strides, dilations, pads, auto_pad)
    fits = group >= 1 and w.shape[0] % group == 0 and x.shape[1] == group * w.shape[1]
    require(fits, "window.conv", f"x {x.shape} and w {w.shape} do not make {group} groups")
    filters = w.reshape(group, w.shape[0] // group, math.prod(w.shape[1:]))
    return _filtered(x, [window.positions() for window in auto_padded(windows, auto_pad)], filters, bias)


@standard("ConvTranspose", "T T T -> T", T=FLOATS)
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Any:
    """The transposed convolution of x, (N, C, ...), with the filters w, (C, M / group, ...)"""
    windows = stated_windows(x.shape, _taps(x, w, kernel_shape), strides, dilations, pads, auto_pad)
    fits = group >= 1 and w.shape[0] % group == 0 and x.shape[1] == w.shape[0]
    require(fits, "window.conv_transpose", f"x {x.shape} and w {w.shape} do not make {group} groups")
    extras = per_axis("output_padding", output_padding, len(windows), 0)
    if output_shape is None and auto_pad.startswith("SAME"):
        output_shape = [window.size * window.stride for window in windows]
    wanted = [None] * len(windows) if output_shape is None else per_axis("output_shape", output_shape, len(windows), 1)
    positions = [_sources(*each, auto_pad) for each in zip(windows, extras, wanted, strict=True)]
    channels, taps = w.shape[0] // group, math.prod(w.shape[2:])
    filters = np.swapaxes(w.reshape(group, channels, w.shape[1], taps), 1, 2)
    return _filtered(x, positions, filters.reshape(group, w.shape[1], channels * taps), bias)


def _sources(window: Window, extra: int, count: int | None, auto_pad: AutoPad) -> Array:
    """For each output and tap, the input that it gets through that tap, or −1."""
    small = extra < max(window.stride, window.dilation)
    require(small, "window.conv_transpose", f"an output_padding of {extra} is below neither stride nor dilation")
    whole = (window.size - 1) * window.stride + window.reach + extra
    if count is None:
        count = whole - window.before - window.after
    else:
        window = window.padded_by(max(0, whole - count), auto_pad)
    require(count >= 1, "window.count", f"the pads leave nothing of {whole} outputs")
    check_size((count, window.taps))
    scaled = np.arange(count)[:, None] + window.before - np.arange(window.taps) * window.dilation
    return np.where(scaled % window.stride == 0, scaled // window.stride, -1)


def _taps(x: Array, w: Array, kernel_shape: Sequence[int] | None) -> Sequence[int]:
    require(x.ndim == w.ndim, "window.attributes", f"x {x.shape} and w {w.shape} differ in rank")
    agrees = kernel_shape is None or tuple(kernel_shape) == w.shape[2:]
    require(agrees, "window.attributes", f"kernel_shape is {kernel_shape}, but w has shape {w.shape}")
    return w.shape[2:]


def _filtered(x: Array, positions: Sequence[Array], filters: Array, bias: Array | None) -> Any:
    """`filters` is (group, filter, channel and tap)."""
    (groups, each, terms), counts = filters.shape, [len(at) for at in positions]
    shape = (x.shape[0], groups * each, *counts)
    check_size(shape)
    columns = np.moveaxis(contents(x, positions, 0), -1, 2).reshape(x.shape[0], groups, terms, math.prod(counts))
    sums = np.matmul(filters, columns).reshape(shape)
    if bias is None:
        return sums
    require(bias.shape == shape[1:2], "window.conv", f"bias has shape {bias.shape}, but there are {shape[1]} filters")
    return sums + along(bias, 1, x.ndim)
