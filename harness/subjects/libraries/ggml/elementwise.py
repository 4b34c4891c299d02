"""Functions of one element, of two with broadcasting, and gated units."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import elementwise as formulas
from pitchspec.reference.ops.standard.elementwise import gelu, sigmoid

from ..interface import Routine
from ..operands import indices
from .common import ANY, TIMES, in_f32_and_f16, routine
from .graph import Graph, Tensor

_ONE_INPUT: Any = {"in_place": "output=input0|none", "share": 0.6}


def _moderate(x: Array, uniform: Array, case: Values) -> Array:
    """Makes data on both sides of each bend, and short of where an exponential overflows."""
    return x if case["data"] in ("integers", "reals", "tiny") else (2 * uniform - 1) * (4, 10)[case["seed"] % 2]


def _halves(x: Array, uniform: Array, case: Values) -> Array:
    """Makes whole numbers, and those halfway between."""
    return np.round(8 * (2 * uniform - 1)) / 2 if case["data"] == "ties" else x


def _unary(name: str, formula: Any, data: Any = _moderate, **parameters: Any) -> Op:
    def function(x: Array, /, **settings: Any) -> Any:
        return formula(x, *(settings[key] for key in parameters))

    return op(Operand("input0", ANY, data=data), output=ANY, name=name, parameters=parameters)(function)


_UNARY: dict[str, Op | str] = {
    **{name: name for name in ("abs", "neg", "tanh", "relu", "sqrt", "elu")},
    **{"hardswish": "hard_swish", "gelu_erf": "gelu"},
    **{
        name: _unary(name, formula)
        for name, formula in {
            "exp": np.exp,
            "expm1": formulas.expm1,
            "sigmoid": sigmoid,
            "softplus": formulas.softplus,
            "sqr": formulas.sqr,
            "silu": formulas.silu,
            "gelu": partial(gelu, approximate="tanh"),
            "gelu_quick": formulas.gelu_quick,
            "hardsigmoid": formulas.hardsigmoid,
        }.items()
    },
    **{
        name: _unary(name, formula, _halves)
        for name, formula in {
            "sgn": formulas.sgn,
            "step": formulas.step,
            "floor": np.floor,
            "ceil": np.ceil,
            "trunc": np.trunc,
            "round": formulas.round_away,
        }.items()
    },
}
_XIELU = {"alpha_n": (0.8, -1.0), "alpha_p": (0.8, 2.0), "beta": (0.5, 0.0), "epsilon": (-1e-6, -0.25)}
_TILES = {f"tiles_{axis}": TIMES for axis in "bfyx"}
_TILED = ", ".join(f"{axis} * tiles_{axis}" for axis in "bfyx")


def _divisor(x: Array, uniform: Array, case: Values) -> Array:
    """Makes data that is never near zero."""
    return np.where(abs(x) < 2**-6, 3, x)


def _binary(name: str, formula: Callable[[Any, Any], Any], data: Any = None) -> list[Routine]:
    first, second = Operand("input0", _TILED, data=_moderate), Operand("input1", ANY, finite=True, data=data)
    tiling = op(first, second, output=_TILED, name=f"tiled_{name}", parameters=_TILES)
    function = tiling(lambda a, b: formulas.binary(formula, a, b))
    header: Any = {"in_place": "output=input0|none"}
    routines = in_f32_and_f16(name, function, **header)
    if name == "add":
        routines.append(routine(name, function, dtypes="input0=f16 input1=f32", accumulator="f16", **header))
    return routines


add_id = op(
    "1, tokens, used, x",
    "1, 1, experts, x",
    indices("input2", "1, 1, tokens, used", "experts"),
    output="1, tokens, used, x",
)(formulas.add_id)


def _gated(name: str, activation: Callable[[Any], Any]) -> list[Routine]:
    def function(x: Array, other: Array | None, swapped: int) -> Any:
        return formulas.gated(activation, x, other, swapped)

    def build(graph: Graph, case: Values, x: Tensor, other: Tensor | None) -> Any:
        kind = graph[f"GLU_OP_{name}"]
        return graph.glu_split(x, other, kind) if other else graph.glu(x, kind, case["swapped"])

    first = Operand("input0", "b, f, y, x * (2 - split)", data=_moderate)
    second = Operand("input1", ANY, when="split", data=_moderate)
    unit = op(first, second, output=ANY, name=name, parameters={"split": (0, 1), "swapped": (0, 1)})(function)
    return in_f32_and_f16(name, unit, build, aliases=["glu"], share=0.5)


def _limited(name: str, formula: Callable[..., Any], **parameters: Any) -> list[Routine]:
    def function(gate: Array, up: Array, /, **settings: Any) -> Any:
        return formula(gate, up, *(settings[key] for key in parameters))

    def build(graph: Graph, case: Values, gate: Tensor, up: Tensor) -> Any:
        return getattr(graph, name)(gate, up, *(case[key] for key in parameters))

    inputs = (Operand(f"input{place}", ANY, data=_moderate) for place in range(2))
    unit = op(*inputs, output=ANY, name=name, parameters=parameters)(function)
    routines = in_f32_and_f16(name, unit, build, aliases=["glu"], share=0.5)
    return routines[:1] if name == "swiglu_oai" else routines


ROUTINES = [
    *_binary("add", operator.add),
    *_binary("sub", operator.sub),
    *_binary("mul", operator.mul),
    *_binary("div", operator.truediv, _divisor),
    routine("add_id", add_id),
    *(each for name, activation in formulas.GATES.items() for each in _gated(name, activation)),
    *_limited("swiglu_oai", formulas.swiglu_oai, alpha=(1.702, 0.5), limit=(7.0, 2.0, 0.5)),
    *_limited("swiglu_clamp", formulas.swiglu_clamp, limit=(7.0, 2.0, 0.5)),
    *(each for name, unary in _UNARY.items() for each in in_f32_and_f16(name, unary, **_ONE_INPUT)),
    *in_f32_and_f16(
        "xielu",
        _unary("xielu", formulas.xielu, **_XIELU),
        lambda g, case, x: g.xielu(x, *(case[key] for key in _XIELU)),
        **_ONE_INPUT,
    ),
    routine(
        "clamp",
        "clip",
        lambda g, case, x: g.clamp(x, case["min"], case["max"]),
        op_parameters="min=0|-0.5|-3",
        **_ONE_INPUT,
    ),
    routine(
        "scale",
        _unary("scale", formulas.scale, None, factor=(2.0, -0.3), bias=(0.0, 1.5)),
        lambda g, case, x: (
            g.scale_bias(x, case["factor"], case["bias"]) if case["bias"] else g.scale(x, case["factor"])
        ),
        in_place="output=input0|none",
        share=0.5,
    ),
]
