"""NumPy's other functions, written in terms of those that have rules. Each has NumPy's own signature."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .account import Untraceable


def _count(x: Any, axis: Any) -> int:
    return int(x.size if axis is None else math.prod(x.shape[n] for n in normalize_axis_tuple(axis, x.ndim)))


def _var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False, **more: Any) -> Any:
    centre, ddof = more.pop("mean", None), more.pop("correction", ddof)
    centred = a - (np.mean(a, axis, keepdims=True, **more) if centre is None else centre)
    mean = np.mean(centred * centred, axis, dtype, keepdims=keepdims, **more)
    terms = np.sum(np.broadcast_to(more["where"], a.shape), axis, keepdims=keepdims) if more else _count(a, axis)
    return mean * np.divide(terms, np.maximum(terms - ddof, 0)) if ddof else mean


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    if np.shape(weights) != np.shape(a):
        weights = np.moveaxis(np.reshape(weights, (-1,) + (1,) * (np.ndim(a) - 1)), 0, axis)
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    if ord in (0, 1):
        return np.sum(abs(x) if ord else 1.0 * (x != 0), axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord in (None, "fro"):
        return _vector_norm(x, axis=axis, keepdims=keepdims)
    if (x.ndim if axis is None else np.size(axis)) != 1:
        raise Untraceable(f"numpy.linalg.norm of a matrix, with ord={ord}")
    return _vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = np.copy(a) if low is None else np.maximum(a, low)
    return raised if high is None else np.minimum(raised, high)


def _round(a: Any, decimals: int = 0) -> Any:
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a).astype(a.dtype)


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    edge = np.take(a, [0], axis).shape
    parts = [
        part if np.ndim(part) else np.broadcast_to(part, edge) for part in (prepend, a, append) if part is not None
    ]
    a = np.moveaxis(np.concatenate(parts, axis), axis, 0)
    for _ in range(n):
        a = a[1:] != a[:-1] if a.dtype == bool else a[1:] - a[:-1]
    return np.moveaxis(a, 0, axis)


def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    rows = np.moveaxis(a, axes, range(len(axes)))
    rows = np.sort(rows.reshape(-1, *rows.shape[len(axes) :]), 0)
    middle = rows[len(rows) // 2] if len(rows) % 2 else (rows[len(rows) // 2 - 1] + rows[len(rows) // 2]) / 2
    middle = np.where(np.isnan(rows[-1]), np.nan, middle)
    return np.expand_dims(middle, axes) if keepdims else middle


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    """A weight for every point, so that no index has to be decided."""
    rows = np.expand_dims(np.clip(x, xp[0], xp[-1]), -1)
    if len(xp) == 1:
        return np.sum(np.ones_like(rows) * fp, -1)
    ramps = np.clip((rows - xp[:-1]) / np.diff(xp), 0, 1)
    ends = np.ones(rows.shape)
    weights = np.concatenate([ends, ramps], -1) - np.concatenate([ramps, 0 * ends], -1)
    return np.sum(np.where(weights == 0, 0, weights * fp), -1)


def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    top = np.finfo(x.dtype).max
    x = np.where(x == np.inf, top if posinf is None else posinf, np.where(np.isnan(x), nan, x))
    return np.where(x == -np.inf, -top if neginf is None else neginf, x)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        default = np.where(condition, choice, default)
    return default


def _apply_along_axis(func1d: Any, axis: int, arr: Any, *arguments: Any, **options: Any) -> Any:
    rows, axis = np.moveaxis(arr, axis, -1), axis % arr.ndim
    results = np.stack([func1d(row, *arguments, **options) for row in rows.reshape(-1, rows.shape[-1])])
    results = results.reshape(*rows.shape[:-1], *results.shape[1:])
    return np.moveaxis(results, range(arr.ndim - 1, results.ndim), range(axis, axis + results.ndim - arr.ndim + 1))


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    index: list[Any] = [*np.indices(arr.shape, sparse=True)]
    index[axis] = indices
    arr[tuple(index)] = values


def _copyto(dst: Any, src: Any, casting: str = "", where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    totals = np.zeros_like(x if weights is None else weights, shape=max(minlength, int(x.max()) + 1))
    np.add.at(totals, x, 1 if weights is None else weights)
    return totals


def _logaddexp(a: Any, b: Any) -> Any:
    """A kernel may take the logarithm of the sum, whose error is not relative to a result near 0."""
    top = np.maximum(a, b)
    return top + np.log(1 + np.exp(np.where(np.isinf(top), 0, -abs(a - b))))


def _without_nan(function: Any, neutral: float) -> Callable[..., Any]:
    return lambda a, *arguments, **options: function(np.where(np.isnan(a), neutral, a), *arguments, **options)


def _nan_extreme(function: Any, neutral: float, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    found = _without_nan(function, neutral)(a, axis, keepdims=keepdims)
    return np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)


def _nonzero_count(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return np.sum(np.astype(a, bool) & where, axis, keepdims=keepdims)


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


SPELLINGS: dict[str, Callable[..., Any]] = {
    "var": _var,
    "std": lambda *arguments, **options: np.sqrt(_var(*arguments, **options)),
    "average": _average,
    "norm": _norm,
    "vector_norm": _vector_norm,
    "median": _median,
    "ptp": lambda a, *arguments, **options: np.max(a, *arguments, **options) - np.min(a, *arguments, **options),
    "count_nonzero": _nonzero_count,
    "any": lambda a, *arguments, **options: _nonzero_count(a, *arguments, **options) > 0,
    "all": lambda a, *arguments, **options: _nonzero_count(a == 0, *arguments, **options) == 0,
    "nansum": _without_nan(np.sum, 0),
    "nanprod": _without_nan(np.prod, 1),
    "nancumsum": _without_nan(np.cumsum, 0),
    "nanmax": partial(_nan_extreme, np.max, -np.inf),
    "nanmin": partial(_nan_extreme, np.min, np.inf),
    "nanmean": lambda a, *arguments, **options: np.mean(a, *arguments, where=~np.isnan(a), **options),
    "cumulative_sum": lambda x, *, axis=None: np.cumsum(x, axis),
    "cumulative_prod": lambda x, *, axis=None: np.cumprod(x, axis),
    "trace": lambda a, *arguments, **options: np.sum(np.diagonal(a, *arguments, **options), -1),
    "diff": _diff,
    "interp": _interp,
    "polyval": lambda p, x: reduce(lambda total, coefficient: total * x + coefficient, p, np.zeros_like(x)),
    "bincount": _bincount,
    "clip": _clip,
    "round": _round,
    "around": _round,
    "fix": np.trunc,
    "nan_to_num": _nan_to_num,
    "isneginf": lambda x: x == -np.inf,
    "isposinf": lambda x: x == np.inf,
    "isclose": _isclose,
    "select": _select,
    "choose": lambda a, choices: _select([a == n for n in range(len(choices))], choices),
    "partition": lambda a, kth, axis=-1: np.take_along_axis(a, np.argpartition(a, kth, axis), axis),
    "apply_along_axis": _apply_along_axis,
    "put_along_axis": _put_along_axis,
    "copyto": _copyto,
    "real": lambda val: val,
    # Ufuncs, of which expit is SciPy's.
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "logaddexp": _logaddexp,
    "logaddexp2": lambda a, b: _logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - np.floor(a / b) * b,
    "fmod": lambda a, b: a - np.trunc(a / b) * b,
    "divmod": lambda a, b: (a // b, a % b),
    "modf": lambda x: (x - np.trunc(x), np.trunc(x)),
    "copysign": lambda a, b: np.where(np.signbit(b), -abs(a), abs(a)),
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "sinc": lambda x: np.where(x == 0, 1, np.sin(np.pi * x) / (np.pi * x)),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / np.pi)),
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) ^ (b != 0),
    "logical_not": lambda x: x == 0,
}


def reduction(function: Any, neutral: Any, join: Any) -> Callable[..., Any]:
    """`function` with the options `where` and `initial`. Its own rule knows only `axis` and `keepdims`."""

    def spelled(a: Any, axis: Any, keepdims: bool, where: Any = True, initial: Any = None) -> Any:
        if where is not True:
            a = np.where(where, a, initial if neutral is None else neutral)
        result = function(a, axis, keepdims=keepdims)
        return result if initial is None else join(result, initial)

    return spelled


def masked_mean(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    count = np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    return np.sum(a, axis, keepdims=keepdims, where=where) / count


def accumulate(ufunc: np.ufunc, a: Any, axis: int = 0) -> Any:
    rows = np.moveaxis(a, axis, 0)
    results = [rows[0]]
    for row in rows[1:]:
        results.append(ufunc(results[-1], row))
    return np.stack(results, axis)


def at(ufunc: np.ufunc, target: Any, index: Any, operand: Any) -> None:
    """In rounds, each of which meets no element twice."""
    places = np.arange(target.size).reshape(target.shape)[index]
    operands, places = np.ravel(np.broadcast_to(operand, np.shape(places))), np.ravel(places)
    left = np.arange(places.size)
    while left.size:
        unique, first = np.unique(places[left], return_index=True)
        met = np.unravel_index(unique, target.shape)
        target[met] = ufunc(target[met], operands[left[first]])
        left = np.delete(left, first)
