"""Short chains round a convolution, with the sizes of real networks. They bring out blocks, padding and fused ops."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.harness.ops.standard.call import Call
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.standard import OPERATORS

from .declaring import routines

_LAYERS = {
    "b": Setting((1, 1, 1, 1, 1, 2, 16)),
    "f": Setting((1, 3, 3, 6, 8, 16, 17, 32), size=True),
    "filters": Setting((1, 8, 16, 24, 32, 64, 64, 64)),
    "side": Setting((1, 4, 7, 7, 7, 9, 14)),
}
_X, _Y = "b, f, side, side", "b, filters, side, side"


def _weights(place: int, shape: str) -> Operand:
    return Operand(f"input{place}", shape, finite=True)


def _chain(*operands: str | Operand, output: str = _Y, **parameters: Any) -> Callable[[Callable[..., Any]], Op]:
    def work(case: Any, shapes: Any) -> int:
        """As if in vectors of 16, since the blocked kernels need that much."""
        return int(math.prod(shapes["input1"].values()) * case["b"] * case["side"] ** 2 // 16)

    return op(*operands, output=output, parameters=_LAYERS | parameters, work=work)


def _same(x: Any, weights: Any, group: int = 1) -> Any:
    return OPERATORS["Conv"].formula(x, weights, pads=[weights.shape[-1] // 2] * 4, group=group)


def _same_node(o: Any, x: Any, weights: Any, grouped: bool = False) -> Any:
    pads = [weights.shape[3] // 2] * 2
    if grouped:
        return o.group_convolution(x, o.unsqueeze(weights, 1), [1, 1], pads, pads, [1, 1])
    return o.convolution(x, weights, [1, 1], pads, pads, [1, 1])


@_chain(_X, _weights(1, "filters, f, 1, 1"))
def pointwise_conv(x: Array, weights: Array) -> Any:
    return _same(x, weights)


@_chain(_X, _weights(1, "filters, f, window, window"), _weights(2, "1, filters, 1, 1"), _Y, window=(1, 3, 3, 5))
def conv_bias_add_relu(x: Array, weights: Array, bias: Array, residual: Array) -> Any:
    return np.maximum(_same(x, weights) + bias + residual, 0)


@_chain(_X, _weights(1, "filters, f, 1, 1"), _weights(2, "filters, 1, 3, 3"))
def conv_relu_depthwise(x: Array, first: Array, second: Array, filters: int) -> Any:
    return _same(np.maximum(_same(x, first), 0), second, filters)


@_chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, (side + 1) / 2, (side + 1) / 2")
def conv_max_pool(x: Array, weights: Array) -> Any:
    return OPERATORS["MaxPool"].formula(_same(x, weights), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)[0]


@_chain(_X, _weights(1, "filters, f, 1, 1"), _weights(2, "filters, f, 3, 3"), output="b, 2 * filters, side, side")
def convs_concat(x: Array, first: Array, second: Array) -> Any:
    return np.concatenate([_same(x, first), _same(x, second)], axis=1)


@_chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, 1, 1")
def conv_mean(x: Array, weights: Array) -> Any:
    return np.mean(_same(x, weights), axis=(2, 3), keepdims=True)


@_chain(_X, _weights(1, "filters, f, 3, 3"), output="b, filters, 2 * side, 2 * side")
def conv_resize(x: Array, weights: Array) -> Any:
    return np.repeat(np.repeat(_same(x, weights), 2, axis=2), 2, axis=3)


def _resized(o: Any, call: Call, x: Any, weights: Any) -> Any:
    manner = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "axes": np.array([2, 3])}
    return o.interpolate(_same_node(o, x, weights), np.array([2 * call["side"]] * 2), "nearest", "sizes", **manner)


_BUILDS: list[tuple[Op, Callable[..., Any], str]] = [
    (pointwise_conv, lambda o, call, x, w: _same_node(o, x, w), "f32 f16"),
    (conv_bias_add_relu, lambda o, call, x, w, bias, r: o.relu(o.add(o.add(_same_node(o, x, w), bias), r)), "f32 f16"),
    (conv_relu_depthwise, lambda o, call, x, w, v: _same_node(o, o.relu(_same_node(o, x, w)), v, True), "f32 f16"),
    (
        conv_max_pool,
        lambda o, call, x, w: o.max_pool(_same_node(o, x, w), [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0),
        "f16",
    ),
    (convs_concat, lambda o, call, x, w, v: o.concat([_same_node(o, x, w), _same_node(o, x, v)], 1), "f16"),
    (conv_mean, lambda o, call, x, w: o.reduce_mean(_same_node(o, x, w), np.array([2, 3]), True), "f16"),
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
        share=2 if chain is pointwise_conv else 1,
    )
]
