"""MaxPool and AveragePool."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ...elements import Array
from .checks import require
from .data_types import BYTES, FLOATS
from .operators import standard
from .windows import AutoPad, auto_padded, contents, inside, offsets, stated_windows


@standard("MaxPool", "T -> T int64", T=FLOATS + BYTES)
def max_pool(
    x: Array,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    storage_order: Literal[0, 1] = 0,
    strides: Sequence[int] | None = None,
) -> tuple[Any, Any]:
    """The greatest element of each window, and its index in the flattened input"""
    taps, counted, indices = _taps(x, kernel_shape, auto_pad, ceil_mode, dilations, pads, storage_order, strides)
    # Where the filler ties with the data, the first tap on the data wins.
    best = np.maximum(np.argmax(taps, axis=-1), np.argmax(counted, axis=-1))
    return np.max(taps, axis=-1), np.take_along_axis(indices, best[..., None], -1)[..., 0]


def tied_indices(x: Array, **attributes: Any) -> list[Array]:
    """List the indices that MaxPool may give, since ONNX does not say which of equal elements it names.

    The n-th array names each window's n-th greatest element that ties, or its first where there are fewer.
    """
    taps, counted, indices = _taps(x, **attributes)
    tied = counted & ((taps == np.max(taps, axis=-1, keepdims=True)) | np.isnan(taps))
    ranked, counts = np.take_along_axis(indices, np.argsort(~tied, axis=-1, kind="stable"), -1), tied.sum(axis=-1)
    return [np.where(n < counts, ranked[..., n], ranked[..., 0]) for n in range(1, counts.max(initial=0))]


def _taps(
    x: Array,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad,
    ceil_mode: bool,
    dilations: Sequence[int] | None,
    pads: Sequence[int] | None,
    storage_order: int,
    strides: Sequence[int] | None,
) -> tuple[Any, Any, Any]:
    """Along a last axis: what each tap of a window reads, whether it is on the data, and its index."""
    windows = auto_padded(stated_windows(x.shape, kernel_shape, strides, dilations, pads, auto_pad), auto_pad)
    positions, sizes = [window.positions(ceil_mode and auto_pad == "NOTSET") for window in windows], x.shape[2:]
    counted = _counted(positions, sizes)
    taps = contents(x, positions, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    channels = np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2] + (1,) * (len(sizes) + 1))
    return taps, counted, channels * math.prod(sizes) + offsets(positions, sizes, column_major=storage_order == 1)


@standard("AveragePool", "T -> T", T=FLOATS)
def average_pool(
    x: Array,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Any:
    """The mean of each window"""
    windows = auto_padded(stated_windows(x.shape, kernel_shape, strides, dilations, pads, auto_pad), auto_pad)
    positions = [window.positions(ceil_mode and auto_pad == "NOTSET") for window in windows]
    if count_include_pad:
        in_padded = [at + window.before for at, window in zip(positions, windows, strict=True)]
        counted = _counted(in_padded, [window.before + window.size + window.after for window in windows])
        settled = counted.all() or all(window.dilation == 1 for window in windows)
        require(settled, "window.average_pool", "ONNX's releases disagree on counting a dilated window's overhang")
    else:
        counted = _counted(positions, x.shape[2:])
    return np.sum(contents(x, positions, 0), axis=-1) / np.sum(counted, axis=-1)


def _counted(positions: Sequence[Array], sizes: Sequence[int]) -> Any:
    counted = inside(positions, sizes)
    require(counted.any(axis=-1).all(), "window.empty", "a window holds nothing but padding")
    return counted
