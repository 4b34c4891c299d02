"""A mixture of experts. Each token uses a few, which its ids name."""

from typing import Any

import numpy as np

from ....elements import Array
from .elementwise import add_id, swiglu_oai


def mul_mat_id(weights: Array, x: Array, ids: Array) -> Any:
    """Each token's rows, times the transposed weights of the experts that it uses. An id of −1 gives zeros."""
    return np.where(ids[0][..., None] < 0, 0, np.sum(weights[0][ids[0]] * x[:, :, :, None, :], axis=-1))


def mul_mat_experts(weights: Array, x: Array, ids: Array, used: int) -> Any:
    """Each token's rows, times the transposed weights of the experts that come first in its ranking."""
    every = x[0].reshape(-1, x.shape[3]) @ np.swapaxes(weights[0], 1, 2)
    tokens, rank = np.indices((ids.shape[2], used))
    best = ids[0, 0, :, :used]
    return np.where(best[..., None] < 0, 0, every[best, tokens * x.shape[2] + rank % x.shape[2]])


def experts_glu(
    gate: Array, gate_bias: Array, up: Array, up_bias: Array, x: Array, ids: Array, alpha: float, limit: float
) -> Any:
    """A gated unit of two of the experts' layers, each with its bias."""
    layers = (add_id(mul_mat_id(weights, x, ids), bias, ids) for weights, bias in ((gate, gate_bias), (up, up_bias)))
    return swiglu_oai(next(layers), next(layers), alpha, limit)


def experts_sum(x: Array, weights: Array, biases: Array | None, ids: Array) -> Any:
    """The weighted sum of the rows of a token's experts."""
    return np.sum((x if biases is None else add_id(x, biases, ids)) * weights, axis=2)
