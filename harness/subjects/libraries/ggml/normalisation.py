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
from .common import ANY, EPSILON, TIMES, routine
from .graph import Graph, Tensor

_GROUPS = {"groups": Setting((1, 2, 2, 3, 4), open=True)}
_ORDERS = {"scale_first": (0, 0, 1), "repeated_norm": (0, 1)}
_TILES = {f"tiles_{axis}": TIMES for axis in "bfyx"}


def _tiled(condition: str) -> str:
    return ", ".join(f"{axis} * ({condition} ? tiles_{axis} : 1)" for axis in "bfyx")


def _spreads(x: Array, uniform: Array, case: Values) -> Array:
    """Makes rows so close to zero that epsilon decides."""
    return (2 * uniform - 1) * 2.0 ** -(5 + case["seed"] % 6) if case["data"] == "ties" else x


def _family(name: str, formula: Callable[[Any, Values], Any], alias: str, *chains: str) -> list[Routine]:
    parameters: dict[str, Any] = EPSILON | (_GROUPS if name == "group_norm" else {})
    no_empty_group = "(groups - 1) * ceil_div(INPUT0_FEATURE_NUM, groups) < INPUT0_FEATURE_NUM"
    requires = no_empty_group if name == "group_norm" else "1"

    def function(x: Array, /, **case: Any) -> Any:
        return formula(x, case)

    def chained(x: Array, scale: Array, bias: Array | None = None, /, **case: Any) -> Any:
        return formulas.mul_add(formula(x, case), scale, bias)

    def build(graph: Graph, case: Values, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Any:
        result = getattr(graph, name)(x, *(case[key] for key in reversed(parameters)))
        if scale:
            result = graph.mul(scale, result) if case["scale_first"] else graph.mul(result, scale)
        if bias:
            result = graph.add(bias, result) if case["bias_first"] else graph.add(result, bias)
        return result

    alone = op(Operand("input0", ANY, data=_spreads), output=ANY, name=name, parameters=parameters, requires=requires)
    routines = [routine(name, alone(function), build, in_place="output=input0|none", aliases=[alias])]
    for chain in chains:
        # Only the second operand of a product or a sum is repeated.
        others, orders = [Operand("input1", _tiled("scale_first"), finite=True)], _ORDERS
        if chain == "mul_add":
            others.append(Operand("input2", _tiled("whole_bias || bias_first"), finite=True))
            orders = {"whole_bias": (0, 1), **_ORDERS, "bias_first": (0, 0, 1)}
        fused = op(
            Operand("input0", _tiled("!(scale_first && repeated_norm)"), data=_spreads),
            *others,
            output=_tiled("1"),
            name=f"{name}_{chain}",
            parameters=parameters | _TILES | orders,
            requires=requires,
        )
        routines.append(replace(routine(f"{name}_{chain}", fused(chained), build), fused=True))
    return routines


ROUTINES = [
    *_family("norm", formulas.norm, "layer_normalization", "mul_add"),
    *_family("rms_norm", formulas.rms_norm, "rms_normalization", "mul", "mul_add"),
    *_family("group_norm", formulas.group_norm, "group_normalization", "mul_add"),
    *_family("l2_norm", formulas.l2_norm, "lp_normalization"),
]
