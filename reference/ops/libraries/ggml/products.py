"""Products of matrices. The weights come first, and both factors have the sum's axis last."""

from typing import Any

import numpy as np

from ....elements import Array
from ..blas import forward_substitution
from .elementwise import GATES


def mul_mat(weights: Array, x: Array, times_b: int, times_f: int) -> Any:
    """x times the transposed weights, each matrix of which serves a run of x's."""
    (b, f, m, k), n = weights.shape, x.shape[2]
    runs = x.reshape(b, times_b, f, times_f, n, k) @ np.swapaxes(weights, 2, 3)[:, None, :, None]
    return runs.reshape(*x.shape[:3], m)


def solve_tri(a: Array, right: Array) -> Any:
    """The x for which the lower triangle of a, times x, is the right side."""
    return forward_substitution(a, right)


def mul_mat_large(weights: Array, x: Array) -> Any:
    """x times the transposed weights."""
    return x @ np.swapaxes(weights, 2, 3)


def mul_mat_glu(gate: Array, up: Array, x: Array, unit: str) -> Any:
    """A gated unit of two products with the same row."""
    return GATES[unit](mul_mat_large(gate, x)) * mul_mat_large(up, x)


def mul_mat_keys(keys: Array, queries: Array, times_f: int) -> Any:
    """The scores of attention, from keys and queries that have the heads of a token side by side."""
    return mul_mat(np.swapaxes(keys, 1, 2), np.swapaxes(queries, 1, 2), 1, times_f)


def mul_mat_values(cache: Array, weights: Array, k: int, times_f: int) -> Any:
    """The weighted values of attention, from the first columns of a transposed cache."""
    return mul_mat(cache[..., :k], weights, 1, times_f)
