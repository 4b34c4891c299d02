"""Data that is hard for many ops. Each function changes some kinds of drawn data; `pitchspec ops` shows its docstring.

`uniform` has a number in [0, 1) for each element. What these make of a case line must never change.
"""

import math
from collections.abc import Callable

import numpy as np

from pitchspec.reference.elements import Array

from .call import Call
from .common import Hard


def again(uniform: Array) -> Array:
    """Lower digits of the same draws, which serve as independent ones."""
    return np.asarray(uniform * 2**16 % 1)


def by_row(uniform: Array, *axes: int) -> Array:
    """One draw for all that lies along the axes."""
    return again(uniform[tuple(slice(1 if axis in axes else None) for axis in range(uniform.ndim))])


def ties(x: Array, uniform: Array, call: Call) -> Array:
    """Ties for the greatest and the least, all above or all below zero, and mostly −∞."""
    if call["data"] == "ties":
        return np.asarray(np.floor(uniform * 3) + (1, -3)[call["seed"] % 2])
    if call["data"] == "specials" and call["seed"] % 4 == 3 and x.dtype.kind == "f":
        return np.where(uniform < 0.8, -np.inf, x)
    return x


def within_range(degree: int = 1, terms: Callable[[Call], int] = lambda call: 1) -> Hard:
    """Makes data that stays in range in a result that sums so many terms, each a product of `degree` inputs."""

    def no_overflow(x: Array, uniform: Array, call: Call) -> Array:
        """Integers stay so small that the result fits, since ONNX does not say what an overflow gives."""
        if x.dtype.kind not in "iu":
            return x
        output = call.element("output")
        room = int(np.iinfo(x.dtype).max if output.is_float else min(output.limits[1], np.iinfo(x.dtype).max))
        most = max(1, room // terms(call) if degree == 1 else math.isqrt(room // terms(call)))
        return np.clip(x, 0 if x.dtype.kind == "u" else -most, most)

    return no_overflow


def indices_below(size: Array | int, uniform: Array, call: Call) -> Array:
    """Some are at either end, and in some cases all are alike. Every other one counts from the end, if it may."""
    share = by_row(uniform, 0) + 0 * uniform if call["data"] == "ties" else uniform
    spread = np.where(again(share) < 0.2, size - 1, np.where(again(share) < 0.3, 0, np.floor(share * size)))
    return signed(spread, size, uniform, call)


def signed(indices: Array, size: Array | int, uniform: Array, call: Call) -> Array:
    return np.where(again(again(uniform)) < 0.5 * call["negative_indices"], indices - size, indices)
