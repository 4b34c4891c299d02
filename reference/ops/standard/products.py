"""Matrix products."""

from typing import Any

import numpy as np

from ...elements import Array
from .checks import broadcast, check_size, check_stretches, require
from .data_types import NUMBERS
from .operators import standard


@standard("MatMul", "T T -> T", T=NUMBERS)
def mat_mul(a: Array, b: Array) -> Any:
    """The matrix product over the last two axes; the others broadcast"""
    fits = a.ndim and b.ndim and a.shape[-1] == b.shape[-min(2, b.ndim)]
    require(fits, "product.mat_mul", f"the shapes {a.shape} and {b.shape} have no product")
    check_size(broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + b.shape[1:][-1:])
    return np.matmul(a, b)


@standard("Gemm", "T T T -> T", T=NUMBERS)
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Any:
    """alpha·a·b + beta·c, where a and b may be transposed"""
    require(b.ndim == 2, "product.gemm", f"b has shape {b.shape}, but must be a matrix")
    product = mat_mul(np.swapaxes(a, -1, -2) if transA and a.ndim > 1 else a, b.T if transB else b)
    if c is not None:
        check_stretches("c", c, product.shape)
    return _times(alpha, product) if c is None or beta == 0 else _times(alpha, product) + _times(beta, c)


def _times(factor: float, x: Array) -> Any:
    """Integers stay exact under a whole factor."""
    if x.dtype.kind != "f" and float(factor).is_integer() and abs(factor) < 2**63:
        return np.int64(factor).astype(x.dtype) * x
    return x if factor == 1 else factor * x
