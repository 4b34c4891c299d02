"""Ops that pick, place or sort rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....elements import Array
from .elementwise import tiled

STEPS = {"q8_0": 127, "q4_0": 8}
"""The steps from 0 to a block's greatest element."""


def get_rows(x: Array, rows: Array) -> Any:
    """The rows of each matrix that its indices name."""
    return np.take_along_axis(x, rows[0][..., None], axis=2)


def set_rows(x: Array, rows: Array, output: Array) -> Any:
    """The output, with the rows that the indices name replaced."""
    sources = np.broadcast_to(np.arange(output.shape[2]), output.shape[:3]).copy()
    np.put_along_axis(sources, tiled(np.asarray(rows[0]), x.shape[:3]), output.shape[2] + np.arange(x.shape[2]), axis=2)
    return np.take_along_axis(np.concatenate([output, x], axis=2), sources[..., None], axis=2)


def set_blocks(x: Array, rows: Array, table: Array, dtypes: Mapping[str, str]) -> Any:
    """A quantised table, with some rows replaced. Each block of those is rounded to the steps of its greatest."""
    blocks = x.reshape(*x.shape[:3], -1, 32)
    step = np.max(abs(blocks), axis=-1, keepdims=True) / STEPS[dtypes["input2"]]
    return set_rows((np.round(blocks / step) * step).reshape(x.shape), rows, table)


def argsort(x: Array, order: str) -> Any:
    """The places of each row's elements, in order."""
    return np.argsort(x if order == "asc" else -x, axis=-1)


def argmax(x: Array) -> Any:
    """The place of each row's greatest element."""
    return np.argmax(x, axis=-1)


def top_k_places(x: Array, k: int) -> Any:
    """The places of each row's greatest elements, in rising order, since ggml gives them in any."""
    return np.sort(np.asarray(np.argsort(-x, axis=-1)[..., :k]), axis=-1)
