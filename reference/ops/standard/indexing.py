"""Ops that move elements to or from the places that a tensor of indices names."""

import math
from typing import Any, Literal

import numpy as np

from ...elements import Array
from .checks import along, axis_of, check_size, require
from .data_types import ANY, BOOL, NUMBERS, is_float
from .operators import standard

_COMBINE = {"add": np.add, "mean": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@standard("Gather", "T index -> T", T=ANY, moves=True)
def gather(data: Array, indices: Array, *, axis: int = 0) -> Any:
    """The slices along an axis that the indices name"""
    at = axis_of(axis, data.ndim)
    check_size(data.shape[:at] + indices.shape + data.shape[at + 1 :])
    return np.take(data, from_start(indices, data.shape[at]), axis=at)


@standard("GatherElements", "T index -> T", T=ANY, moves=True)
def gather_elements(data: Array, indices: Array, *, axis: int = 0) -> Any:
    """For each index, the element at the same place but for that coordinate along an axis"""
    at = axis_of(axis, data.ndim)
    others = [other for other in range(data.ndim) if other != at]
    fits = indices.ndim == data.ndim and all(indices.shape[other] <= data.shape[other] for other in others)
    require(fits, "index.gather_elements", f"indices of shape {indices.shape} do not fit data of shape {data.shape}")
    places = [along(np.arange(size), other, data.ndim) for other, size in enumerate(indices.shape)]
    places[at] = from_start(indices, data.shape[at])
    return data[tuple(places)]


@standard("GatherND", "T index -> T", T=ANY, moves=True)
def gather_nd(data: Array, indices: Array, *, batch_dims: int = 0) -> Any:
    """The slices that tuples of indices name"""
    fits = 0 <= batch_dims < min(data.ndim, indices.ndim) and data.shape[:batch_dims] == indices.shape[:batch_dims]
    fits = fits and 1 <= indices.shape[-1] <= data.ndim - batch_dims
    shapes = f"indices of shape {indices.shape} do not fit data of shape {data.shape}"
    require(fits, "index.gather_nd", f"with {batch_dims} batch axes, {shapes}")
    check_size(indices.shape[:-1] + data.shape[batch_dims + indices.shape[-1] :])
    batches = [along(np.arange(data.shape[axis]), axis, indices.ndim - 1) for axis in range(batch_dims)]
    named = [from_start(indices[..., n], data.shape[batch_dims + n]) for n in range(indices.shape[-1])]
    return data[(*batches, *named, ...)]


@standard("ScatterND", "T index T -> T", T=ANY, moves=True)
def scatter_nd(
    data: Array,
    indices: Array,
    updates: Array,
    *,
    reduction: Literal["none", "add", "mul", "max", "min", "mean"] = "none",
) -> Any:
    """The data, with updates put into or combined with the slices that tuples of indices name"""
    fits = data.ndim and indices.ndim and indices.shape[-1] <= data.ndim
    fits = fits and updates.shape == indices.shape[:-1] + data.shape[indices.shape[-1] :]
    shapes = f"indices of shape {indices.shape} and updates of shape {updates.shape}"
    require(fits, "index.scatter_nd", f"{shapes} do not fit data of shape {data.shape}")
    outer, width = data.shape[: indices.shape[-1]], math.prod(data.shape[indices.shape[-1] :])
    targets = np.zeros(math.prod(indices.shape[:-1]), np.int64)
    for n, size in enumerate(outer):
        targets = targets * size + from_start(indices[..., n], size).ravel()
    rows, news = data.reshape(math.prod(outer), width), updates.reshape(len(targets), width)
    if reduction != "none":
        return _reduced(rows, targets, news, reduction).reshape(data.shape)
    require(len(np.unique(targets)) == len(targets), "index.scatter_nd", "without a reduction, no index may repeat")
    return _replaced(rows, targets, news).reshape(data.shape)


def _replaced(rows: Array, targets: Array, news: Array) -> Any:
    sources = np.arange(len(rows))
    sources[targets] = len(rows) + np.arange(len(targets))
    return np.concatenate([rows, news])[sources]


def _reduced(rows: Array, targets: Array, news: Array, reduction: str) -> Any:
    dtype = rows.dtype
    fits = dtype in NUMBERS or (dtype in BOOL and reduction != "mean")
    require(fits, "standard.types", f"{dtype} has no reduction {reduction}")
    touched, counts = np.unique(targets, return_counts=True)
    order, firsts, results = np.argsort(targets, kind="stable"), np.cumsum(counts) - counts, rows[touched]
    # Python's integers hold a sum that only the division makes fit.
    wide = np.dtype(np.float64 if is_float(dtype) else object if reduction == "mean" else dtype)
    if wide != dtype:
        rows, results, news = rows.astype(wide), results.astype(wide), news.astype(wide)
    # In each round, every slice takes the next of its updates.
    for turn in range(counts.max(initial=0)):
        combined = _COMBINE[reduction](results, news[order[firsts + np.minimum(turn, counts - 1)]])
        results = np.where((turn < counts)[:, None], combined, results)
    if reduction == "mean":
        terms = counts[:, None] + 1
        if not is_float(dtype):
            return _replaced(rows, touched, results // terms.astype(object)).astype(dtype)
        results = results / terms
    return _replaced(rows, touched, results)


def from_start(indices: Array, size: int) -> Any:
    """A negative index counts from the end."""
    wrong = np.asarray(indices)[(indices < -size) | (indices >= size)]
    require(not wrong.size, "index.range", f"the indices {wrong[:4].tolist()} are outside an axis of {size}")
    return np.where(indices < 0, indices + size, indices)
