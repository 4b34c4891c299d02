"""Three ops drawn at random, which the plugin fuses and lays out as it sees fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.ops.declared import op
from pitchspec.harness.ops.standard.call import Call
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.openvino import chains as formulas
from pitchspec.reference.ops.libraries.openvino.chains import Given

from .chains import same_conv
from .common import routines

_ONES, _IMAGE, _BESIDE = [1, 1], "b, f, side, side", "1, 16, 2, 2"
_WINDOW = dict.fromkeys(("strides", "pads_begin", "pads_end", "dilations"), _ONES)
_LAYERS_BESIDE = 12
"""The plugin chooses blocked layouts only for a model with so many convolutions."""


def _few_taps(x: Array, uniform: Array, case: Values) -> Array:
    """Makes filters of a few ones, so that three layers neither overflow a half nor blur its bound."""
    chance = np.full(x.shape, 0.3 / x.shape[1])
    chance[:, 0], chance[:, :, 1, 1] = 0.3, 2 / x.shape[1]
    return np.where(uniform < chance, np.where(uniform * 2**16 % 1 < 0.6, 1, -1), 0)


def _chain(name: str, steps: list[str], data: Any = None, **parameters: Any) -> Op:
    return op(
        Operand("input0", _IMAGE, finite=True, data=data),
        Operand("input1", "f, f, 3, 3", data=_few_taps),
        Operand("input2", "1, f, 1, 1", finite=True),
        Operand("input3", _BESIDE, when="blocked", between=(0.0, 100.0), data=lambda x, uniform, case: np.round(x)),
        output=[_IMAGE, Operand("output1", _BESIDE, when="blocked")],
        name=name,
        parameters={
            "b": (1, 1, 1, 2, 16),
            "f": (16, 16, 32, 32, 3, 8, 24, 64),
            "side": (2, 1, 4, 7, 9),
            "first": steps[1:5] + steps[1:3],
            "second": steps,
            "third": steps,
            **parameters,
        },
        work=lambda case, shapes: case["b"] * (case["f"] * case["side"]) ** 2,
    )(formulas.random_chain)


def _sliced(o: Any, x: Any, stop: list[int], step: list[int], axes: list[int]) -> Any:
    return o.slice(x, *map(np.array, ([0] * len(axes), stop, step, axes)))


def _doubled(o: Any, x: Any, side: int) -> Any:
    manner = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "axes": np.array([2, 3])}
    return o.interpolate(x, np.array([2 * side] * 2), "nearest", "sizes", **manner)


def _steps(o: Any, call: Call, given: Given, constant: Callable[[Array], Any]) -> dict[str, Callable[[Any], Any]]:
    start, weights, scale = given
    plane, side = np.array([2, 3]), call["side"]
    return {
        "none": lambda x: x,
        "pointwise": lambda x: same_conv(o, x, constant(weights[:, :, 1:2, 1:2])),
        "conv": lambda x: same_conv(o, x, constant(weights)),
        "depthwise": lambda x: o.group_convolution(x, constant(weights[:, :1, None]), **_WINDOW),
        "transposed": lambda x: o.convolution_backprop_data(x, constant(weights), **_WINDOW),
        "max_pool": lambda x: o.max_pool(x, _ONES, _ONES, _ONES, _ONES, [3, 3]).output(0),
        "relu": o.relu,
        "residual": lambda x: o.maximum(x, start),
        "transpose": lambda x: o.transpose(x, np.array([0, 1, 3, 2])),
        "concat": lambda x: _sliced(o, o.concat([x, o.maximum(x, start)], 1), [2 * call["f"]], [2], [1]),
        "resize": lambda x: _sliced(o, _doubled(o, x, side), [side] * 2, _ONES, [2, 3]),
        "average_pool": lambda x: o.avg_pool(x, _ONES, _ONES, _ONES, [3, 3], True),
        "scale": lambda x: o.multiply(x, scale),
        "centre": lambda x: o.subtract(x, o.reduce_mean(x, plane, True)),
        "mvn": lambda x: o.mvn(x, plane, True, 0.25, "inside_sqrt"),
        "softmax": lambda x: o.softmax(x, 1),
        "lrn": lambda x: o.lrn(x, np.array([1]), 0.5, 0.5, 1.0, 3),
    }


def _build(o: Any, call: Call, x: Any, weights: Any, scale: Any, beside: Any) -> list[Any]:
    dtype, least = x.get_element_type().to_dtype(), call.values.get("least")

    def constant(values: Array) -> Any:
        if least is None:
            return o.constant(np.ascontiguousarray(values, dtype))
        return o.multiply(o.convert(o.constant(np.ascontiguousarray(2 * values, "i1")), dtype), np.array(0.5, dtype))

    def quantised(node: Any) -> Any:
        return node if least is None else o.fake_quantize(node, *np.array([least, least + 255] * 2, dtype), 256)

    steps = _steps(o, call, Given(x := quantised(x), weights.data, scale), constant)
    for step in ("first", "second", "third"):
        x = x if call[step] == "none" else quantised(steps[call[step]](x))
    if beside is None:
        return [x]
    for _ in range(_LAYERS_BESIDE):
        beside = same_conv(o, beside, o.constant(np.eye(16, dtype=dtype)[::-1, :, None, None].copy()))
    return [x, beside]


_ALL = [*formulas.STEPS]
random_chain = _chain("random_chain", _ALL, blocked=(0, 1, 1, 1))
quantised_chain = _chain(
    "quantised_chain",
    _ALL[: _ALL.index("average_pool")],
    lambda x, uniform, case: np.floor(32 * uniform) + case["least"] // 8,
    blocked=(0,),
    least=(0, -128),
)
ROUTINES = [
    *routines(random_chain, _build, "f32 f16", constants=(1, 2), share=3),
    *routines(random_chain, _build, "dynamic", constants=(1, 2), op_parameters="blocked=0"),
    *routines(quantised_chain, _build, constants=(1, 2), data="integers", share=3),
]
