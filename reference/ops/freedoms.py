"""How results are judged where a kernel takes a freedom that OpenCL gives it."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..elements import Array
from .bounds import Arithmetic, Expected, finite_size

_MOST_ULPS = 16
"""The greatest error that OpenCL allows a built-in function."""


def with_inexact_steps(expected: Expected, inputs: Sequence[Array], arithmetic: Arithmetic) -> Expected:
    """Widens a bound for a kernel whose own divisions and functions, of which the op knows nothing, err as they may.

    A factor that is exactly 0 for the op, such as a sine, need not be so there. So any number may leak into any result.
    """
    if expected.radius is None or expected.value.dtype.kind != "f":
        return expected
    largest = max(finite_size(array).max(initial=0) for array in (*inputs, expected.value))
    return expected._replace(radius=_MOST_ULPS * expected.radius + 4 * _MOST_ULPS * arithmetic.unit * largest)


def may_overflow(outputs: Iterable[Expected]) -> bool:
    """Says whether the op's own result, or a partial sum of its terms, leaves a 32-bit integer."""
    return any(
        max(expected.largest_integer, np.abs(expected.value, dtype=np.float64).max(initial=0)) >= 2**31
        for expected in outputs
    )
