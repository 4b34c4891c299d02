"""Gather along one axis, and reversal along several. Both move bits and compute nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError

_AXES = ("b", "f", "y", "x")


def index_select(x: ArrayLike, indices: ArrayLike, axis: str = "f") -> Array:
    """Pick slices of (b, f, y, x) along `axis`. The indices are a list, or an array of shape (1, 1, 1, n)."""
    x, indices = np.asarray(x), np.asarray(indices)
    if not isinstance(axis, str):
        raise SpecError("select.axes", f"a gather takes one axis, not {axis!r}")
    (place,) = _places(x, [axis])
    if indices.dtype.kind not in "iu" or not indices.size or indices.shape[-1:] != (indices.size,):
        raise SpecError("select.indices", f"indices must be one row of integers, not {indices.dtype}{indices.shape}")
    if indices.min() < 0 or indices.max() >= x.shape[place]:
        found = f"{indices.min()} to {indices.max()}"
        raise SpecError("select.indices", f"indices run from {found}, but {axis} has size {x.shape[place]}")
    return np.take(x, indices.ravel(), place)


def reverse(x: ArrayLike, axes: Sequence[str]) -> Array:
    """Flip (b, f, y, x) along each of `axes`."""
    x = np.asarray(x)
    return np.flip(x, _places(x, axes)).copy()


def _places(x: Array, axes: Sequence[str]) -> tuple[int, ...]:
    if x.ndim != len(_AXES):
        raise SpecError("select.axes", f"the input has shape {x.shape}, not (b, f, y, x)")
    if not axes or len(set(axes)) < len(axes) or not set(axes) <= set(_AXES):
        raise SpecError("select.axes", f"{list(axes)} must name some of b, f, y, x, each once")
    return tuple(_AXES.index(axis) for axis in axes)
