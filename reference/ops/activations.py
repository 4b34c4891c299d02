"""clDNN's activations, and oneDNN's eltwise functions under the prefix `eltwise_`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError, unknown

Formula = Callable[[Array, float, float], Array]


class Activation(NamedTuple):
    formula: Formula
    ulps: float = 0
    """The error that OpenCL allows its usual spelling, in units in the last place."""
    terms: Formula | None = None
    """The size of terms that may cancel; the error is relative to this plus the result."""
    turns_often: bool = False
    """Whether it has extremes away from 0. Such a function must have a slope of at most 1."""
    overflows: bool = False
    """Whether its usual spelling overflows in e^v where the result would fit."""
    calls: str = ""
    """NumPy's name for the built-in function in its usual spelling."""


def _leaky(v: Array, m: float, _: float) -> Array:
    return np.where(v >= 0, v, -m if np.isinf(m) else m * v)


def _of(function: Callable[[Array], Array], ulps: float = 0) -> Activation:
    return Activation(lambda v, m, n: function(v), ulps, calls=function.__name__)


_LINEAR = Activation(lambda v, m, n: m * v + n, 1, lambda v, m, n: np.abs(m * v) + abs(n))
_LOGISTIC = _of(lambda v: 1 / (1 + np.exp(-v)), 7)._replace(calls="exp")
_SOFTRELU = Activation(
    lambda v, m, n: np.logaddexp(0, v), 7, lambda v, m, n: np.ones_like(v), overflows=True, calls="log1p"
)
_ELU = Activation(
    lambda v, m, n: np.where(v > 0, v, m * np.expm1(v)), 5, lambda v, m, n: np.full_like(v, abs(m)), calls="expm1"
)

ACTIVATIONS = {
    "none": _of(lambda v: v),
    "relu": _of(lambda v: np.maximum(v, 0)),
    "relu_negative_slope": Activation(_leaky, 1),
    "clamp": Activation(lambda v, m, n: np.maximum(m, np.minimum(n, v))),
    "linear": _LINEAR,
    "abs": _of(np.abs),
    "square": _of(np.square, 1),
    "sqrt": _of(np.sqrt, 3),
    "logistic": _LOGISTIC,
    "hyperbolic_tan": _of(np.tanh, 5),
    "elu": _ELU,
    "softrelu": _SOFTRELU,
    "sin": _of(np.sin, 4)._replace(turns_often=True),
    "asin": _of(np.arcsin, 4),
    "sinh": _of(np.sinh, 4),
    "cos": _of(np.cos, 4)._replace(turns_often=True),
    "acos": _of(np.arccos, 4),
    "cosh": _of(np.cosh, 4),
    "log": _of(np.log, 3),
    "log2": _of(np.log2, 3),
    "exp": _of(np.exp, 3),
    "eltwise_relu": Activation(lambda v, m, n: np.where(v > 0, v, m * v), 1),
    "eltwise_linear": _LINEAR,
    "eltwise_bounded_relu": Activation(lambda v, m, n: np.minimum(np.maximum(v, 0), m)),
    "eltwise_abs": _of(np.abs),
    "eltwise_square": _of(np.square, 1),
    "eltwise_tanh": _of(np.tanh, 5),
    "eltwise_elu": _ELU,
    "eltwise_sqrt": _of(lambda v: np.sqrt(np.maximum(v, 0)), 3),
    "eltwise_soft_relu": _SOFTRELU,
    "eltwise_logistic": _LOGISTIC,
}


def activate(values: ArrayLike, name: str, m: float = 0.0, n: float = 0.0) -> Array:
    """Apply an activation in float64. oneDNN's α and β are `m` and `n`."""
    if name not in ACTIVATIONS:
        raise SpecError("conv.activation", unknown("activation", name, ACTIVATIONS))
    with np.errstate(all="ignore"):
        return ACTIVATIONS[name].formula(np.asarray(values, np.float64), m, n)
