"""How far a correct kernel may stray from the exact result. spec/bounds.md derives these bounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..elements import Array, element_type
from .activations import ACTIVATIONS, activate
from .relaxed import relaxed_error


class Expected(NamedTuple):
    """An output before its conversion to the output's type."""

    value: Array
    radius: Array | None = None
    """The error allowed in each element; infinite where any result passes. None for a copy, which keeps its bits."""
    untraced: str = ""
    """The call that could not be traced, if there is one."""
    alternatives: tuple[Array, ...] = ()
    """Other results that conform, each shaped as the value. An element with no other has its own value there."""
    finite: Array | None = None
    """Where an infinity or a NaN is wrong, however wide the radius is."""
    largest_integer: float = 0
    """How large a step in integers can get, in any order of its terms."""

    @property
    def estimated(self) -> bool:
        """Whether the radius comes from jogging the inputs, and is not derived."""
        return bool(self.untraced)

    def allowing(self, where: Array | bool, *others: Array | float) -> "Expected":
        """Return this expectation, with further results that conform in some elements."""
        if not np.any(where):
            return self
        return self._replace(alternatives=(*self.alternatives, *(np.where(where, x, self.value) for x in others)))


def concatenated(pieces: Sequence[Expected], axis: int) -> Expected:
    """Join what is expected of consecutive slices of an output that is computed, and so has a radius."""

    def joined(parts: Iterable[Array | float | None], otherwise: float = 0) -> Array:
        pairs = zip(parts, pieces, strict=True)
        return np.concatenate([np.broadcast_to(otherwise if x is None else x, e.value.shape) for x, e in pairs], axis)

    most = max(len(each.alternatives) for each in pieces)
    return Expected(
        joined(each.value for each in pieces),
        joined(each.radius for each in pieces),
        max(each.untraced for each in pieces),
        tuple(joined((*each.alternatives, *[each.value] * most)[n] for each in pieces) for n in range(most)),
        joined((each.finite for each in pieces), False) if any(each.finite is not None for each in pieces) else None,
        max(each.largest_integer for each in pieces),
    )


NOT_FINITE = (np.nan, np.inf, -np.inf)


@dataclass(frozen=True)
class Arithmetic:
    """What a kernel and its device are entitled to."""

    accumulator: str = "f32"
    flushes: bool = False
    """Whether subnormal numbers may be taken as zero."""
    tolerance: float = 1.0
    """A factor on every bound, declared by the kernel."""
    nan_policy: str = "any"
    """With `propagate` a kernel owes the op's NaNs. With `any` it may drop them."""
    operation_order: str = "stable"
    """With `as_written` a kernel keeps the op's brackets, and with `any` it may multiply them all out.

    With `stable` it may too, but for a product of two factors whose terms cancel. `clamped` is `stable` with
    those multiplied out too, though no square falls below 0. It serves to explain a fault.
    """
    relaxed: bool = False
    """Whether built-in functions may be as rough as fast math allows."""
    finite_math: bool = False
    """Whether a step may give anything in place of an infinity of its own making."""
    exponent_range: str = ""
    """The type whose largest number the steps can reach, if it is not the usual one."""

    @property
    def _limits(self) -> "np.finfo[np.floating]":
        return element_type(self.accumulator).precision

    @cached_property
    def unit(self) -> float:
        """The relative error of one rounding."""
        return float(self._limits.eps) / 2

    @property
    def tiny(self) -> float:
        """The absolute error of one underflow."""
        return self.least_normal if self.flushes else float(self._limits.smallest_subnormal)

    @cached_property
    def least_normal(self) -> float:
        return float(self._limits.smallest_normal)

    @cached_property
    def largest(self) -> float:
        """Above this a step overflows. Sums that are kept in f16 excuse rounding, but no overflow that f32 avoids."""
        usual = "f32" if self.accumulator == "f16" else self.accumulator
        return float(element_type(self.exponent_range or usual).precision.max)

    @cached_property
    def largest_held(self) -> float:
        """The largest number of the accumulator itself."""
        return float(self._limits.max)

    def growth(self, roundings: float) -> float:
        """The relative error after so many roundings in a row."""
        return float(self.tolerance * np.expm1(min(roundings * self.unit, 50)))

    def growths(self, roundings: Array) -> Array:
        return np.asarray(self.tolerance * np.expm1(np.minimum(roundings * self.unit, 50)))


def finite_size(values: Array) -> Array:
    """Absolute values in float64, with 0 for infinities and NaN, whose effect does not depend on rounding."""
    size = np.asarray(np.abs(np.asarray(values, np.float64)))
    return size if size.max(initial=0) < np.inf else np.where(np.isfinite(size), size, 0)


def judged(value: Array, radius: Array, arithmetic: Arithmetic) -> Array:
    """The radius, made infinite for a NaN unless the kernel owes it."""
    if arithmetic.nan_policy == "propagate":
        return np.where(np.isfinite(radius), radius, np.inf)
    return np.where(np.isfinite(radius) & ~np.isnan(value), radius, np.inf)


def sum_radius(mass: Array, terms: int, operands: list[Array], arithmetic: Arithmetic) -> Array:
    """The bound on a sum of `terms` products, in any order. `mass` is the sum of their sizes.

    `operands` are the sizes of all that went into it. If they are whole numbers, a sum that fits is exact.
    """
    peak = max(float(operand.max()) for operand in operands)
    # Operands may be narrowed to a short accumulator. In f64, the reference errs as much as the kernel.
    roundings = terms + 2 + {2: 2, 4: 0, 8: terms}[element_type(arithmetic.accumulator).bytes]
    underflow = 2 * (terms + 1) * arithmetic.tiny * (1 + peak) * (mass > 0)
    radius: Array = arithmetic.growth(roundings) * (mass + underflow) + arithmetic.tolerance * underflow
    if arithmetic.tolerance == 1 and all((operand == np.rint(operand)).all() for operand in operands):
        radius[mass <= 1 / arithmetic.unit] = 0
    # Where a partial sum may overflow, the result depends on the order.
    radius[... if peak > arithmetic.largest else mass > arithmetic.largest / 4] = np.inf
    return radius


def gap(one: Array, other: Array) -> Array:
    """The distance, which is 0 between equal infinities and between NaNs, and NaN from a NaN to a number."""
    distance = np.abs(np.subtract(one, other, dtype=np.float64))
    if not np.isnan(distance).any():
        return np.asarray(distance)
    return np.where((one == other) | np.isnan(one) & np.isnan(other), 0, distance)


def span(one: Array, other: Array) -> Array:
    """The distance, rounded up so that a radius of it round the one surely takes in the other."""
    return gap(one, other) * (1 + 2.0**-50)


def spread(function: Callable[[Array], Array], centre: Array, radius: Array, least: Array | float = -np.inf) -> Array:
    """How far a function that turns only at 0 strays within `radius` of `centre`. NaN if that leaves its domain.

    The operand is known not to fall below `least`.
    """
    value, low, high = function(centre), np.maximum(centre - radius, least), centre + radius
    return np.asarray(np.maximum.reduce([gap(function(at), value) for at in (low, high, np.clip(0.0, low, high))]))


def activated(before: Expected, name: str, m: float, n: float, arithmetic: Arithmetic) -> Expected:
    """Carry a bound through an activation, and add the activation's own error."""
    if name == "none":
        return before
    activation, v = ACTIVATIONS[name], before.value
    radius = np.zeros_like(v) if before.radius is None else before.radius
    if arithmetic.flushes:
        radius = radius + arithmetic.tiny * (v != 0)
    value = activate(v, name, m, n)
    with np.errstate(all="ignore"):
        carried = radius if activation.turns_often else spread(lambda at: activate(at, name, m, n), v, radius)
        size = finite_size(value) + carried + (finite_size(activation.terms(v, m, n)) if activation.terms else 0)
        own = arithmetic.growth(2 * activation.ulps) * size + arithmetic.least_normal if activation.ulps else 0
        total = carried + own + (relaxed_error(activation.calls, v, value) if arithmetic.relaxed else 0)
        # OpenCL's max and fmax disagree on NaN, and both are usual spellings.
        open_ended = np.isnan(v) | np.isinf(v) & np.isnan(value) | ~np.isfinite(radius) | np.isnan(total)
        if activation.overflows:
            open_ended |= np.isfinite(v) & (v + radius > np.log(arithmetic.largest) - 1)
    owed = np.isnan(v) & np.isnan(value) & np.isfinite(radius) & (arithmetic.nan_policy == "propagate")
    return Expected(value, np.where(owed, 0, np.where(open_ended, np.inf, total)))
