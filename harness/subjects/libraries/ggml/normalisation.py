"""Normalisations, alone and in the chains that the backend fuses."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import normalisation as formulas

from ..interface import Routine
from .common import ANY, EPSILON, ROWS, TIMES, VIEW, routine
from .graph import Graph, Tensor

_GROUPS = {"groups": Setting((1, 2, 2, 3, 4), open=True)}
_TILES = {f"tiles_{axis}": TIMES for axis in "bfyx"}
_TILED = ", ".join(f"{axis} * tiles_{axis}" for axis in "bfyx")


def _spreads(x: Array, uniform: Array, case: Values) -> Array:
    """Makes rows so close to zero that epsilon decides."""
    return (2 * uniform - 1) * 2.0 ** -(5 + case["seed"] % 6) if case["data"] == "ties" else x


def _family(name: str, formula: Callable[[Any, Values], Any], alias: str, views: str, *chains: str) -> list[Routine]:
    parameters: dict[str, Any] = EPSILON | (_GROUPS if name == "group_norm" else {})
    no_empty_group = "(groups - 1) * ceil_div(INPUT0_FEATURE_NUM, groups) < INPUT0_FEATURE_NUM"
    requires = no_empty_group if name == "group_norm" else "1"

    def function(x: Array, /, **case: Any) -> Any:
        return formula(x, case)

    def chained(x: Array, scale: Array, bias: Array | None = None, /, **case: Any) -> Any:
        return formulas.mul_add(formula(x, case), scale, bias)

    def build(graph: Graph, case: Values, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Any:
        result = getattr(graph, name)(x, *(case[key] for key in reversed(parameters)))
        result = graph.mul(result, scale) if scale else result
        return graph.add(result, bias) if bias else result

    alone = op(Operand("input0", ANY, data=_spreads), output=ANY, name=name, parameters=parameters, requires=requires)
    routines = [
        routine(
            name, alone(function), build, tensor_views=f"input0={views}", in_place="output=input0|none", aliases=[alias]
        )
    ]
    for chain in chains:
        whole_bias = ", ".join(f"{axis} * (whole_bias ? tiles_{axis} : 1)" for axis in "bfyx")
        others = [Operand("input1", ANY, finite=True), Operand("input2", whole_bias, finite=True)][
            : chain.count("_") + 1
        ]
        fused = op(
            Operand("input0", _TILED, data=_spreads),
            *others,
            output=_TILED,
            name=f"{name}_{chain}",
            parameters=parameters | _TILES | ({"whole_bias": (0, 1)} if others[1:] else {}),
            requires=requires,
        )
        listed = " ".join([f"input0={views}", *(f"{operand.name}={ROWS}" for operand in others)])
        routines.append(replace(routine(f"{name}_{chain}", fused(chained), build, tensor_views=listed), fused=True))
    return routines


ROUTINES = [
    *_family("norm", formulas.norm, "layer_normalization", VIEW, "mul_add"),
    *_family("rms_norm", formulas.rms_norm, "rms_normalization", VIEW, "mul", "mul_add"),
    *_family("group_norm", formulas.group_norm, "group_normalization", "offset", "mul_add"),
    *_family("l2_norm", formulas.l2_norm, "lp_normalization", VIEW),
]
