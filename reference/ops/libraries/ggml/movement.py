"""Ops that only move or fill."""

from typing import Any

import numpy as np

from ....elements import Array

TRIANGLES = {"upper_diag": (np.triu, 0), "upper": (np.triu, 1), "lower_diag": (np.tril, 0), "lower": (np.tril, -1)}


def reshape(x: Array, b: int, f: int, y: int, of_f: int, of_b: int) -> Any:
    """The same elements, with a factor of each axis moved to the next."""
    return x.reshape(b, f * of_b, y * of_f, -1)


def set_box(whole: Array, part: Array, /, **case: Any) -> Any:
    """The first input, with the second in place of a box of it."""
    margins = [(case[f"start_{axis}"], case[f"rest_{axis}"]) for axis in "bfyx"]
    return np.where(np.pad(np.ones(part.shape, bool), margins), np.pad(part, margins), whole)


def tri(x: Array, part: str) -> Any:
    """A triangle of each matrix, and zeros elsewhere."""
    triangle, diagonal = TRIANGLES[part]
    return np.where(triangle(np.ones(x.shape[2:], bool), diagonal), x, 0)


def diag(x: Array) -> Any:
    """Each row as the diagonal of a matrix."""
    return np.where(np.eye(x.shape[3], dtype=bool), x, 0)


def fill(x: Array, value: float) -> Any:
    """One value, in the shape of the input."""
    return np.full(x.shape, value)


def arange(_: Array, x: int, start: float, step: float) -> Any:
    """Evenly spaced numbers. The input is not read."""
    return start + step * np.arange(x)
