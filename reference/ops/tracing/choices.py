"""The rules for steps that round nothing, but that an error in their operands can turn: max, floor, < and where."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import finite_size, gap, span
from .account import (
    COMPUTED,
    DATA,
    FRACTIONAL,
    INEXACT,
    PARTS,
    ROUNDED,
    SUMMED_INFINITY,
    Account,
    Trace,
    account,
    flag_if,
    flags_along,
    given,
    real,
)
from .arithmetic import alike


def unordered(a: Account) -> Array:
    """Where it has no sure place among others. OpenCL's max and fmax disagree on a NaN, and both are usual."""
    lost = np.isinf(a.slack)
    return np.asarray(lost | np.isnan(a.value) if a.trace.arithmetic.nan_policy == "any" else lost)


def _decided(trace: Trace, value: Any, slack: Array, flags: Any) -> Account:
    """A result that is exact but for `slack`."""
    result = given(trace, value, flags & (DATA | COMPUTED))
    if not np.any(slack):
        return result
    slack = np.where(np.isnan(slack), np.inf, slack)
    return result.but(slack=result.slack + slack, flags=result.flags | flag_if(slack > 0, INEXACT), least=-np.inf)


def _computed(*operands: Account) -> np.uint8:
    """A decision on floats may tell 0 from −0 otherwise in a kernel, so what it picks is no plain copy."""
    return COMPUTED if any(a.is_real for a in operands) else np.uint8(0)


def select(function: Callable[..., Any], gather: Callable[..., Any], *operands: Account) -> Account:
    """`function` picks among its operands by size, as max and sort do, so it rises with each of them.

    `gather` takes flags for each operand, and joins those that meet in a result.
    """
    value = np.asarray(function(*(a.value for a in operands)))
    chosen, slack = alike(value, *operands), np.zeros(value.shape)
    errors = [a.worst() for a in chosen]
    if any(error.any() for error in errors):
        ends = (function(*(a.value + way * e for a, e in zip(chosen, errors, strict=True))) for way in (-1, 1))
        slack = np.maximum(*(gap(end, value) for end in ends))
    flags = gather(*(a.flags for a in chosen)) | _computed(*chosen)
    # Where one operand was rounded, a kernel may reach the other by arithmetic too.
    depth = gather(*(a.roundings > 0 for a in chosen))
    least = function(*(a.least for a in chosen))
    result = account(
        chosen[0].trace, value, mass=finite_size(value), slack=slack, depth=depth, flags=flags, least=least
    )
    return result.doubted(gather(*map(unordered, chosen)) | np.isnan(slack) | _may_be_dropped(result))


def _may_be_dropped(a: Account) -> Array:
    """Where it is an infinity that other algebra makes a NaN, which a decision may then pass over."""
    return np.asarray(a.has(SUMMED_INFINITY) & np.isinf(a.value))


def extreme(ufunc: Any, a: Account, axis: Any = None, keepdims: bool = False) -> Account:
    return select(
        lambda x: ufunc.reduce(x, axis, keepdims=keepdims), lambda x: flags_along(x, axis, keepdims=keepdims), a
    )


def running_extreme(ufunc: np.ufunc, a: Account, axis: int) -> Account:
    return select(lambda x: ufunc.accumulate(x, axis), lambda x: np.bitwise_or.accumulate(x, axis, x.dtype), a)


def sort(a: Account, axis: int | None = -1, *_: Any, **__: Any) -> Account:
    return select(lambda x: np.sort(x, axis), lambda x: flags_along(x, axis, keepdims=axis is not None), a)


def place_of_extreme(function: Any, a: Account, axis: int | None = None, *, keepdims: bool = False) -> Account:
    """argmax or argmin, which is in doubt where another element may overtake the winner."""
    doubt, reach = unordered(a), a.reach()
    if reach.any():
        signed = a.value * (1.0 if function is np.argmax else -1.0)
        rivals = signed + reach >= np.max(signed - reach, axis, keepdims=True)
        doubt = doubt | rivals & (reach > 0) & (rivals.sum(axis, keepdims=True) > 1) & np.isfinite(signed)
    slack = np.where(doubt.any(axis, keepdims=keepdims), np.inf, 0)
    flags = flags_along(a.flags, axis, keepdims=keepdims) | _computed(a)
    return _decided(a.trace, function(a.value, axis, keepdims=keepdims), slack, flags)


def order(a: Account, axis: int | None = -1, *more: Any, **options: Any) -> Account:
    """argsort. A place is sure if all that comes before it is surely less, and all that comes after surely greater."""
    if axis is None:
        a, axis = a.each(np.ravel), -1
    places = np.argsort(a.value, axis, *more, **options)
    doubt = np.broadcast_to(unordered(a).any(axis, keepdims=True), places.shape)
    if a.has(ROUNDED).any():
        value, reach = (np.moveaxis(np.take_along_axis(x, places, axis), axis, -1) for x in (a.value, a.reach()))
        # An exact tie is settled by the rule of the sort, so only an interval that has a width overlaps another.
        low, high = (np.where(reach > 0, np.nextafter(value + way * reach, way * np.inf), value) for way in (-1, 1))
        crossed = np.maximum.accumulate(high, -1)[..., :-1] > np.minimum.accumulate(low[..., ::-1], -1)[..., -2::-1]
        edge = np.zeros((*crossed.shape[:-1], 1), bool)
        doubt = doubt | np.moveaxis(np.concatenate([edge, crossed], -1) | np.concatenate([crossed, edge], -1), -1, axis)
    flags = flags_along(a.flags, axis, keepdims=True) | _computed(a)
    return _decided(a.trace, places, np.where(doubt, np.inf, 0), flags)


def step(function: Callable[[Array], Any], a: Account) -> Account:
    """`function` rises in steps, as floor does.

    A position that may fall on either side of a step is not given slack, for the index and the weight that come of it
    err together. The whole function is run again with it on each side.
    """
    trace, reach = a.trace, a.reach()
    value, flags = np.asarray(function(a.value)), a.flags | _computed(a)
    if not reach.any():
        return _decided(trace, value, reach, flags)
    ends = {way: function(a.value + way * reach) for way in (-1, 1)}
    slack = np.where(np.isinf(reach), np.inf, np.maximum(gap(ends[-1], value), gap(ends[1], value)))
    if a.has(DATA).any() or not np.isfinite(slack).all():
        return _decided(trace, value, slack, flags)
    number = next((n for n, seen in enumerate(trace.positions) if seen is a.value), len(trace.positions))
    if number == len(trace.positions):
        trace.positions.append(a.value)
    if slack.any():
        trace.in_doubt.add(number)
    return given(trace, ends.get(trace.leanings.get(number, 0), value), flags & COMPUTED)


def compare(ufunc: np.ufunc, a: Account, b: Account) -> Account:
    """It is in doubt where its sides are no further apart than their errors."""
    value = ufunc(a.value, b.value)
    if a.is_real or b.is_real:
        a, b = real(a), real(b)
    reach = a.reach() + b.reach()
    doubt = reach > 0
    if doubt.any():
        doubt = doubt & (abs(a.value.astype(np.float64) - b.value) <= reach) | np.isinf(reach)
    return _decided(a.trace, value, 1.0 * doubt, a.flags | b.flags | _computed(a, b))


def classify(ufunc: np.ufunc, a: Account) -> Account:
    """isnan and its like."""
    doubt = np.isinf(a.slack)
    if ufunc is np.signbit:
        doubt = a.has(COMPUTED) & ~(abs(a.value) > a.reach())
    return _decided(a.trace, ufunc(a.value), 1.0 * doubt, a.flags | _computed(a))


def discrete(ufunc: np.ufunc, *operands: Account) -> Account:
    """Any other step on integers or truth values is exact, unless an operand is in doubt."""
    value = np.asarray(ufunc(*(a.value for a in operands)))
    flags = operands[0].flags | operands[-1].flags
    return _decided(operands[0].trace, value, np.where(flags & ROUNDED, 1 if value.dtype == bool else np.inf, 0), flags)


def signed(ufunc: np.ufunc, a: Account) -> Account:
    """Negation and abs change no size."""
    least = np.maximum(a.least, 0) if ufunc in (np.absolute, np.fabs) else -np.inf
    return a.but(value=ufunc(a.value), flags=a.flags | _computed(a), least=least)


def where(condition: Account, a: Account, b: Account) -> Account:
    """Where the condition is in doubt, either side will do."""
    value = np.where(condition.value, a.value, b.value)
    a, b = alike(value, a, b)
    parts = {part: np.where(condition.value, getattr(a, part), getattr(b, part)) for part in PARTS}
    parts["flags"] = parts["flags"] | condition.flags & (DATA | COMPUTED)
    if a.is_real:
        # A kernel may reach one side by the other's arithmetic, or a constant by a product with the condition.
        parts["depth"] = np.maximum(a.depth, b.depth)
        either = a.flags | b.flags
        parts["flags"] = (
            parts["flags"] | either & (FRACTIONAL | COMPUTED) | flag_if(a.flags & b.flags & DATA == 0, COMPUTED)
        )
    if (doubt := condition.has(ROUNDED)).any():
        apart = span(a.value.astype(np.float64), b.value) + a.worst() + b.worst()
        parts["slack"] = np.where(doubt, np.where(np.isnan(apart), np.inf, apart), parts["slack"])
        parts["flags"] = parts["flags"] | flag_if(doubt, INEXACT)
        parts["least"] = np.where(doubt, np.minimum(a.least, b.least), parts["least"])
    result = account(a.trace, value, **parts)
    return result.doubted(condition.has(DATA) & _may_be_dropped(result))
