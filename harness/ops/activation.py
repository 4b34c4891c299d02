"""The settings and macros of an activation, which follows a convolution."""

import re

from pitchspec.device.build.tensor_macros import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Setting
from pitchspec.reference.ops.activations import ACTIVATIONS

_CLDNN = tuple(name for name in ACTIVATIONS if not name.startswith("eltwise_"))
_ONEDNN = ("none", *(name.removeprefix("eltwise_") for name in ACTIVATIONS if name.startswith("eltwise_")))
_PARAMETERS = (0.0, 0.5, 1.0, -2.0, 0.125, 3.0, 6.0)

SETTINGS = {
    "activation": Setting(("none",) * 8 + _CLDNN, feature="activations"),
    "m": Setting(_PARAMETERS, feature="activations"),
    "n": Setting(_PARAMETERS, feature="activations"),
    "eltwise": Setting(("none",) * 6 + _ONEDNN, feature="post_ops"),
    "alpha": Setting(_PARAMETERS, feature="post_ops"),
    "beta": Setting(_PARAMETERS, feature="post_ops"),
}

# They work on scalars and vectors alike, and unlike upstream's (K9) on any expression.
_BODIES = {
    "none": "(v)",
    "relu": "((v) > 0 ? (v) : 0)",
    "relu_negative_slope": "((v) >= 0 ? (v) : isinf(M) ? -M : M * (v))",
    "clamp": "(((v) < N ? (v) : N) > M ? ((v) < N ? (v) : N) : M)",
    "linear": "(M * (v) + N)",
    "abs": "((v) < 0 ? -(v) : (v))",
    "square": "((v) * (v))",
    "logistic": "(1 / (1 + exp(-(v))))",
    "hyperbolic_tan": "tanh(v)",
    "elu": "((v) > 0 ? (v) : M * (exp(v) - 1))",
    "softrelu": "log(1 + exp(v))",
    **{name: f"{name}(v)" for name in ("sqrt", "sin", "asin", "sinh", "cos", "acos", "cosh", "log", "log2", "exp")},
    "eltwise_relu": "((v) > 0 ? (v) : M * (v))",
    "eltwise_bounded_relu": "(((v) > 0 ? (v) : 0) < M ? ((v) > 0 ? (v) : 0) : M)",
    "eltwise_tanh": "tanh(v)",
    "eltwise_sqrt": "sqrt((v) > 0 ? (v) : 0)",
    "eltwise_soft_relu": "log(1 + exp(v))",
}


def chosen(values: Values) -> tuple[str, float, float]:
    """The case's one function, with its two parameters. An eltwise post-op takes the place of an activation."""
    if values["eltwise"] != "none":
        return f"eltwise_{values['eltwise']}", values["alpha"], values["beta"]
    return values["activation"], values["m"], values["n"]


def _expression(body: str) -> str:
    return re.sub(r"\b[MN]\b", lambda parameter: f"(ACTIVATION_TYPE)({parameter[0].lower()})", body)


_HEAD = "ACTIVATION(v, m, n)"
_EXPRESSIONS = {name: _expression(body) for name, body in _BODIES.items()}
ALTERNATIVES = {_HEAD: tuple(dict.fromkeys(body for name, body in _EXPRESSIONS.items() if name != "none"))}
"""A kernel that is given no activation is spared the build of them all."""


def constants(name: str, m: float, n: float) -> Constants:
    body = _EXPRESSIONS.get(name) or _EXPRESSIONS[name.removeprefix("eltwise_")]
    return {_HEAD: body, "ACTIVATION_TERM": int(name != "none"), "NL_M": float(m), "NL_N": float(n)}
