"""Normalisations, and the product and the sum that may follow one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....elements import Array
from .elementwise import tiled


def _standardised(x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    centred = x - np.mean(x, axis=axes, keepdims=True)
    return centred / np.sqrt(np.mean(centred * centred, axis=axes, keepdims=True) + epsilon)


def norm(x: Any, case: Mapping[str, Any]) -> Any:
    return _standardised(x, (3,), case["epsilon"])


def rms_norm(x: Any, case: Mapping[str, Any]) -> Any:
    return x / np.sqrt(np.mean(x * x, axis=3, keepdims=True) + case["epsilon"])


def l2_norm(x: Any, case: Mapping[str, Any]) -> Any:
    return x / np.maximum(np.sqrt(np.sum(x * x, axis=3, keepdims=True)), case["epsilon"])


def group_norm(x: Any, case: Mapping[str, Any]) -> Any:
    """The last group may be short."""
    size = -(-x.shape[1] // case["groups"])
    groups = [x[:, start : start + size] for start in range(0, x.shape[1], size)]
    return np.concatenate([_standardised(group, (1, 2, 3), case["epsilon"]) for group in groups], axis=1)


def mul_add(x: Any, scale: Array, bias: Array | None) -> Any:
    """The smaller of the factors is repeated."""
    shape = tuple(map(max, x.shape, scale.shape))
    scaled = tiled(x, shape) * tiled(scale, shape)
    return scaled if bias is None else scaled + tiled(bias, shape)
