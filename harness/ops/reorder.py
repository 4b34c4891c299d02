"""Reorder between any two layouts, over the axes that both have, with conversion and an optional mean."""

from collections.abc import Mapping

import numpy as np

from pitchspec.device.build.tensor_macros import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Presentation, Range, Setting, Shapes
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.layout import AXES
from pitchspec.reference.ops.bounds import Arithmetic, Expected, finite_size
from pitchspec.reference.ops.reorder import MEAN_MODES, apply_mean

from .declared import op

_OPERATORS = {"subtract": "-", "multiply": "*", "divide": "/"}


def shared_sizes(v: Values, layouts: Mapping[str, Layout]) -> dict[str, int]:
    return {axis: v[axis] for axis in layouts["input0"].axes if axis in layouts["output"].axes}


def _mean_sizes(v: Values, sizes: Mapping[str, int]) -> dict[str, int]:
    return {axis: n if axis == "f" or (v["mean_per_pixel"] and axis != "b") else 1 for axis, n in sizes.items()}


def _shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    sizes = shared_sizes(v, layouts)
    return {"input0": sizes, "output": sizes} | ({} if v["mean"] == "none" else {"means": _mean_sizes(v, sizes)})


def _present(v: Values, tensors: Mapping[str, Tensor], features: frozenset[str]) -> Presentation:
    constants: Constants = {"MEAN_TERM": int(v["mean"] != "none")}
    if v["mean"] != "none":
        constants["MEAN_OP(v, mean)"] = f"((v) {_OPERATORS[v['mean']]} (mean))"
    return Presentation(constants)


def _mean_range(v: Values) -> Range | None:
    return None if v["mean"] == "subtract" else (0.25, 4)


@op(
    Operand("input0"),
    Operand("output", role="output"),
    Operand("means", prefix="MEAN", dtype="f32", padded=False, finite=True, between=_mean_range, flag="MEAN_TERM"),
    parameters={
        **dict.fromkeys(AXES, SIZE),
        "mean": Setting(("none", *MEAN_MODES), feature="mean"),
        "mean_per_pixel": Setting((0, 1), feature="mean"),
    },
    shapes=_shapes,
    present=_present,
    derivation="the rule `type.convert`",
)
def reorder(x: Array, means: Array | None, mean: str, arithmetic: Arithmetic) -> Expected:
    """A copy from one layout and type to another, with an optional mean."""
    if means is None:
        return Expected(x)
    value = apply_mean(x, np.broadcast_to(means, (1, *x.shape[1:])), mean)
    # An integer is rounded on its way to float, and a division may be 2.5 units in the last place out.
    size = finite_size(x) + finite_size(means) if mean == "subtract" else finite_size(value)
    return Expected(value, arithmetic.growth(8) * size + 8 * arithmetic.tiny)
