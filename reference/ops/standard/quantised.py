"""Ops on numbers that stand for (stored value − zero point)·scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...elements import Array
from .checks import along, axis_of, check_stretches, require, scalar
from .convolutions import conv
from .data_types import (
    BYTES,
    FLOAT8,
    FLOATS,
    POWERS_OF_TWO,
    TINY_FLOATS,
    TINY_INTEGERS,
    DataType,
    Types,
    data_type,
    is_integer,
    limits,
    narrow,
    widen,
)
from .operators import standard
from .products import mat_mul
from .windows import AutoPad

_UINT8, _INT32 = data_type("u8"), Types("int32")
_STORED = BYTES + Types("uint16 int16") + TINY_INTEGERS + TINY_FLOATS
_SCALES = FLOATS + _INT32 + POWERS_OF_TWO


@standard(
    "QuantizeLinear",
    "T S output_dtype -> output_dtype",
    follows={"precision": "S"},
    T=FLOATS + _INT32,
    S=_SCALES,
    output_dtype=_STORED,
    precision=_SCALES,
)
def quantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DataType = _UINT8,
    precision: DataType | None = None,
    saturate: bool = True,
) -> Any:
    """x / scale, rounded, plus the zero point, and saturated"""
    divisor, zero = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    if precision is not None and precision in FLOATS:
        dividend, divisor = (widen(narrow(part, precision)) for part in (x, divisor))
        quotient = widen(narrow(np.asarray(dividend / divisor), precision))
    else:
        quotient = x / divisor
    if is_integer(output_dtype):
        return np.clip(np.rint(quotient) + zero, *limits(output_dtype))
    shifted = quotient if zero_point is None else quotient + zero
    return np.clip(shifted, *limits(output_dtype)) if saturate and output_dtype in FLOAT8 else shifted


@standard(
    "DequantizeLinear",
    "T S T -> output_dtype",
    follows={"output_dtype": "S"},
    T=_STORED + _INT32,
    S=FLOATS + POWERS_OF_TWO,
    output_dtype=FLOATS,
)
def dequantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DataType | None = None,
) -> Any:
    """(x − the zero point)·scale"""
    require(output_dtype not in POWERS_OF_TWO, "standard.types", f"a scale of {output_dtype} needs an output_dtype")
    factor, zero = _for_each_element(x.shape, scale, zero_point, axis, block_size)
    return (x - zero) * factor


def _for_each_element(
    shape: tuple[int, ...], scale: Array, zero_point: Array | None, axis: int, block_size: int
) -> tuple[Any, Any]:
    """The scale and the zero point, in a shape that broadcasts to `shape`."""
    zero = np.zeros(scale.shape, np.int64) if zero_point is None else zero_point
    alike = zero.shape == scale.shape or zero.size == scale.size == 1
    require(alike, "quant.granularity", f"the scale has shape {scale.shape}, but the zero point {zero.shape}")
    require(block_size >= 0, "quant.granularity", f"block_size is {block_size}")
    if scale.size == 1 and scale.ndim <= 1 and not block_size:
        return scale.reshape(()), zero.reshape(())
    at = axis_of(axis, len(shape))
    wanted = (*shape[:at], -(-shape[at] // block_size), *shape[at + 1 :]) if block_size else (shape[at],)
    require(scale.shape == wanted, "quant.granularity", f"the scale has shape {scale.shape}, but must have {wanted}")
    if not block_size:
        return along(scale, at, len(shape)), along(zero, at, len(shape))
    blocks = np.arange(shape[at]) // block_size
    return np.take(scale, blocks, axis=at), np.take(zero.reshape(wanted), blocks, axis=at)


@standard("MatMulInteger", "A B A B -> int32", A=BYTES, B=BYTES)
def mat_mul_integer(a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None) -> Any:
    """The matrix product of a and b, each less its zero point"""
    if a_zero_point is not None:
        by_row = a_zero_point[:, None] if a_zero_point.ndim == 1 < a.ndim else a_zero_point
        check_stretches("a_zero_point", by_row, (*a.shape[:-1], 1))
        a = a - by_row
    if b_zero_point is not None:
        check_stretches("b_zero_point", b_zero_point, (*b.shape[:-2], 1, *b.shape[1:][-1:]))
        b = b - b_zero_point
    return mat_mul(a, b)


@standard("QLinearConv", "X S X W S W S Y B -> Y", X=BYTES, W=BYTES, Y=BYTES, S=FLOATS, B=_INT32, saturates=True)
def q_linear_conv(
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    w: Array,
    w_scale: Array,
    w_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Any:
    """Conv between quantised tensors"""
    for name, given in {"w_scale": w_scale, "w_zero_point": w_zero_point}.items():
        fits = w.ndim and (given.size == 1 or given.shape == w.shape[:1])
        require(fits, "quant.conv", f"{name} has shape {given.shape}, but w has {w.shape}")
    sums = conv(
        x - scalar("x_zero_point", x_zero_point),
        w - along(w_zero_point, 0, w.ndim),
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    factor = scalar("x_scale", x_scale) * along(w_scale, 1, x.ndim) / scalar("y_scale", y_scale)
    return np.rint(sums * factor) + scalar("y_zero_point", y_zero_point)
