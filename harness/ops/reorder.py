"""Reorder between any two layouts, over the axes that both have, with conversion and an optional mean."""

from collections.abc import Mapping

import numpy as np

from pitchspec.device.jit import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Setting, Shapes
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.layout import AXES
from pitchspec.reference.ops.bounds import Arithmetic, Expected, finite_size
from pitchspec.reference.ops.reorder import MEAN_MODES, apply_mean

from .axes import sizes_of

_OPERATORS = {"subtract": "-", "multiply": "*", "divide": "/"}


def shared_sizes(v: Values, layouts: Mapping[str, Layout]) -> dict[str, int]:
    return {axis: v[axis] for axis in layouts["input0"].axes if axis in layouts["output"].axes}


def _mean_sizes(v: Values, sizes: Mapping[str, int]) -> dict[str, int]:
    return {axis: n if axis == "f" or (v["mean_per_pixel"] and axis != "b") else 1 for axis, n in sizes.items()}


def _shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    sizes = shared_sizes(v, layouts)
    return {"input0": sizes, "output": sizes} | ({} if v["mean"] == "none" else {"means": _mean_sizes(v, sizes)})


def _expect(v: Values, arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
    x = arrays["input0"]
    if v["mean"] == "none":
        return Expected(x)
    # The means' layout may have other axes than the input's.
    sizes = sizes_of(v, "means", arrays["means"])
    means = arrays["means"].reshape([sizes.get(axis, 1) for axis in sizes_of(v, "input0", x)])
    value = apply_mean(x, np.broadcast_to(means, (1, *x.shape[1:])), v["mean"])
    # An integer is rounded on its way to float, and a division may be 2.5 units in the last place out.
    size = finite_size(x) + finite_size(means) if v["mean"] == "subtract" else finite_size(value)
    return Expected(value, arithmetic.growth(8) * size + 8 * arithmetic.tiny)


def _present(v: Values, tensors: Mapping[str, Tensor], convention: str, features: frozenset[str]) -> Presentation:
    constants: Constants = {"MEAN_TERM": int(v["mean"] != "none")}
    if v["mean"] != "none":
        constants["MEAN_OP(v, mean)"] = f"((v) {_OPERATORS[v['mean']]} (mean))"
    return Presentation(constants)


REORDER = Op(
    "reorder",
    [
        Operand("input0", "INPUT0", dtype="f32"),
        Operand("output", "OUTPUT", "input0"),
        Operand(
            "means",
            "MEAN",
            dtype="f32",
            padded=False,
            finite=True,
            between=lambda v: (0.25, 4) if v["mean"] != "subtract" else None,
            flag="MEAN_TERM",
        ),
    ],
    {
        **dict.fromkeys(AXES, SIZE),
        "mean": Setting(("none", *MEAN_MODES), feature="mean"),
        "mean_per_pixel": Setting((0, 1), feature="mean"),
    },
    _shapes,
    _expect,
    _present,
)
