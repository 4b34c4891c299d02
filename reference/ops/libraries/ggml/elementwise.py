"""Functions of one element, of two with broadcasting, and gated units."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ....elements import Array
from ...standard.elementwise import gelu, relu, sigmoid


def silu(x: Any) -> Any:
    return x * sigmoid(x)


def softplus(x: Any) -> Any:
    """ggml defines it in this form, which cancels far below zero. The standard op's form does not."""
    return np.log(1 + np.exp(x))


def gelu_quick(x: Any) -> Any:
    return x * sigmoid(1.702 * x)


GATES: dict[str, Callable[[Any], Any]] = {
    "reglu": relu,
    "geglu": partial(gelu, approximate="tanh"),
    "swiglu": silu,
    "geglu_erf": gelu,
    "geglu_quick": gelu_quick,
}
"""The activation of each gated unit."""


def xielu(x: Any, alpha_n: float, alpha_p: float, beta: float, epsilon: float) -> Any:
    below, above = beta + math.log1p(math.exp(alpha_n)), math.log1p(math.exp(alpha_p))
    return np.where(x > 0, above * x * x, (np.exp(np.minimum(x, epsilon)) - 1 - x) * below) + beta * x


def add_id(x: Array, biases: Array, ids: Array) -> Any:
    """Each row, plus the bias of its expert."""
    return x + biases[0, 0][ids[0]]


def _clamped(gate: Any, up: Any, limit: float) -> tuple[Any, Any]:
    return np.minimum(gate, limit), np.clip(up, -limit, limit)


def swiglu_oai(gate: Any, up: Any, alpha: float, limit: float) -> Any:
    gate, up = _clamped(gate, up, limit)
    return gate * sigmoid(alpha * gate) * (up + 1)


def swiglu_clamp(gate: Any, up: Any, limit: float) -> Any:
    gate, up = _clamped(gate, up, limit)
    return silu(gate) * up


def expm1(x: Any) -> Any:
    return np.exp(x) - 1


def sqr(x: Any) -> Any:
    return x * x


def hardsigmoid(x: Any) -> Any:
    return np.minimum(1, np.maximum(0, (x + 3) / 6))


def sgn(x: Any) -> Any:
    return np.where(x > 0, 1.0, np.where(x < 0, -1.0, 0.0))


def step(x: Any) -> Any:
    return np.where(x > 0, 1.0, 0.0)


def round_away(x: Any) -> Any:
    """Rounds to the nearest whole number, and a half away from zero."""
    return np.trunc(x) + np.where(abs(x - np.trunc(x)) >= 0.5, np.sign(x), 0)


def scale(x: Any, factor: float, bias: float) -> Any:
    return x * factor + bias


def tiled(x: Any, shape: Sequence[int]) -> Any:
    """Broadcasts as ggml does, by repeating the whole of an axis."""
    return np.tile(x, [whole // part for whole, part in zip(shape, x.shape, strict=True)])


def binary(operator: Callable[[Any, Any], Any], a: Array, b: Array) -> Any:
    return operator(a, tiled(b, a.shape))


def gated(activation: Callable[[Any], Any], x: Array, other: Array | None, swapped: int) -> Any:
    """The gate and what it scales are two inputs, or the halves of one."""
    gate, up = np.split(x, 2, axis=-1)[:: -1 if swapped else 1] if other is None else (x, other)
    return activation(gate) * up
