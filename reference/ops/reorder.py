"""Reorder: the same logical values in another layout and type, optionally with a mean applied."""

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array, convert
from ..errors import SpecError, unknown
from ..tensor import Tensor

MEAN_MODES = {"subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}


def apply_mean(x: ArrayLike, mean: ArrayLike, mode: str = "subtract") -> Array:
    """Apply one value for each feature, or one image for the whole batch, in float64."""
    x, mean = np.asarray(x, np.float64), np.asarray(mean, np.float64)
    if mode not in MEAN_MODES:
        raise SpecError("reorder.mean", unknown("mean mode", mode, MEAN_MODES))
    if mean.shape not in (x.shape[1:2], (1, *x.shape[1:])):
        raise SpecError("reorder.mean", f"the mean has shape {mean.shape}, not {x.shape[1:2]} or {(1, *x.shape[1:])}")
    with np.errstate(all="ignore"):
        return np.asarray(MEAN_MODES[mode](x, mean.reshape(-1, *[1] * (x.ndim - 2)) if mean.ndim == 1 else mean))


def reorder(
    buffer: ArrayLike,
    source: Tensor,
    target: Tensor,
    *,
    mean: ArrayLike | None = None,
    mode: str = "subtract",
    rounding: str = "nearest_even",
) -> Array:
    """The buffer of `target` that holds the values in a buffer of `source`. Padding and tail come out as zero."""
    long_axes = [{axis: size for axis, size in tensor.sizes.items() if size > 1} for tensor in (source, target)]
    if long_axes[0] != long_axes[1]:
        raise SpecError("reorder.shape", f"the source has sizes {source.sizes}, the target {target.sizes}")
    values = source.unpack(buffer)
    if mean is not None:
        values = apply_mean(values, mean, mode)
    return target.pack(convert(values, target.dtype, rounding).reshape(target.shape))
