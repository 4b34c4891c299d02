"""The rules for sums and products, of two operands or of many."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import finite_size
from .account import (
    COMPUTED,
    DATA,
    FRACTIONAL,
    INEXACT,
    ROUNDED,
    SUMMED_INFINITY,
    Account,
    account,
    as_least,
    flag_if,
    flags_along,
    is_real,
    real,
    rounded,
    settled,
)
from .functions import through

_OTHER_ALGEBRA = 4
"""The further roundings that a cancelled factor is allowed, for a kernel that spreads the other factor over it."""


def alike(value: Array, *operands: Account) -> Sequence[Account]:
    """The operands of a real result are real."""
    return [real(a) for a in operands] if is_real(value.dtype) else operands


def add(ufunc: np.ufunc, a: Account, b: Account) -> Account:
    """Or subtract. The sum stays open, so that a chain of additions is bounded in any order."""
    value = np.asarray(ufunc(a.value, b.value))
    a, b = alike(value, a, b)
    mass = a.mass + b.mass
    if a.trace.arithmetic.operation_order == "as_written":
        a, b = settled(a), settled(b)
        mass = np.where(np.isfinite(a.value) & np.isfinite(b.value), abs(value.astype(np.float64)), 0)
    additions, flags = a.additions + b.additions + 1, a.flags | b.flags
    depth, slack = np.maximum(a.depth, b.depth), a.slack + b.slack
    if np.isinf(value).any():
        # A weighted infinity may be taken from itself, as in a + t·(b − a). A mask that is only added may not.
        flags = flags | flag_if(np.isinf(a.value) & (a.depth > 0) | np.isinf(b.value) & (b.depth > 0), SUMMED_INFINITY)
    least: Array | float = -np.inf
    if ufunc is np.add and a.has_least and b.has_least:
        least = np.where(np.minimum(a.least, b.least) >= 0, np.maximum(a.least, b.least), -np.inf)
    total = account(a.trace, value, mass=mass, slack=slack, depth=depth, additions=additions, flags=flags, least=least)
    return rounded(total, exact=(additions == 1) | ~total.has(DATA))


def _cancelled(a: Account) -> Array:
    """The mass that a kernel may not multiply by another factor's, since that would magnify the cancellation."""
    counts = a.trace.arithmetic.operation_order in ("stable", "clamped") and a.is_real and a.roundings.any()
    return a.cancelled if counts else np.zeros(())


def _bracketed(a: Account, cancelled: Array) -> Account:
    """A factor that is not multiplied out: the rounding of its cancelled mass becomes slack."""
    if not cancelled.any():
        return a
    growth = a.trace.arithmetic.growths(a.roundings.astype(np.float64) + _OTHER_ALGEBRA)
    return replace(a, mass=a.mass - cancelled, slack=a.slack + growth * cancelled)


def _product_parts(a: Account, b: Account) -> tuple[Array, Array]:
    """The mass and the slack of a product."""
    x = _bracketed(a, lost_a := _cancelled(a))
    lost_b = lost_a if a is b else _cancelled(b)
    y = x if a is b else _bracketed(b, lost_b)
    mass, slack = x.mass * y.mass, x.slack * y.most + x.mass * y.slack
    if a.trace.arithmetic.operation_order == "clamped":
        return a.mass * b.mass, slack
    if a is b or (x is a and y is b):
        return mass, slack
    # One factor may be spread over the other's terms. It errs alike in each, so its slack meets only their sum.
    return np.where((lost_a > 0) & (lost_b > 0), mass, a.mass * b.mass), slack


def _least_product(a: Account, b: Account) -> Array | float:
    """A square is not negative, unless a kernel may multiply it out."""
    arithmetic = a.trace.arithmetic
    same = a is b or (a.value.shape == b.value.shape and a.value.tobytes() == b.value.tobytes())
    otherwise = 0 if same and arithmetic.operation_order != "any" else -np.inf
    if not (a.has_least and b.has_least):
        return otherwise
    return np.where(np.minimum(a.least, b.least) >= 0, as_least(a.least * b.least, arithmetic), otherwise)


def multiply(ufunc: Callable[[Array, Array], Any], a: Account, b: Account) -> Account:
    value = np.asarray(ufunc(a.value, b.value))
    a, b = alike(value, a, b)
    mass, slack = _product_parts(a, b)
    depth, flags, least = a.roundings + b.roundings + 1, a.flags | b.flags, _least_product(a, b)
    product = account(a.trace, value, mass=mass, slack=slack, depth=depth, flags=flags, least=least)
    if not np.isfinite(value).all():
        product = product.doubted(np.isinf(a.value) & _unsigned(b) | np.isinf(b.value) & _unsigned(a))
        # An infinity that is spread over a factor's terms may meet one that is 0.
        spread = np.isinf(a.value) & b.has(COMPUTED) | np.isinf(b.value) & a.has(COMPUTED)
        product.flags[...] |= flag_if(spread & np.isinf(value), SUMMED_INFINITY)
    return rounded(product, exact=(a.additions + b.additions == 0) | ~product.has(DATA))


def _unsigned(a: Account) -> Array:
    """Where it, or one of its terms, may have another sign, which changes a product with an infinity."""
    size, reach = finite_size(a.value), a.reach()
    return np.asarray((reach > 0) & (reach >= size) | (a.mass > size * (1 + 2**-20))) & np.isfinite(a.value)


def divide(ufunc: np.ufunc, a: Account, b: Account) -> Account:
    """A product with the reciprocal, which is exact for a power of two."""
    a, b = real(a), real(b)
    inverse = through(np.reciprocal, b)
    # Only a kernel that takes the reciprocal overflows in it.
    inverse = inverse.doubted(np.isinf(inverse.value) & (b.value != 0))
    exact = (abs(np.frexp(b.value)[0]) == 0.5) & ~b.has(ROUNDED) & (inverse.mass >= a.trace.arithmetic.least_normal)
    inverse.flags[exact & np.isfinite(inverse.slack)] &= ~ROUNDED
    if (held := a.trace.arithmetic.largest_held) < a.trace.arithmetic.largest:
        # A divisor that overflows f16 gives 0, which is off by less than the least normal number.
        inverse.slack[...] += np.where(finite_size(b.value) + b.worst() > held, np.minimum(inverse.mass, 1 / held), 0)
    return multiply(lambda *_: ufunc(a.value, b.value), a, inverse)


def total(a: Account, axis: Any = None, keepdims: bool = False) -> Account:
    def over(ufunc: np.ufunc, part: Array) -> Any:
        return ufunc.reduce(part, axis, keepdims=keepdims, initial=0)

    return _summed(a, np.sum(a.value, axis, keepdims=keepdims), over)


def running_total(a: Account, axis: int) -> Account:
    return _summed(a, np.cumsum(a.value, axis), lambda ufunc, part: ufunc.accumulate(part, axis, part.dtype))


def _summed(a: Account, value: Array, over: Callable[[np.ufunc, Array], Any]) -> Account:
    terms = over(np.add, np.add(a.additions, 1, dtype=np.float64))
    parts = {"mass": over(np.add, a.mass), "slack": over(np.add, a.slack), "depth": over(np.maximum, a.depth)}
    flags = over(np.bitwise_or, a.flags) | flag_if(np.isinf(value), SUMMED_INFINITY)
    if a.has_least:
        parts["least"] = np.where(over(np.minimum, a.least) >= 0, over(np.maximum, a.least), -np.inf)
    return rounded(account(a.trace, value, additions=np.maximum(terms - 1, 0), flags=flags, **parts), terms)


def mean(a: Account, axis: Any = None, keepdims: bool = False) -> Account:
    """Never exact, since a kernel may keep a running mean."""
    value, a = np.mean(a.value, axis, keepdims=keepdims), real(a)
    terms = a.value.size // max(np.size(value), 1)
    mass, slack = (np.mean(part, axis, keepdims=keepdims) for part in (a.mass, a.slack))
    slack = np.where(mass * terms <= a.trace.arithmetic.largest / 4, slack, np.inf)
    depth = np.max(a.roundings, axis, keepdims=keepdims, initial=0) + terms + 5
    flags = flags_along(a.flags, axis, keepdims=keepdims) | INEXACT | flag_if(np.isinf(value), SUMMED_INFINITY)
    least = as_least(np.mean(a.least, axis, keepdims=keepdims) / terms, a.trace.arithmetic)
    return rounded(account(a.trace, value, mass=mass, slack=slack, depth=depth, flags=flags, least=least), terms + 5)


def product(a: Account, axis: Any = None, keepdims: bool = False) -> Account:
    return _multiplied(a, lambda ufunc, part: ufunc.reduce(part, axis, keepdims=keepdims))


def running_product(a: Account, axis: int) -> Account:
    return _multiplied(a, lambda ufunc, part: ufunc.accumulate(part, axis))


def _multiplied(a: Account, over: Callable[[np.ufunc, Array], Any]) -> Account:
    """In some order the large factors come first and overflow, or come last and magnify an underflow."""
    arithmetic, value = a.trace.arithmetic, over(np.multiply, a.value)
    mass, peak = over(np.multiply, a.mass), over(np.multiply, np.maximum(a.most, 1))
    depth, flags = over(np.add, a.roundings + 1), over(np.bitwise_or, a.flags)
    slack = over(np.multiply, a.most) - mass
    if a.is_real:
        slack = slack + 2 * arithmetic.tiny * peak * depth
        flags = flags | flag_if(peak > 1 / arithmetic.unit, FRACTIONAL)
    result = account(a.trace, value, mass=mass, slack=slack, depth=depth, flags=flags)
    # An infinity may meet a partial product that has underflowed to 0.
    return rounded(result.doubted(a.is_real & ((peak > arithmetic.largest / 4) | np.isinf(value))))


def contraction(function: Callable[..., Any], operands: Sequence[Account]) -> Account:
    """`function` sums products that have one factor from each operand, as a matrix product does."""
    value = np.asarray(function(*(a.value for a in operands)))
    factors = operands = alike(value, *operands)
    cancelled = [_cancelled(a) for a in factors]
    if factors[0].trace.arithmetic.operation_order == "stable" and sum(part.any() for part in cancelled) > 1:
        operands = list(map(_bracketed, factors, cancelled))
    masses = [a.mass for a in operands]
    # A term of 0 is added exactly. In half, counting such terms would leave a long sum with no useful bound.
    is_short = operands[0].trace.arithmetic.accumulator == "f16"
    terms = function(*(np.asarray(a.most > 0 if is_short else np.ones(a.value.shape), np.float32) for a in operands))
    slack = sum(
        function(*(before.most for before in operands[:place]), a.slack, *masses[place + 1 :])
        for place, a in enumerate(operands)
        if a.slack.any()
    )
    if len(operands) > 2 and is_real(value.dtype):
        # A product of two factors may underflow or overflow before it meets the others.
        arithmetic, peak = operands[0].trace.arithmetic, function(*(np.maximum(a.most, 1) for a in operands))
        slack = np.where(peak <= arithmetic.largest / 4, slack + len(operands) * arithmetic.tiny * peak, np.inf)
    result = account(
        operands[0].trace,
        value,
        mass=function(*masses),
        slack=slack,
        depth=sum(a.roundings.max(initial=0) for a in operands) + len(operands) - 1,
        additions=np.maximum(terms - 1, 0),
        flags=reduce(np.bitwise_or, (flags_along(a.flags) for a in operands))
        | flag_if(np.isinf(value), SUMMED_INFINITY),
    )
    if not np.isfinite(value).all() and any(np.isinf(a.value).any() for a in operands):
        result = result.doubted(~np.isfinite(value) & any(_unsigned(a).any() for a in factors))
    return rounded(result, terms + len(operands))
