"""Ops that combine or rank the elements along axes."""

import math
from typing import Any

import numpy as np

from ...elements import Array
from .checks import Integers, axes_of, axis_of, integers, require
from .data_types import BOOL, NUMBERS, DataType, is_float, limits
from .operators import standard


def reduced_axes(rank: int, axes: Integers | None, noop_with_empty_axes: bool) -> tuple[int, ...]:
    if axes is None or not np.size(axes):
        return () if noop_with_empty_axes else tuple(range(rank))
    return tuple(axes_of(axes, rank))


@standard("ReduceSum", "T index -> T", T=NUMBERS)
def reduce_sum(
    data: Array, axes: Integers | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Any:
    """The sum along some axes"""
    return np.sum(data, axis=reduced_axes(data.ndim, axes, noop_with_empty_axes), keepdims=bool(keepdims))


@standard("ReduceMean", "T index -> T", T=NUMBERS)
def reduce_mean(
    data: Array, axes: Integers | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Any:
    """The mean along some axes"""
    over = reduced_axes(data.ndim, axes, noop_with_empty_axes)
    count = math.prod(data.shape[axis] for axis in over)
    require(count, "reduce.empty", "the mean of no elements is undefined")
    if data.dtype.kind == "f":
        return np.mean(data, axis=over, keepdims=bool(keepdims))
    # Python's integers, since the sum may not fit where the mean does.
    total = np.asarray(np.sum(data.astype(object), axis=over, keepdims=bool(keepdims)), object)
    return np.asarray(np.sign(total) * (abs(total) // count), data.dtype)


@standard("ReduceMax", "T index -> T", T=BOOL + NUMBERS, moves=True)
def reduce_max(
    data: Array, axes: Integers | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Any:
    """The greatest element along some axes"""
    start = {} if data.size else {"initial": _extremes(data.dtype)[0]}
    return np.max(data, axis=reduced_axes(data.ndim, axes, noop_with_empty_axes), keepdims=bool(keepdims), **start)


@standard("ReduceMin", "T index -> T", T=BOOL + NUMBERS, moves=True)
def reduce_min(
    data: Array, axes: Integers | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Any:
    """The least element along some axes"""
    start = {} if data.size else {"initial": _extremes(data.dtype)[1]}
    return np.min(data, axis=reduced_axes(data.ndim, axes, noop_with_empty_axes), keepdims=bool(keepdims), **start)


def _extremes(dtype: DataType) -> tuple[Any, Any]:
    if dtype in BOOL:
        return False, True
    return (-np.inf, np.inf) if is_float(dtype) else limits(dtype)


@standard("ReduceL2", "T index -> T", T=NUMBERS)
def reduce_l2(
    data: Array, axes: Integers | None = None, *, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Any:
    """The root of the sum of squares along some axes"""
    real = data if data.dtype.kind == "f" else data.astype(np.float64)
    return np.sqrt(reduce_sum(real * real, axes, keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes))


@standard("ArgMax", "T -> int64", T=NUMBERS)
def arg_max(data: Array, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False) -> Any:
    """The index of the greatest element along an axis"""
    length = data.shape[axis_of(axis, data.ndim)]
    require(length, "reduce.empty", "an empty axis has no greatest element")
    if select_last_index:
        return length - 1 - np.argmax(np.flip(data, axis), axis=axis, keepdims=bool(keepdims))
    return np.argmax(data, axis=axis, keepdims=bool(keepdims))


@standard("CumSum", "T index -> T", T=NUMBERS)
def cum_sum(x: Array, axis: Integers, *, exclusive: bool = False, reverse: bool = False) -> Any:
    """Running sums along an axis"""
    at = axis_of(integers("axis", axis, 1)[0], x.ndim)
    terms = np.flip(x, at) if reverse else x
    if exclusive:
        shifted = np.pad(terms, [(int(other == at), 0) for other in range(x.ndim)])
        terms = np.take(shifted, np.arange(x.shape[at]), axis=at)
    sums = np.cumsum(terms, axis=at)
    return np.flip(sums, at) if reverse else sums


@standard("TopK", "T index -> T int64", T=NUMBERS)
def top_k(x: Array, k: Integers, *, axis: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Any, Any]:
    """The k greatest or least elements along an axis, in order, and their indices"""
    length, (count,) = x.shape[axis_of(axis, x.ndim)], integers("k", k, 1)
    require(0 <= count <= length, "reduce.top_k", f"k is {count}, but the axis has {length} elements")
    if largest:
        # Mirrored twice, so that of equals the first still comes first. Negating would fail on integers.
        order = length - 1 - np.flip(np.argsort(np.flip(x, axis), axis=axis, kind="stable"), axis)
    else:
        order = np.argsort(x, axis=axis, kind="stable")
    indices = np.take(order, np.arange(count), axis=axis)
    return np.take_along_axis(x, indices, axis), indices
