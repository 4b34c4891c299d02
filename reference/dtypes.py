"""Element types, and conversion between them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import SpecError, unknown

Array = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "i8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
}
ROUNDINGS = {"nearest_even": np.rint, "toward_zero": np.trunc}


def numpy_type(dtype: str) -> np.dtype[Any]:
    if dtype not in DTYPES:
        raise SpecError("type.name", unknown("element type", str(dtype), DTYPES))
    return DTYPES[dtype]


def convert(values: ArrayLike, dtype: str, rounding: str = "nearest_even") -> Array:
    """Convert to `dtype`. Floats round to nearest even; integers follow `rounding`, saturate, and take NaN as 0."""
    source, target = np.asarray(values), numpy_type(dtype)
    if rounding not in ROUNDINGS:
        raise SpecError("type.convert", unknown("rounding", rounding, ROUNDINGS))
    if target.kind == "f" or source.dtype == target or source.dtype.kind == "b":
        with np.errstate(over="ignore", invalid="ignore"):
            return source.astype(target, copy=False)
    low, high = np.iinfo(target).min, np.iinfo(target).max
    if source.dtype.kind != "f":
        own = np.iinfo(source.dtype)
        return np.asarray(source.clip(max(low, own.min), min(high, own.max)), target)
    whole = ROUNDINGS[rounding](source.astype(np.float64))
    # float64 cannot hold the largest i64, so saturate by comparing with the power of two above it.
    over = whole >= float(high + 1)
    return np.where(over, high, np.where(over | np.isnan(whole), 0, np.maximum(whole, low)).astype(target))
