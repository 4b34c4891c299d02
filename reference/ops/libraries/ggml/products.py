"""Products of matrices. The weights come first, and both factors have the sum's axis last."""

from typing import Any

import numpy as np

from ....elements import Array
from ..blas import forward_substitution


def mul_mat(weights: Array, x: Array, times_b: int, times_f: int) -> Any:
    """x times the transposed weights, each matrix of which serves a run of x's."""
    return x @ np.swapaxes(np.repeat(np.repeat(weights, times_b, axis=0), times_f, axis=1), 2, 3)


def mul_mat_id(weights: Array, x: Array, ids: Array) -> Any:
    """Each token's rows, times the transposed weights of the experts that it uses."""
    return np.sum(weights[0][ids[0]] * x[:, :, :, None, :], axis=-1)


def solve_tri(a: Array, right: Array) -> Any:
    """The x for which the lower triangle of a, times x, is the right side."""
    return forward_substitution(a, right)


def mul_mat_large(weights: Array, x: Array) -> Any:
    """x times the transposed weights."""
    return x @ np.swapaxes(weights, 2, 3)


def mul_mat_experts(weights: Array, x: Array, ids: Array, used: int) -> Any:
    """Each token's rows, times the transposed weights of the experts that come first in its ranking."""
    every = x[0][:, :, None, None, :] @ np.swapaxes(weights[0], 1, 2)
    tokens, rank = np.indices((ids.shape[2], used))
    return every[tokens, rank % x.shape[2], ids[0, 0, :, :used], 0]
