"""Chains of ops round a convolution."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....elements import Array
from ...standard.convolutions import conv, conv_transpose
from ...standard.normalisation import lrn, softmax
from ...standard.pooling import average_pool, max_pool
from .others import mvn


def _same(x: Any, weights: Any, group: int = 1) -> Any:
    return conv(x, weights, pads=[weights.shape[-1] // 2] * 4, group=group)


def pointwise_conv(x: Array, weights: Array) -> Any:
    return _same(x, weights)


def conv_bias_add_relu(x: Array, weights: Array, bias: Array, residual: Array) -> Any:
    return np.maximum(_same(x, weights) + bias + residual, 0)


def conv_relu_depthwise(x: Array, first: Array, second: Array, filters: int) -> Any:
    return _same(np.maximum(_same(x, first), 0), second, filters)


def conv_max_pool(x: Array, weights: Array) -> Any:
    return max_pool(_same(x, weights), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)[0]


def convs_concat(x: Array, first: Array, second: Array) -> Any:
    return np.concatenate([_same(x, first), _same(x, second)], axis=1)


def conv_mean(x: Array, weights: Array) -> Any:
    return np.mean(_same(x, weights), axis=(2, 3), keepdims=True)


def conv_resize(x: Array, weights: Array) -> Any:
    return np.repeat(np.repeat(_same(x, weights), 2, axis=2), 2, axis=3)


class Given(NamedTuple):
    """What a step of a random chain may use, besides the result of the last."""

    start: Any
    weights: Any
    scale: Any


_AROUND: Any = {"kernel_shape": [3, 3], "pads": [1] * 4}
STEPS: dict[str, Callable[[Any, Given], Any]] = {
    "none": lambda x, given: x,
    "pointwise": lambda x, given: _same(x, given.weights[:, :, 1:2, 1:2]),
    "conv": lambda x, given: _same(x, given.weights),
    "depthwise": lambda x, given: _same(x, given.weights[:, :1], x.shape[1]),
    "transposed": lambda x, given: conv_transpose(x, given.weights, pads=[1] * 4),
    "max_pool": lambda x, given: max_pool(x, **_AROUND)[0],
    "relu": lambda x, given: np.maximum(x, 0),
    "residual": lambda x, given: np.maximum(x, given.start),
    "transpose": lambda x, given: np.swapaxes(x, 2, 3),
    "concat": lambda x, given: np.concatenate([x, np.maximum(x, given.start)], axis=1)[:, ::2],
    "resize": lambda x, given: np.repeat(np.repeat(x, 2, axis=2), 2, axis=3)[:, :, : x.shape[2], : x.shape[3]],
    "average_pool": lambda x, given: average_pool(x, **_AROUND),
    "scale": lambda x, given: x * given.scale,
    "centre": lambda x, given: x - np.mean(x, axis=(2, 3), keepdims=True),
    "mvn": lambda x, given: mvn(x, "yx"),
    "softmax": lambda x, given: softmax(x, axis=1),
    "lrn": lambda x, given: lrn(x, size=3, alpha=0.5, beta=0.5),
}
"""Each keeps the shape. Those before `average_pool` also keep whole numbers whole."""


def random_chain(x: Array, weights: Array, scale: Array, beside: Array | None, /, **case: Any) -> Any:
    """Three steps. With `least`, each result is clipped to the 256 whole numbers from that on."""
    given = Given(x, weights, scale)
    for step in ("first", "second", "third"):
        x = STEPS[case[step]](x, given)
        x = np.clip(x, case["least"], case["least"] + 255) if "least" in case else x
    return x, beside
