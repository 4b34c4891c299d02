"""Convolution, as cross-correlation in float64."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError
from ..layouts.geometry import check_length

_TILE_ELEMENTS = 2**19
"""Windows are unfolded this many elements (4 MiB) at a time, or one output row's worth if that is more."""


def window_extent(taps: int, dilation: int) -> int:
    return (taps - 1) * dilation + 1


def cldnn_output_extent(size: int, taps: int, input_offset: int = 0, stride: int = 1, dilation: int = 1) -> int:
    """clDNN's output extent on one axis. The offset counts on both sides, and the result is never below 1 (K10)."""
    _check_steps([stride], [dilation])
    if 2 * input_offset > size:
        raise SpecError("conv.offset", f"an input offset of {input_offset} is more than half the size, {size}")
    return max(0, size - 2 * input_offset - window_extent(taps, dilation)) // stride + 1


def convolution(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: Sequence[Sequence[int]] = ((0, 0), (0, 0)),
    groups: int = 1,
    *,
    output_size: Sequence[int] | None = None,
) -> Array:
    """Convolve (b, groups·i, y, x) with (groups·o, i, y, x); 1-D arrays lack y, and take the last of each pair.

    Dilation 1 is dense, and negative padding crops. `bias` has one value for each output feature, or the
    output's shape. With `output_size`, the padding after each axis is whatever gives that size.
    """
    x, w = np.asarray(x), np.asarray(w)
    if x.ndim == w.ndim == 3:
        return convolution(
            x[:, :, None],
            w[:, :, None],
            np.expand_dims(bias, 2) if bias is not None and np.ndim(bias) == 3 else bias,
            (1, stride[-1]),
            (1, dilation[-1]),
            ((0, 0), padding[-1]),
            groups,
            output_size=None if output_size is None else (1, output_size[-1]),
        )[:, :, 0]
    shape = _output_shape(x.shape, w.shape, stride, dilation, padding, groups, output_size)
    out = np.empty(shape)
    filters = w.astype(np.float64, copy=False).reshape(groups, len(w) // groups, -1)
    rows = max(1, _TILE_ELEMENTS // (groups * filters.shape[2] * shape[3]))
    images = max(1, rows // shape[2])
    with np.errstate(invalid="ignore", over="ignore"):
        for b in range(0, shape[0], images):
            for y in range(0, shape[2], rows):
                tile = out[b : b + images, :, y : y + rows]
                corner = (y * stride[0] - padding[0][0], -padding[1][0])
                windows = _windows(x[b : b + images], corner, tile.shape[2:], w.shape[2:], stride, dilation)
                columns = windows.reshape(len(tile), groups, filters.shape[2], -1)
                np.matmul(filters, columns, out=tile.reshape(len(tile), *filters.shape[:2], -1))
        if bias is not None:
            out += _broadcast_bias(np.asarray(bias), shape)
    return out


def _windows(
    x: Array,
    corner: Sequence[int],
    outputs: Sequence[int],
    taps: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> Array:
    """A view (b, f, tap y, tap x, y, x) of what each output reads, with zeros outside the input."""
    reach = [(outputs[n] - 1) * stride[n] + window_extent(taps[n], dilation[n]) for n in (0, 1)]
    top, left = (max(0, -start) for start in corner)
    inside = x[:, :, *(slice(max(0, start), max(0, start + n)) for start, n in zip(corner, reach, strict=True))]
    if list(inside.shape[2:]) == reach and x.dtype == np.float64:
        patch = inside
    else:
        patch = np.zeros((*x.shape[:2], *reach))
        patch[:, :, top : top + inside.shape[2], left : left + inside.shape[3]] = inside
    image, feature, row, column = patch.strides
    steps = (image, feature, row * dilation[0], column * dilation[1], row * stride[0], column * stride[1])
    return as_strided(patch, (*patch.shape[:2], *taps, *outputs), steps, writeable=False)


def _check_steps(stride: Sequence[int], dilation: Sequence[int]) -> None:
    if min(*stride, *dilation) < 1:
        raise SpecError("conv.steps", f"stride {tuple(stride)} and dilation {tuple(dilation)} must be at least 1")


def _output_shape(
    x: tuple[int, ...],
    w: tuple[int, ...],
    stride: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[Sequence[int]],
    groups: int,
    imposed: Sequence[int] | None,
) -> tuple[int, ...]:
    if len(x) != 4 or len(w) != 4 or 0 in x + w:
        raise SpecError("conv.shape", f"input {x} and weights {w} must both have 3 axes or 4, none of them empty")
    if {len(pair) for pair in (stride, dilation, padding, *padding, imposed or stride)} != {2}:
        raise SpecError("conv.shape", "stride, dilation, padding and output size must be (y, x) pairs")
    _check_steps(stride, dilation)
    for what, features in (("input", x[1]), ("output", w[0])):
        if groups < 1 or features % groups:
            raise SpecError("conv.groups", f"{what} has {features} features, which {groups} groups cannot share")
    if x[1] != groups * w[1]:
        raise SpecError("conv.groups", f"input has {x[1]} features, but {groups} groups of filters read {w[1]} each")
    extents = imposed or [
        (x[2 + n] + sum(padding[n]) - window_extent(w[2 + n], dilation[n])) // stride[n] + 1 for n in (0, 1)
    ]
    if min(extents) < 1:
        raise SpecError("conv.extent", f"the output would be {tuple(extents)}: no window fits the padded input")
    check_length(x[0] * w[0] * extents[0] * extents[1])
    return x[0], w[0], *extents


def _broadcast_bias(bias: Array, output: tuple[int, ...]) -> Array:
    if bias.shape == output:
        return bias
    if bias.shape != (output[1],):
        raise SpecError("conv.bias", f"the bias has shape {bias.shape}, not ({output[1]},) or {output}")
    return bias[:, None, None]
