"""Ops that scale each element by a statistic of its row, group or neighbours."""

import math
from typing import Any

import numpy as np

from ...elements import Array
from .checks import along, axis_of, check_stretches, require
from .data_types import FLOATS, DataType
from .operators import standard

_FLOAT32 = np.dtype(np.float32)


@standard("Softmax", "T -> T", T=FLOATS)
def softmax(x: Array, *, axis: int = -1) -> Any:
    """exp(x), divided by its sum along an axis"""
    powers = np.exp(_below_greatest(x, axis))
    return powers / np.sum(powers, axis=axis, keepdims=True)


@standard("LogSoftmax", "T -> T", T=FLOATS)
def log_softmax(x: Array, *, axis: int = -1) -> Any:
    """The logarithm of Softmax"""
    shifted = _below_greatest(x, axis)
    if not x.size:
        return x
    # The greatest element's 1 is taken out of the sum, where it would swamp the rest.
    greatest = along(np.arange(x.shape[axis]), axis % x.ndim, x.ndim) == np.argmax(x, axis=axis, keepdims=True)
    return shifted - np.log1p(np.sum(np.exp(shifted) - greatest, axis=axis, keepdims=True))


def _below_greatest(x: Array, axis: int) -> Any:
    return x - np.max(x, axis=axis, keepdims=True) if x.shape[axis_of(axis, x.ndim)] else x


@standard("LayerNormalization", "T T T -> T stash_type stash_type", T=FLOATS, stash_type=FLOATS)
def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: DataType = _FLOAT32,
) -> tuple[Any, Any, Any]:
    """x at mean 0 and variance 1 over the axes from `axis` on, scaled and shifted; the mean; 1 / the deviation"""
    check_stretches("scale", scale, x.shape)
    unit, mean, inverse_deviation = standardised(x, axis, epsilon)
    if bias is None:
        return unit * scale, mean, inverse_deviation
    check_stretches("bias", bias, x.shape)
    return unit * scale + bias, mean, inverse_deviation


@standard("RMSNormalization", "T V -> V", T=FLOATS, V=FLOATS, stash_type=FLOATS)
def rms_normalization(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: DataType = _FLOAT32
) -> Any:
    """x, divided by its root mean square over the axes from `axis` on, and scaled"""
    check_stretches("scale", scale, x.shape)
    return x / np.sqrt(_mean_from(x * x, axis) + epsilon) * scale


@standard("GroupNormalization", "T T T -> T", T=FLOATS, stash_type=FLOATS)
def group_normalization(
    x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = 1e-5, stash_type: DataType = _FLOAT32
) -> Any:
    """x at mean 0 and variance 1 in each group of channels, then scaled and shifted by channel"""
    channels = x.shape[axis_of(1, x.ndim)]
    divides = num_groups >= 1 and channels % num_groups == 0
    require(divides, "norm.group", f"{channels} channels do not make {num_groups} groups")
    each = scale.shape == bias.shape == (channels,)
    require(each, "norm.group", f"scale is {scale.shape} and bias {bias.shape}, but there are {channels} channels")
    groups = x.reshape(x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    return standardised(groups, 2, epsilon)[0].reshape(x.shape) * along(scale, 1, x.ndim) + along(bias, 1, x.ndim)


def standardised(x: Array, axis: int, epsilon: float) -> tuple[Any, Any, Any]:
    mean = _mean_from(x, axis)
    centred = x - mean
    inverse_deviation = 1 / np.sqrt(_mean_from(centred * centred, axis) + epsilon)
    return centred * inverse_deviation, mean, inverse_deviation


def _mean_from(x: Array, axis: int) -> Any:
    first = axis_of(axis, x.ndim)
    require(all(x.shape[first:]), "reduce.empty", "the mean of no elements is undefined")
    return np.mean(x, axis=tuple(range(first, x.ndim)), keepdims=True)


@standard("LRN", "T -> T", T=FLOATS)
def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Any:
    """x, divided by a power of the sum of squares in the neighbouring channels"""
    require(size >= 1, "norm.lrn", f"size is {size}, but must be at least 1")
    channels = x.shape[axis_of(1, x.ndim)]
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    squares = np.pad(x * x, [(0, 0), (before, after), *[(0, 0)] * (x.ndim - 2)])
    neighbours = np.arange(channels)[:, None] + np.arange(before + 1 + after)
    return x / (bias + alpha / size * np.sum(np.take(squares, neighbours, axis=1), axis=2)) ** beta
