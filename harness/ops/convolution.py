"""Convolution. A case names the output's size and the window; the input's size follows, so every draw is whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec import reference
from pitchspec.device.build.tensor_macros import Constants, View
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case, Value, Values
from pitchspec.harness.model.op import SIZE, Operand, Presentation, Role, Setting, Shapes
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected, activated, finite_size, sum_radius
from pitchspec.reference.ops.convolution import window_extent
from pitchspec.reference.selection import Problem
from pitchspec.reference.selection.problems import can_merge

from . import activation
from .declared import op

SIDES = {"y": ("top", "bottom"), "x": ("left", "right")}
"""The settings for the implicit zeros before and after each axis."""


def _per_axis(name: str, options: tuple[Value, ...], feature: str | None = None) -> dict[str, Setting]:
    return {f"{name}_{axis}": Setting(options, open=True, feature=feature) for axis in SIDES}


_SETTINGS = {
    "b": Setting((1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5), open=True, size=True),
    "groups": Setting((1,) * 10 + (2, 2, 2, 3, 3, 4, 5, 8, 16, 17), open=True),
    "i": replace(SIZE, about="input features of a group"),
    "o": replace(SIZE, about="output features of a group"),
    "y": replace(SIZE, about="output height"),
    "x": replace(SIZE, about="output width"),
    **_per_axis("filter", (1,) * 6 + (2,) * 3 + (3,) * 5 + (4, 5, 7, 9)),
    **_per_axis("stride", (1,) * 6 + (2, 2, 2, 3, 4)),
    **_per_axis("dilation", (1,) * 6 + (2, 2, 3)),
    **{side: Setting((0,) * 6 + (1, 1, 1, 2, 2, 3, 5), open=True) for sides in SIDES.values() for side in sides},
    # Input after the last window: less than a stride of it, and with `output_size` any amount more.
    **_per_axis("spare", (0, 0, 1, 2, 3)),
    **_per_axis("unread", (0, 0, 0, 1, 3), "output_size"),
    **_per_axis("crop", (0, 0, 0, 1, 2), "input_offset"),
    "bias": Setting((0, 1)),
    "per_output": Setting((0, 0, 1), feature="per_output_bias"),
    "split": Setting((0, 1), feature="split"),
    "sum": Setting(("none", "none", "before", "after"), feature="post_ops"),
    "scale": Setting((1.0, 1.0, 0.5, -2.0), feature="post_ops"),
    **activation.SETTINGS,
}


def _input_size(v: Values, axis: str) -> int:
    """Gives the size of the input without what is cropped."""
    before, after = SIDES[axis]
    reach = (v[axis] - 1) * v[f"stride_{axis}"] + window_extent(v[f"filter_{axis}"], v[f"dilation_{axis}"])
    return int(reach - v[before] - v[after] + v[f"spare_{axis}"] % v[f"stride_{axis}"] + v[f"unread_{axis}"])


def _crop(v: Values, axis: str) -> int:
    """An input offset either pads or crops."""
    return 0 if v[SIDES[axis][0]] else int(v[f"crop_{axis}"])


def _shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    groups = v["groups"]
    sizes = {axis: size + _crop(v, axis) if size > 0 else size for axis in SIDES for size in [_input_size(v, axis)]}
    filters = {"g": groups, "o": v["o"]} if "g" in layouts["weights"].axes else {"o": groups * v["o"]}
    shapes = {
        "input0": {"b": v["b"], "f": groups * v["i"], **sizes},
        "output": {"b": v["b"], "f": groups * v["o"], "y": v["y"], "x": v["x"]},
        "weights": {**filters, "i": v["i"], "y": v["filter_y"], "x": v["filter_x"]},
    }
    if v["bias"] and v["per_output"]:
        shapes["output_biases"] = shapes["output"]
    elif v["bias"]:
        shapes["biases"] = {"f": groups * v["o"]}
    return shapes


def _sums(v: Values, x: Array, w: Array, bias: Array | None = None) -> Array:
    return reference.convolution(
        x,
        w,
        bias,
        (v["stride_y"], v["stride_x"]),
        (v["dilation_y"], v["dilation_x"]),
        [(v[before] - _crop(v, axis), 0) for axis, (before, _) in SIDES.items()],
        v["groups"],
        output_size=(v["y"], v["x"]),
    )


def _present(v: Values, tensors: Mapping[str, Tensor], features: frozenset[str]) -> Presentation:
    groups, source = v["groups"], tensors["input0"]
    merged = "depthwise" in features and can_merge(groups, v["i"])
    by_group = groups > 1 and (merged or bool(v["split"]) or "launch_per_group" in features)
    launches = groups if by_group and not merged else 1

    crops = {axis: _crop(v, axis) for axis in SIDES if axis in source.sizes}
    cropped = tuple((axis, source.sizes[axis] - crop) for axis, crop in crops.items())
    start = sum(crop * source.pitches[axis] for axis, crop in crops.items())
    views = {"input0": View(source, (*cropped, ("f", source.sizes["f"] // launches)), start)}
    views["output"] = View(tensors["output"], (("f", tensors["output"].sizes["f"] // launches),))
    divided = {}
    if by_group:
        divided = {"weights": "g" if "g" in tensors["weights"].axes else "o"}
        # Merged biases of the output's shape stay whole, since the one launch sees the whole output.
        divided |= {name: "f" for name in (("biases",) if merged else ("biases", "output_biases")) if name in tensors}
    for name, axis in divided.items():
        whole = tensors[name]
        views[name] = View(Tensor(whole.layout, whole.sizes | {axis: whole.sizes[axis] // groups}, dtype=whole.dtype))

    constants = _constants(v, source, start) | {
        "FILTER_ARRAY_NUM": groups,
        "GROUPED": int(groups > 1 and not v["split"]),
        "DEPTHWISE_SEPARABLE_OPT": int(merged),
    }
    numbered = "launch_per_group" in features or "split" in features
    apart = bool(v["split"]) and not merged
    return Presentation(constants, views, launches if numbered else None, divided, apart, activation.ALTERNATIVES)


def _constants(v: Values, source: Tensor, start: int) -> Constants:
    constants: Constants = {"BIAS_TERM": v["bias"], "QUANTIZATION_TERM": 0}
    if v["bias"]:
        constants |= {"BIAS_PER_OUTPUT": v["per_output"], "BIAS_PER_OFM": 1 - v["per_output"]}
    first = start + sum(source.lower[axis] * pitch for axis, pitch in source.pitches.items())
    for axis, (before, _) in SIDES.items():
        constants[f"STRIDE_SIZE_{axis.upper()}"] = v[f"stride_{axis}"]
        constants[f"DILATION_SIZE_{axis.upper()}"] = v[f"dilation_{axis}"]
        constants[f"PADDING_SIZE_{axis.upper()}"] = v[before]
        first -= v[before] * source.pitches.get(axis, 1)
    return constants | {
        "INPUT0_OFFSET_WITH_PADDING": max(0, first),
        "SUM_BEFORE": int(v["sum"] == "before"),
        "SUM_AFTER": int(v["sum"] == "after"),
        "SUM_SCALE": float(v["scale"]),
        **activation.constants(*activation.chosen(v)),
    }


def _work(v: Values, shapes: Shapes) -> int:
    return int(v["b"] * v["groups"] * v["o"] * v["y"] * v["x"] * v["i"] * v["filter_y"] * v["filter_x"])


def _output_role(v: Values) -> Role:
    return "output" if v["sum"] == "none" else "in_place"


@op(
    Operand("input0"),
    Operand("output", role=_output_role),
    Operand("weights", prefix="FILTER", layout="oiyx", padded=False, finite=True),
    Operand("biases", prefix="BIAS", layout="bf", dtype="weights", padded=False, finite=True, flag="BIAS_TERM"),
    Operand("output_biases", prefix="BIAS", layout="output", dtype="biases", padded=False, finite=True),
    parameters=_SETTINGS,
    shapes=_shapes,
    present=_present,
    features=["depthwise"],
    requires="INPUT0_SIMPLE || INPUT0_VIEW_OFFSET == 0",
    work=_work,
    derivation="the rule `bound.sum`",
)
def convolution(
    input0: Array,
    weights: Array,
    biases: Array | None,
    output_biases: Array | None,
    output: Array | None,
    arithmetic: Arithmetic,
    **v: Any,
) -> Expected:
    """clDNN's and oneDNN's convolution, with groups, a bias, an activation and a sum with the old output."""
    filters = weights.reshape(-1, *weights.shape[-3:])  # Those of all groups along one axis.
    operands = [operand for operand in (input0, filters, biases, output_biases) if operand is not None]
    sizes = [finite_size(operand) for operand in operands]
    value, mass = _sums(v, *operands), _sums(v, *sizes)
    terms = v["i"] * v["filter_y"] * v["filter_x"]
    former = value if output is None else v["scale"] * output.astype(np.float64)
    if v["sum"] == "before":
        sizes.append(finite_size(former))
        value, mass, terms = value + former, mass + sizes[-1], terms + 1
    radius = sum_radius(mass, terms, sizes, arithmetic)
    if input0.dtype.kind != "f":
        radius[mass >= 2**31] = np.inf  # An int accumulator may wrap.
    result = activated(Expected(value, radius), *activation.chosen(v), arithmetic)
    if v["sum"] != "after":
        return result
    sizes = [finite_size(result.value), finite_size(former)]
    return Expected(result.value + former, result.radius + sum_radius(sizes[0] + sizes[1], 2, sizes, arithmetic))


def case_of(problem: Problem) -> Case:
    """The case with a oneDNN problem's sizes and post-ops."""
    groups = problem.groups
    settings: dict[str, Value] = {"b": problem.batch, "groups": groups, "bias": int(problem.bias)}
    settings |= {"i": problem.in_features // groups, "o": problem.out_features // groups}
    for (name, (before, after)), axis in zip(SIDES.items(), problem.axes, strict=True):
        settings |= {name: axis.output, before: axis.before, after: max(0, axis.after)}
        settings |= {f"filter_{name}": axis.kernel, f"stride_{name}": axis.stride, f"dilation_{name}": axis.dilation}
        settings[f"spare_{name}"] = max(0, -axis.after)
    kinds = [post_op.kind for post_op in problem.post_ops]
    functions = [post_op for post_op in problem.post_ops if post_op.kind != "sum"]
    if kinds.count("sum") > 1 or len(functions) > 1 or any(function.scale != 1 for function in functions):
        raise CannotCheck(f"a kernel can be given one sum and one unscaled function, not {', '.join(kinds)}")
    for place, post_op in enumerate(problem.post_ops):
        if post_op.kind == "sum":
            settings |= {"sum": "after" if place else "before", "scale": float(post_op.scale)}
        else:
            settings |= {"eltwise": post_op.kind, "alpha": float(post_op.alpha), "beta": float(post_op.beta)}
    return Case(convolution.name, tuple(settings.items()))
