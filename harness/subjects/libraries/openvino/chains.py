"""Short chains round a convolution, with the sizes of real networks. They bring out blocks, padding and fused ops."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.harness.ops.standard.call import Call
from pitchspec.reference.ops.libraries.openvino import chains as formulas

from .common import routines

_LAYERS = {
    "b": Setting((1, 1, 1, 2, 16)),
    "f": Setting((1, 3, 6, 8, 16, 17, 32), size=True),
    "filters": Setting((1, 8, 16, 24, 32, 64, 128)),
    "side": Setting((1, 4, 7, 9, 14)),
}
_X, _Y = "b, f, side, side", "b, filters, side, side"


def _weights(place: int, shape: str) -> Operand:
    return Operand(f"input{place}", shape, finite=True)


def _chain(*operands: str | Operand, output: str = _Y, **parameters: Any) -> Callable[[Callable[..., Any]], Op]:
    def work(case: Any, shapes: Any) -> int:
        """Counts the steps as if in vectors of 16, since the blocked kernels need that much."""
        return int(math.prod(shapes["input1"].values()) * case["b"] * case["side"] ** 2 // 16)

    return op(*operands, output=output, parameters=_LAYERS | parameters, work=work)


def same_conv(o: Any, x: Any, weights: Any, grouped: bool = False) -> Any:
    pads = [weights.shape[3] // 2] * 2
    if grouped:
        return o.group_convolution(x, o.unsqueeze(weights, 1), [1, 1], pads, pads, [1, 1])
    return o.convolution(x, weights, [1, 1], pads, pads, [1, 1])


pointwise_conv = _chain(_X, _weights(1, "filters, f, 1, 1"))(formulas.pointwise_conv)
conv_bias_add_relu = _chain(
    _X, _weights(1, "filters, f, window, window"), _weights(2, "1, filters, 1, 1"), _Y, window=(1, 3, 3, 5)
)(formulas.conv_bias_add_relu)
conv_relu_depthwise = _chain(_X, _weights(1, "filters, f, 1, 1"), _weights(2, "filters, 1, 3, 3"))(
    formulas.conv_relu_depthwise
)


conv_max_pool = _chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, (side + 1) / 2, (side + 1) / 2")(
    formulas.conv_max_pool
)


convs_concat = _chain(
    _X, _weights(1, "filters, f, 1, 1"), _weights(2, "filters, f, 3, 3"), output="b, 2 * filters, side, side"
)(formulas.convs_concat)
conv_mean = _chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, 1, 1")(formulas.conv_mean)
conv_resize = _chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, 2 * side, 2 * side")(formulas.conv_resize)


def _resized(o: Any, call: Call, x: Any, weights: Any) -> Any:
    manner = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "axes": np.array([2, 3])}
    return o.interpolate(same_conv(o, x, weights), np.array([2 * call["side"]] * 2), "nearest", "sizes", **manner)


_BUILDS: list[tuple[Op, Callable[..., Any], str]] = [
    (pointwise_conv, lambda o, call, x, w: same_conv(o, x, w), "f32 f16"),
    (conv_bias_add_relu, lambda o, call, x, w, bias, r: o.relu(o.add(o.add(same_conv(o, x, w), bias), r)), "f32 f16"),
    (conv_relu_depthwise, lambda o, call, x, w, v: same_conv(o, o.relu(same_conv(o, x, w)), v, True), "f32 f16"),
    (
        conv_max_pool,
        lambda o, call, x, w: o.max_pool(same_conv(o, x, w), [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0),
        "f16",
    ),
    (convs_concat, lambda o, call, x, w, v: o.concat([same_conv(o, x, w), same_conv(o, x, v)], 1), "f16"),
    (conv_mean, lambda o, call, x, w: o.reduce_mean(same_conv(o, x, w), np.array([2, 3]), True), "f16"),
    (conv_resize, _resized, "f16"),
]
ROUTINES = [
    routine
    for chain, build, forms in _BUILDS
    for routine in routines(
        chain,
        build,
        forms,
        name="conv" if chain is pointwise_conv else "",
        tag="pointwise" if chain is pointwise_conv else "",
        constants=[place for place, operand in enumerate(chain.operands) if operand.finite],
    )
]
