"""What is known of each element's error. The rule `bound.traced` gives the model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...elements import Array, element_type
from ..bounds import Arithmetic, finite_size

_LEEWAY = 4
"""A kernel may use other algebra than the reference, such as a reciprocal for a division."""

# An element's flags. It passes them on to what is computed from it, and the constant 0 has none.
ROUNDED = np.uint8(1)
"""A step may have rounded, even in the order as written."""
FRACTIONAL = np.uint8(2)
"""It does not come from small whole numbers alone, which are exact in any order."""
COMPUTED = np.uint8(4)
"""It is more than a copy of an input's or a constant's bits."""
DATA = np.uint8(8)
"""It depends on an input, and not on positions and constants alone."""
SUMMED_INFINITY = np.uint8(16)
"""It comes of an infinite term in a sum that other algebra, such as Kahan's or Winograd's, takes from itself."""
OVERFLOWED = np.uint8(32)
"""It comes of a step that surely overflows."""
INEXACT = ROUNDED | FRACTIONAL

PARTS = {"mass": np.float64, "slack": np.float64, "depth": np.float32, "additions": np.float32, "flags": np.uint8}
PARTS |= {"least": np.float32}


class Untraceable(Exception):
    """The function does something that is not followed here. The message names it."""


@dataclass
class Trace:
    """One run of a function."""

    arithmetic: Arithmetic
    leanings: Mapping[int, int] = field(default_factory=dict)
    """Which way, −1 or 1, each array of positions errs before it is rounded to whole numbers."""
    positions: list[Array] = field(default_factory=list)
    """Those arrays, which are numbered by their places here."""
    in_doubt: set[int] = field(default_factory=set)
    """The ones for which the way matters."""
    steps: int = 0
    overflowed: bool = False
    """Whether a step surely overflowed, so that the run went on with an infinity."""
    largest_integer: float = 0
    """The greatest mass of a step in integers."""


@dataclass(eq=False, slots=True)
class Account:
    """An array whose error is at most `slack`, and then `depth + additions` roundings of `mass`.

    All parts have the value's shape and order in memory, so that what is a view of one is a view of each.
    """

    trace: Trace
    value: Array
    mass: Array
    """The sizes of its terms, added up. An infinity or a NaN counts as 0."""
    slack: Array
    depth: Array
    """The most roundings within one term."""
    additions: Array
    """One less than the number of terms."""
    flags: Array
    least: Array
    """A number from 0 to 1 that no kernel's result is far below, whatever its error; −∞ if none is known.

    It keeps a divisor such as a variance plus epsilon away from 0.
    """

    @property
    def is_real(self) -> bool:
        return is_real(self.value.dtype)

    @property
    def most(self) -> Array:
        return np.asarray(self.mass + self.slack)

    @property
    def roundings(self) -> Array:
        return np.asarray(self.depth + self.additions)

    @property
    def cancelled(self) -> Array:
        """The part of the mass that does not show in the value, since terms differ in sign."""
        size = finite_size(self.value)
        return np.asarray((self.mass - size) * (self.mass > size * (1 + 2**-40)))

    @property
    def floor(self) -> Array:
        """What no kernel's result is below. Halving covers the roundings that `least` leaves out."""
        return np.asarray(self.least / 2)

    @property
    def has_least(self) -> bool:
        return bool(self.least.max(initial=-np.inf) >= 0)

    def has(self, flag: np.uint8) -> Array:
        return np.asarray(self.flags & flag != 0)

    def worst(self, more_roundings: float = 0) -> Array:
        """The error if every step rounds."""
        if not self.is_real:
            return np.where(self.has(ROUNDED), self.slack, 0)
        roundings = self.roundings + more_roundings
        if not roundings.any():
            return self.slack
        growth = self.trace.arithmetic.growths(_LEEWAY * roundings.astype(np.float64))
        return np.where(np.isfinite(self.slack), self.slack + growth * self.most, np.inf)

    def error(self) -> Array:
        """The error allowed in a result."""
        if self.trace.arithmetic.tolerance > 1:
            return self.worst()
        return np.where(self.has(FRACTIONAL), self.worst(), 0)

    def reach(self) -> Array:
        """The error that a decision must allow for. A tie that is computed exactly is a tie."""
        rounded = self.has(ROUNDED)
        return np.where(rounded, self.worst(), 0) if rounded.any() else np.zeros(rounded.shape)

    def each(self, move: Callable[[Array], Any]) -> "Account":
        return Account(self.trace, *(np.asarray(move(getattr(self, part))) for part in ("value", *PARTS)))

    def but(self, **changed: Any) -> "Account":
        """A copy with some parts changed."""
        if "value" in changed:
            changed.setdefault("least", -np.inf)
        kept = {part: getattr(self, part).copy() for part in ("value", *PARTS) if part not in changed}
        return account(self.trace, **kept, **changed)

    def doubted(self, where: Array | bool) -> "Account":
        """With no bound on these elements."""
        if not np.any(where):
            return self
        return self.but(
            slack=np.where(where, np.inf, self.slack), flags=self.flags | flag_if(where, INEXACT | COMPUTED)
        )


def is_real(dtype: np.dtype[Any]) -> bool:
    """NumPy gives bfloat16 the kind V."""
    return dtype.kind in "fV"


def widened(array: Array) -> Array:
    """As an op's function gets it."""
    if array.dtype in (np.bool_, np.uint64):
        return array
    return array.astype(np.float64 if is_real(array.dtype) else np.int64)


def flag_if(condition: Array | bool, flag: np.uint8) -> Array:
    return np.asarray(np.multiply(condition, flag, dtype=np.uint8))


def flags_along(flags: Array, axis: Any = None, keepdims: Any = False) -> Array:
    return np.asarray(np.bitwise_or.reduce(flags, axis, keepdims=keepdims))


def account(trace: Trace, value: Any, **parts: Any) -> Account:
    """Parts are broadcast, and those left out say nothing. The arrays become the account's own."""
    value = np.asarray(value, order="C")

    def filled(name: str) -> Array:
        if name not in parts:
            return np.full(value.shape, -np.inf, PARTS[name]) if name == "least" else np.zeros(value.shape, PARTS[name])
        part = np.asarray(parts[name], PARTS[name], order="C")
        return part if part.shape == value.shape else np.full(value.shape, part, part.dtype)

    return Account(trace, value, *map(filled, PARTS))


def held(value: Array, arithmetic: Arithmetic) -> Array:
    """Where the accumulator holds a value as it is."""
    narrowed = value.astype(element_type(arithmetic.accumulator).stored).astype(np.float64)
    return np.asarray((narrowed == value) | np.isnan(narrowed))


def given(trace: Trace, value: Any, flags: Any = 0, mass: Array | None = None) -> Account:
    """An input or a constant, which is exact unless the accumulator cannot hold it or the device flushes it."""
    value, arithmetic = np.array(value, order="C"), trace.arithmetic
    if value.dtype.kind not in "fiubV" or value.dtype.names:
        raise Untraceable(f"an array of {value.dtype}")
    size = finite_size(value)
    if not is_real(value.dtype):
        return account(trace, value, mass=size, flags=flags)
    mass = size if mass is None else np.maximum(finite_size(mass), size)
    narrowed, summed = ~held(value, arithmetic), mass > size
    lost = (size > 0) & (size < arithmetic.least_normal) & (narrowed | arithmetic.flushes)
    slack = np.where(size > arithmetic.largest, np.inf, arithmetic.tiny * lost)
    fractional = (size != np.rint(size)) | (size > 1 / arithmetic.unit)
    flags = flags | flag_if(narrowed | lost | summed, INEXACT) | flag_if(fractional, FRACTIONAL)
    # Only a constant, such as epsilon, is worth the time: data has no error that could carry it to 0.
    least = -np.inf if value.ndim else np.where(summed, -np.inf, as_least(value, arithmetic))
    return account(trace, value, mass=mass, slack=slack, depth=narrowed, additions=summed, flags=flags, least=least)


def as_least(low: Array, arithmetic: Arithmetic) -> Array:
    """Turn a lower bound into an account's `least`. What may underflow is 0."""
    low = np.minimum(low, 1).astype(np.float32)
    return np.where(low >= 0, low * (low >= max(4 * arithmetic.least_normal, 2.0**-124)), -np.inf)


def real(a: Account) -> Account:
    """Integers as floats. A kernel may have added them up as floats already."""
    if a.is_real:
        return a
    arithmetic = a.trace.arithmetic
    large = a.most > 1 / arithmetic.unit
    slack = np.where(a.most > arithmetic.largest, np.inf, a.slack)
    flags = a.flags | flag_if(large, INEXACT)
    return a.but(value=a.value.astype(np.float64), slack=slack, depth=a.depth + large, flags=flags)


def rounded(a: Account, roundings: Array | float = 1, exact: Array | bool = False) -> Account:
    """Finish a step of arithmetic, whose roundings `a` counts already. Each of them may underflow.

    `exact` is where the step does not round if its operands are exact and its result can be held.
    """
    arithmetic, most = a.trace.arithmetic, a.most
    if not a.is_real:
        a = replace(a, slack=np.where(np.isnan(a.slack), np.inf, a.slack))
        a.trace.largest_integer = max(a.trace.largest_integer, float(a.most.max(initial=0)))
        # Arithmetic on indices is done in integers.
        return a if a.has(DATA).any() else a.but(mass=finite_size(a.value), depth=0, additions=0)
    if not most.max(initial=0) <= arithmetic.largest / 4:
        a = _overflowing(a)
    if a.trace.overflowed:
        # Where overflows meet and make a NaN, another order may keep one of them.
        a = a.doubted(a.has(OVERFLOWED) & np.isnan(a.value))
    slack = a.slack + 2 * arithmetic.tiny * np.float64(roundings)
    flags = a.flags | COMPUTED | flag_if(~(most <= 1 / arithmetic.unit), FRACTIONAL)
    if a.value.dtype != np.float64 and (own := precision_of(a.value.dtype)).eps > 2 * arithmetic.unit:
        # The function itself computes in a narrower type.
        slack = slack + roundings * (2 * float(own.eps) * most + float(own.smallest_subnormal))
        slack, flags = np.where(most <= float(own.max), slack, np.inf), flags | INEXACT
    exact = exact & ~a.has(ROUNDED)
    if np.any(exact):
        # In f64 the reference's own rounding would pass for exactness.
        short = held(a.value, arithmetic) & (a.value.astype(np.float32) == a.value)
        exact = exact & short & np.isfinite(slack) & ((a.mass == 0) | (a.mass >= arithmetic.least_normal))
        if arithmetic.flushes:
            exact = exact & ((a.value == 0) | (abs(a.value) >= arithmetic.least_normal))
    flags = flags | flag_if((flags & FRACTIONAL != 0) & np.logical_not(exact), ROUNDED)
    a = replace(a, slack=np.asarray(slack, order="C"), flags=np.asarray(flags, order="C"))
    # Nobody multiplies out a polynomial of the difference of two positions.
    return settled(a) if arithmetic.operation_order == "as_written" or not a.has(DATA).any() else a


def _overflowing(a: Account) -> Account:
    """A step that surely overflows gives an infinity, and one that may do so has no bound."""
    arithmetic, size = a.trace.arithmetic, finite_size(a.value)
    # The last rounding cannot pass the largest number, so the lowest float can serve as a mask.
    error = a.but(depth=np.maximum(a.roundings - 1, 0), additions=0).worst()
    # Three terms have several orders, and two weighted ones of unlike sign have other algebra, as in a + t·(b − a).
    # An infinite value hides the size of its finite terms.
    has_variants = (a.additions > 1) | (a.additions * a.depth * a.cancelled > 0) | ~np.isfinite(a.value)
    # A product may be multiplied out, so all its mass counts.
    peak = np.where(has_variants, 4 * a.most, np.where(a.additions > 0, size, a.mass) + error)
    safe = (peak <= arithmetic.largest) & np.isfinite(a.most)
    # A term of the other sign may overflow first. Beside a far larger one, the mass does not show it.
    shows_terms = (size < arithmetic.largest * 2**36) & (a.mass - size <= arithmetic.largest / 4)
    one_sign = shows_terms | (a.least >= 0) | (a.roundings <= 1)
    sure = (size - a.worst() > arithmetic.largest) & one_sign & (not arithmetic.finite_math)
    a.trace.overflowed |= bool(sure.any())
    return a.but(
        value=np.where(sure, np.copysign(np.inf, a.value), a.value).astype(a.value.dtype),
        mass=np.where(sure, 0, a.mass),
        slack=np.where(sure, 0, np.where(safe, a.slack, np.inf)),
        flags=a.flags | flag_if(sure, OVERFLOWED) | flag_if(sure & has_variants, SUMMED_INFINITY),
        least=a.least,
    )


def settled(a: Account) -> Account:
    """With its roundings turned into slack, so that later steps see one number and not its terms."""
    return account(a.trace, a.value, mass=finite_size(a.value), slack=a.worst(), flags=a.flags, least=a.least)


def precision_of(dtype: np.dtype[Any]) -> "np.finfo[Any]":
    return element_type("bf16").precision if dtype.name == "bfloat16" else np.finfo(dtype)
