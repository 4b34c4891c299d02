"""What OpenVINO's own ops compute, and short chains of ops round a convolution."""

from typing import Any

import numpy as np

from ...elements import Array
from ..standard.convolutions import conv
from ..standard.pooling import max_pool


def broadcast(row: Array, b: int, y: int) -> Any:
    return np.tile(row, (b, 1, y, 1))


def roll(x: Array, axis: int, shift: int) -> Any:
    return np.roll(x, shift, axis)


def space_to_depth(image: Array, b: int, f: int, y: int, x: int, block: int) -> Any:
    return image.reshape(b, f, y, block, x, block).transpose(0, 3, 5, 1, 2, 4).reshape(b, -1, y, x)


def shuffle_channels(x: Array, b: int, f: int, groups: int) -> Any:
    return np.swapaxes(x.reshape(b, groups, f, -1), 1, 2).reshape(x.shape)


def one_hot(places: Array, x: int) -> Any:
    return np.where(places == np.arange(x), 1.0, 0.0)


def normalize_l2(x: Array) -> Any:
    return x / np.sqrt(np.sum(x * x, axis=1, keepdims=True) + 0.25)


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
