"""Convolutions, their unfolding into columns, and resizing."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....elements import Array


def _columns(x: Any, case: Mapping[str, Any], axes: str) -> Any:
    """Unfolds (b, channels, axes...) into (b, channels, places..., taps)."""
    padded = np.pad(x, [(0, 0), (0, 0), *((case[f"pad_{axis}"],) * 2 for axis in axes)])
    starts = itertools.product(*(range(case[f"kernel_{axis}"]) for axis in axes))

    def along(axis: str, tap: int, size: int) -> slice:
        step = case[f"dilation_{axis}"]
        return slice(tap * step, size - (case[f"kernel_{axis}"] - 1 - tap) * step, case[f"stride_{axis}"])

    return np.stack([padded[:, :, *map(along, axes, taps, padded.shape[2:])] for taps in starts], axis=-1)


def conv_2d(weights: Array, x: Array, /, **case: Any) -> Any:
    """A convolution, with the same padding on both sides."""
    columns = np.moveaxis(_columns(x, case, "yx"), 1, -2)
    return np.moveaxis(columns.reshape(*columns.shape[:3], -1) @ weights.reshape(case["filters"], -1).T, -1, 1)


def conv_2d_dw(weights: Array, x: Array, /, **case: Any) -> Any:
    """A convolution of each channel alone, with the same padding on both sides."""
    return np.sum(_columns(x, case, "yx") * weights.reshape(1, case["f"], 1, 1, -1), axis=-1)


def upscale(x: Array, times_y: int, times_x: int, times_f: int, times_b: int) -> Any:
    """Repeats each element by small whole factors. At others, the rounding of a float picks the element."""
    for axis, times in enumerate((times_b, times_f, times_y, times_x)):
        x = np.repeat(x, times, axis=axis)
    return x


def im2col(x: Array, case: Mapping[str, Any], axes: str) -> Any:
    columns = _columns(x.reshape(case["b"], case["f"], *(case[axis] for axis in axes)), case, axes)
    by_place = np.moveaxis(columns, 1, -2)
    leading = (-1, *by_place.shape[2:-2]) if len(axes) == 3 else by_place.shape[:-2]
    return by_place.reshape(*leading, by_place.shape[-2] * by_place.shape[-1])
