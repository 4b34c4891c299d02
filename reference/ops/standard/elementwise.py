"""Ops that work on each element alone. Each is spelt as ONNX spells it, so its bound fits a kernel that does too."""

import math
from functools import reduce
from typing import Any, Literal

import numpy as np

from ...elements import Array
from .checks import broadcast, require, scalar
from .data_types import ANY, BOOL, FLOATS, NUMBERS, SIGNED, STRINGS
from .operators import standard

_erf = np.vectorize(math.erf, otypes=[np.float64])


@standard("Abs", "T -> T", T=NUMBERS)
def absolute(x: Array) -> Any:
    """|x|"""
    return np.abs(x)


@standard("Neg", "T -> T", T=SIGNED + FLOATS)
def neg(x: Array) -> Any:
    """−x"""
    return -x


@standard("Exp", "T -> T", T=FLOATS)
def exp(x: Array) -> Any:
    """e to the power of x"""
    return np.exp(x)


@standard("Log", "T -> T", T=FLOATS)
def log(x: Array) -> Any:
    """The natural logarithm"""
    return np.log(x)


@standard("Sqrt", "T -> T", T=FLOATS)
def sqrt(x: Array) -> Any:
    """The square root"""
    return np.sqrt(x)


@standard("Erf", "T -> T", T=FLOATS)
def erf(x: Array) -> Any:
    """The error function"""
    return _erf(x)


@standard("Tanh", "T -> T", T=FLOATS)
def tanh(x: Array) -> Any:
    """The hyperbolic tangent"""
    return np.tanh(x)


@standard("Sigmoid", "T -> T", T=FLOATS)
def sigmoid(x: Array) -> Any:
    """1 / (1 + exp(−x))"""
    return 1 / (1 + np.exp(-x))


@standard("Relu", "T -> T", T=SIGNED + FLOATS)
def relu(x: Array) -> Any:
    """max(x, 0)"""
    return np.maximum(x, 0)


@standard("LeakyRelu", "T -> T", T=FLOATS)
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Any:
    """alpha·x below 0, and else x"""
    return np.where(x < 0, alpha * x, x)


@standard("Elu", "T -> T", T=FLOATS)
def elu(x: Array, *, alpha: float = 1.0) -> Any:
    """alpha·(exp(x) − 1) below 0, and else x"""
    return np.where(x < 0, alpha * (np.exp(x) - 1), x)


@standard("Gelu", "T -> T", T=FLOATS)
def gelu(x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Any:
    """x times the normal distribution function of x, or an approximation by tanh"""
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + _erf(x / math.sqrt(2)))


@standard("HardSwish", "T -> T", T=FLOATS)
def hard_swish(x: Array) -> Any:
    """x·max(0, min(1, x / 6 + 1/2))"""
    return x * np.maximum(0, np.minimum(1, x / 6 + 0.5))


@standard("Softplus", "T -> T", T=FLOATS)
def softplus(x: Array) -> Any:
    """log(exp(x) + 1)"""
    return np.maximum(x, 0) + np.log(np.exp(-np.abs(x)) + 1)


@standard("Clip", "T T T -> T", T=NUMBERS)
def clip(x: Array, min: Array | None = None, max: Array | None = None) -> Any:
    """x, raised to min and then lowered to max"""
    raised = x if min is None else np.maximum(x, scalar("min", min))
    return raised if max is None else np.minimum(raised, scalar("max", max))


@standard("Add", "T T -> T", T=NUMBERS)
def add(a: Array, b: Array) -> Any:
    """a + b, with broadcasting"""
    broadcast(a.shape, b.shape)
    return a + b


@standard("Sub", "T T -> T", T=NUMBERS)
def sub(a: Array, b: Array) -> Any:
    """a − b, with broadcasting"""
    broadcast(a.shape, b.shape)
    return a - b


@standard("Mul", "T T -> T", T=NUMBERS)
def mul(a: Array, b: Array) -> Any:
    """a·b, with broadcasting"""
    broadcast(a.shape, b.shape)
    return a * b


@standard("Div", "T T -> T", T=NUMBERS)
def div(a: Array, b: Array) -> Any:
    """a / b, with broadcasting; between integers, towards zero"""
    broadcast(a.shape, b.shape)
    if "f" in (a.dtype.kind, b.dtype.kind):
        return a / b
    require(np.all(b != 0), "elementwise.integers", "an integer is divided by 0")
    return (a - np.fmod(a, b)) // b


@standard("Pow", "T U -> T", T=SIGNED + FLOATS, U=NUMBERS)
def power(x: Array, y: Array) -> Any:
    """x to the power of y, with broadcasting"""
    broadcast(x.shape, y.shape)
    if "f" in (x.dtype.kind, y.dtype.kind):
        return np.power(x, y)
    require(np.all((x != 0) | (y >= 0)), "elementwise.integers", "the integer 0 has no negative power")
    # In unsigned arithmetic the low bits are right. Of a negative power, only ±1 leave more than a fraction.
    low_bits = np.power(x.astype(np.uint64), y.astype(np.uint64)).astype(np.int64)
    return np.where((y >= 0) | (np.abs(x) == 1), low_bits, 0)


@standard("Min", "T -> T", T=NUMBERS)
def minimum(*inputs: Array) -> Any:
    """The least of the inputs, with broadcasting"""
    broadcast(*(x.shape for x in inputs))
    return reduce(np.minimum, inputs)


@standard("Max", "T -> T", T=NUMBERS)
def maximum(*inputs: Array) -> Any:
    """The greatest of the inputs, with broadcasting"""
    broadcast(*(x.shape for x in inputs))
    return reduce(np.maximum, inputs)


@standard("Equal", "T T -> bool", T=BOOL + NUMBERS + STRINGS)
def equal(a: Array, b: Array) -> Any:
    """Whether a equals b, with broadcasting"""
    broadcast(a.shape, b.shape)
    return a == b


@standard("Where", "B T T -> T", B=BOOL, T=ANY, moves=True)
def where(condition: Array, x: Array, y: Array) -> Any:
    """x where the condition holds, and else y, with broadcasting"""
    broadcast(condition.shape, x.shape, y.shape)
    return np.where(condition, x, y)
