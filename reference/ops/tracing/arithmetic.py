"""The rules for sums and products, of two operands or of many."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import finite_size
from .account import (
    DATA,
    FRACTIONAL,
    INEXACT,
    ROUNDED,
    Account,
    account,
    flag_if,
    flags_along,
    is_real,
    real,
    rounded,
    settled,
)
from .functions import through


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
    total = account(a.trace, value, mass=mass, slack=slack, depth=depth, additions=additions, flags=flags)
    # Two numbers have one order only, so the lowest float can serve as a mask.
    room = 4 if a.roundings.any() or b.roundings.any() else 1
    return rounded(total, exact=(additions == 1) | ~total.has(DATA), room=room)


def multiply(ufunc: Callable[[Array, Array], Any], a: Account, b: Account) -> Account:
    value = np.asarray(ufunc(a.value, b.value))
    a, b = alike(value, a, b)
    slack = a.slack * b.most + a.mass * b.slack
    depth, flags = a.roundings + b.roundings + 1, a.flags | b.flags
    product = account(a.trace, value, mass=a.mass * b.mass, slack=slack, depth=depth, flags=flags)
    if not np.isfinite(value).all():
        product = product.doubted(np.isinf(a.value) & _unsigned(b) | np.isinf(b.value) & _unsigned(a))
    return rounded(product, exact=(a.additions + b.additions == 0) | ~product.has(DATA))


def _unsigned(a: Account) -> Array:
    """Where it, or one of its terms, may have another sign, which changes a product with an infinity."""
    size, reach = finite_size(a.value), a.reach()
    return np.asarray((reach > 0) & (reach >= size) | (a.mass > size * (1 + 2**-20))) & np.isfinite(a.value)


def divide(ufunc: np.ufunc, a: Account, b: Account) -> Account:
    """A product with the reciprocal, which is exact for a power of two."""
    a, b = real(a), real(b)
    inverse = through(np.reciprocal, b)
    exact = (abs(np.frexp(b.value)[0]) == 0.5) & ~b.has(ROUNDED) & (inverse.mass >= a.trace.arithmetic.least_normal)
    inverse.flags[exact & np.isfinite(inverse.slack)] &= ~ROUNDED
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
    flags = over(np.bitwise_or, a.flags)
    return rounded(account(a.trace, value, additions=np.maximum(terms - 1, 0), flags=flags, **parts), terms)


def mean(a: Account, axis: Any = None, keepdims: bool = False) -> Account:
    """Never exact, since a kernel may keep a running mean."""
    value, a = np.mean(a.value, axis, keepdims=keepdims), real(a)
    terms = a.value.size // max(np.size(value), 1)
    mass, slack = (np.mean(part, axis, keepdims=keepdims) for part in (a.mass, a.slack))
    slack = np.where(mass * terms <= a.trace.arithmetic.largest / 4, slack, np.inf)
    depth = np.max(a.roundings, axis, keepdims=keepdims, initial=0) + terms + 5
    flags = flags_along(a.flags, axis, keepdims=keepdims) | INEXACT
    return rounded(account(a.trace, value, mass=mass, slack=slack, depth=depth, flags=flags), terms + 5)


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
    operands = alike(value, *operands)
    masses = [a.mass for a in operands]
    terms = function(*(np.ones(a.value.shape, np.float32) for a in operands))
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
        flags=reduce(np.bitwise_or, (flags_along(a.flags) for a in operands)),
    )
    if not np.isfinite(value).all() and any(np.isinf(a.value).any() for a in operands):
        result = result.doubted(~np.isfinite(value) & any(_unsigned(a).any() for a in operands))
    return rounded(result, terms + len(operands))
