"""Resize, one axis after another."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

from ...elements import Array
from .checks import Integers, along, axes_of, check_size, integers, require
from .data_types import ANY, FLOATS, NUMBERS, narrow
from .operators import standard

Transformation = Literal[
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"
]
NearestMode = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Policy = Literal["stretch", "not_larger", "not_smaller"]


class Stretch(NamedTuple):
    """One axis, from `size` elements to `length`."""

    size: int
    length: int
    scale: Fraction
    start: float = 0
    end: float = 1

    def positions(self, transformation: Transformation) -> Any:
        """Where each output lies in the input. Dividing last keeps a position exact where it is a whole or a half."""
        outputs, last = np.arange(self.length, dtype=np.float64), self.size - 1
        over, under = float(self.scale.denominator), float(self.scale.numerator)
        if transformation == "tf_crop_and_resize":
            if self.length == 1:
                return outputs + (self.start + self.end) * last / 2
            return (self.start * (self.length - 1 - outputs) + self.end * outputs) * last / (self.length - 1)
        if self.length == 1 and transformation in ("align_corners", "pytorch_half_pixel"):
            return outputs
        if transformation == "align_corners":
            return outputs * last / (self.length - 1)
        if transformation == "asymmetric":
            return outputs * over / under
        if transformation == "half_pixel_symmetric":
            return (outputs - (self.length - 1) / 2) * over / under + last / 2
        return (outputs + 0.5) * over / under - 0.5


@standard("Resize", "T R S index -> T", T=ANY, R=FLOATS, S=FLOATS, moves=True, saturates=True)
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Integers | None = None,
    *,
    antialias: bool = False,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Policy = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: NearestMode = "round_prefer_floor",
) -> Any:
    """x, sampled on a finer or a coarser grid"""
    crops, dtype = coordinate_transformation_mode == "tf_crop_and_resize", x.dtype
    computes = crops or mode != "nearest"
    require(not computes or dtype in NUMBERS, "standard.types", f"{dtype} cannot be interpolated")
    resized = axes_of(axes, x.ndim)
    stretches = _stretches([x.shape[axis] for axis in resized], scales, sizes, keep_aspect_ratio_policy)
    if crops:
        stretches = _cropped(stretches, roi, by_sizes=sizes is not None and np.size(sizes) > 0)
    y = x.astype(np.float64) if mode != "nearest" and dtype != np.float64 else x
    beyond: Any = np.False_
    for axis, stretch in zip(resized, stretches, strict=True):
        check_size((*y.shape[:axis], stretch.length, *y.shape[axis + 1 :]))
        if stretch.scale == 1 and (stretch.start, stretch.end) == (0, 1):
            continue
        at = stretch.positions(coordinate_transformation_mode)
        if crops:
            beyond = beyond | along((at < 0) | (at > stretch.size - 1), axis, x.ndim)
            at = np.clip(at, 0, stretch.size - 1)
        if mode == "nearest":
            y = np.take(y, np.clip(_nearest(at, nearest_mode), 0, stretch.size - 1), axis=axis)
        else:
            narrowing = min(1.0, float(stretch.scale)) if antialias else 1.0
            y = _interpolated(y, axis, at, cubic_coeff_a if mode == "cubic" else None, narrowing, exclude_outside)
    if crops:
        return np.where(beyond, narrow(np.reshape(float(extrapolation_value), ()), y.dtype, saturate=True), y)
    return y


def _stretches(shape: Sequence[int], scales: Array | None, sizes: Integers | None, policy: Policy) -> list[Stretch]:
    require(all(shape), "resize.sizes", "an empty axis cannot be resized")
    by_scales, by_sizes = (given is not None and np.size(given) > 0 for given in (scales, sizes))
    require(by_scales != by_sizes, "resize.sizes", "it needs either scales or sizes")
    if sizes is not None and by_sizes:
        counts = integers("sizes", sizes, len(shape))
        require(min(counts) >= 1, "resize.sizes", f"the sizes {counts} must be at least 1")
        factors = [Fraction(count, size) for count, size in zip(counts, shape, strict=True)]
        if policy != "stretch":
            factors = [min(factors) if policy == "not_larger" else max(factors)] * len(shape)
    else:
        reals = _reals(scales)
        fits = len(reals) == len(shape) and all(2.0**-64 < real < 2.0**64 for real in reals)
        require(fits, "resize.sizes", f"scales is {reals}, but must be {len(shape)} positive numbers")
        factors = [Fraction(real) for real in reals]
    half = Fraction(by_sizes, 2)
    return [Stretch(size, math.floor(size * scale + half), scale) for size, scale in zip(shape, factors, strict=True)]


def _cropped(stretches: Sequence[Stretch], roi: Array | None, by_sizes: bool) -> list[Stretch]:
    ends = _reals(roi)
    fits = len(ends) == 2 * len(stretches) and all(map(math.isfinite, ends))
    require(fits, "resize.position", f"roi is {ends}, but must be {2 * len(stretches)} finite numbers")
    starts, stops = ends[: len(stretches)], ends[len(stretches) :]
    whole = all(stop - start == 1 for start, stop in zip(starts, stops, strict=True))
    require(by_sizes or whole, "resize.sizes", "a region of interest needs sizes, not scales")
    return [one._replace(start=start, end=end) for one, start, end in zip(stretches, starts, stops, strict=True)]


def _reals(given: Array | None) -> list[float]:
    return [] if given is None else [float(item) for item in np.ravel(given)]


def _nearest(at: Array, nearest_mode: NearestMode) -> Any:
    shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(nearest_mode, 0)
    return (np.ceil if nearest_mode in ("round_prefer_floor", "ceil") else np.floor)(at + shift).astype(np.int64)


def _interpolated(x: Array, axis: int, at: Array, a: float | None, narrowing: float, exclude_outside: bool) -> Any:
    """Linear, or cubic with the coefficient `a`. Distances count `narrowing` times, which widens the filter."""
    size, reach = x.shape[axis], math.ceil((1 if a is None else 2) / narrowing)
    check_size((*x.shape[:axis], len(at), 2 * reach + 1, *x.shape[axis + 1 :]))
    taps = np.floor(at).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    d = np.abs(taps - at[:, None]) * narrowing
    if a is None:
        weights = np.maximum(1 - d, 0)
    else:
        far = np.where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0)
        weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, far)
    if exclude_outside:
        weights = np.where((taps >= 0) & (taps < size), weights, 0)
    if exclude_outside or narrowing < 1:
        weights = weights / np.sum(weights, axis=1, keepdims=True)
    samples = np.take(x, np.clip(taps, 0, size - 1), axis=axis)
    # The first tap has no weight. It is there for the bound: a whole position may round to just below itself.
    is_first = along(np.arange(2 * reach + 1) == 0, axis + 1, x.ndim + 1)
    samples = np.where(is_first & ~np.isfinite(samples), 0, samples)
    return np.sum(samples * weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis)), axis=axis + 1)
