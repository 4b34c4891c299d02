"""The rules for functions that are not linear. Each turns the error so far into slack."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import finite_size, gap, spread
from ..relaxed import relaxed_error
from .account import COMPUTED, FRACTIONAL, INEXACT, ROUNDED, Account, account, as_least, real, rounded

# The error that OpenCL's full profile allows in single precision, in units in the last place.
ULPS = {
    **dict.fromkeys(("log1p", "cbrt"), 2),
    "reciprocal": 2.5,
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log10", "sqrt"), 3),
    **dict.fromkeys(("sin", "cos", "sinh", "cosh", "arcsin", "arccos", "arcsinh", "arccosh"), 4),
    **dict.fromkeys(("tan", "tanh", "arctan", "arctanh"), 5),
    "hypot": 4,
    "arctan2": 6,
    **dict.fromkeys(("erf", "erfc", "power"), 16),
}
_MOST_CANCELLATION = 0.25
"""In an exponent. A shift such as x − max(x) is there to cancel, so multiplying it out must leave some digits."""


def through(function: Callable[[Array], Any], a: Account, name: str = "") -> Account:
    """A function of one operand. A kernel may rescale the operand, which is one more rounding."""
    name, a = name or function.__name__, real(a)
    value, centre, reach = np.asarray(function(a.value)), a.value.astype(np.float64), a.worst(1)
    if name in ("exp", "exp2"):
        as_written = a.but(mass=finite_size(centre)).worst(1)
        reach = np.where(a.roundings <= 1, np.minimum(reach, as_written + _MOST_CANCELLATION), reach)
    if name in ("sin", "cos"):
        slack = reach
    elif name == "sqrt":
        slack = spread(lambda x: np.sqrt(np.maximum(x, 0)), centre, reach, a.floor)
        slack = np.where((centre < 0) & (centre + reach >= 0), np.inf, slack)
    else:
        slack = spread(function, centre, reach, a.floor)
    if name == "tan":
        slack = np.where(abs(np.cos(centre)) <= reach, np.inf, slack)
    if (made := np.isinf(value) & np.isfinite(centre)).any():
        # The reference's own overflow is no infinity that a kernel owes, but a pole that is met exactly is one.
        exact = ~a.has(FRACTIONAL) & (abs(centre) <= 1)
        slack = np.where(made, np.where(exact & _is_owed_at_pole(a, name == "reciprocal"), 0, np.inf), slack)
    least: Array | float = -np.inf
    if name == "sqrt":
        least = np.sqrt(np.maximum(a.least, 0))
    elif name in ("exp", "exp2"):
        least = as_least(value - slack, a.trace.arithmetic).clip(0)
    return _result(a, value, np.where(np.isfinite(reach), slack, np.inf), a.flags, name, least)


def _is_owed_at_pole(a: Account, keeps_sign: bool) -> Array:
    """A zero that is computed may have either sign."""
    return np.asarray(~(a.has(COMPUTED) & keeps_sign) & (not a.trace.arithmetic.finite_math))


def through_both(ufunc: np.ufunc, a: Account, b: Account) -> Account:
    """A power, an angle or a hypotenuse. It strays furthest at a corner of its operands' intervals, or at a 0."""
    a, b = real(a), real(b)
    value, first, second = np.asarray(ufunc(a.value, b.value)), a.worst(1), b.worst()
    name = "power" if ufunc is np.float_power else ufunc.__name__
    if name == "power":
        # A kernel may take exp(b·log a). A negative base has a whole exponent, which does not err.
        second = np.where(a.value > 0, b.worst(1), b.reach())
    low, high = np.maximum(a.value - first, a.floor), a.value + first
    if name == "power":
        low = np.where((a.value >= 0) & (b.value != np.rint(b.value)), np.maximum(low, 0), low)
    ends = [b.value - second, b.value + second]
    ends += [np.clip(0.0, ends[0], ends[1])] if name == "hypot" else []
    corners = (ufunc(x, y) for x in (low, high, np.clip(0.0, low, high)) for y in ends)
    slack = np.maximum.reduce([gap(corner, value) for corner in corners])
    overflowed = (
        np.isinf(value) & np.isfinite(a.value) & np.isfinite(b.value) & ~((a.value == 0) & _is_owed_at_pole(a, True))
    )
    # Anything to the power of 0 is 1, as is 1 to any power, so rounding can undo a NaN.
    undone = np.isnan(value) & (a.has(ROUNDED) | b.has(ROUNDED))
    slack = np.where(np.isfinite(first + second) & ~overflowed & ~undone, slack, np.inf)
    if name == "hypot":
        # The root of a sum of squares is a usual spelling. It loses squares that underflow, and keeps a NaN.
        slack = np.where(np.isnan(a.value + b.value), np.inf, slack + 2 * np.sqrt(a.trace.arithmetic.tiny))
    return _result(a, value, slack, a.flags | b.flags, name)


def _result(a: Account, value: Array, slack: Array, flags: Array, name: str, least: Array | float = -np.inf) -> Account:
    depth = 2 * ULPS[name]
    if a.trace.arithmetic.relaxed:
        slack = slack + relaxed_error(name, a.value, value)
    return rounded(
        account(a.trace, value, mass=finite_size(value), slack=slack, depth=depth, flags=flags | INEXACT, least=least),
        depth,
    )
