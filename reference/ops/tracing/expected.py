"""Runs a function on plain arrays for its value, and on traced ones for the radius."""

import itertools
import linecache
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import NOT_FINITE, Arithmetic, Expected, judged, span
from .account import COMPUTED, DATA, OVERFLOWED, SUMMED_INFINITY, Account, Trace, Untraceable, given, is_real, widened
from .array import Traced
from .constructors import constructing, is_library
from .estimate import estimate

_MOST_LEANINGS = 3
"""Up to so many arrays of positions lean each way on their own, as the axes of a resize do. More lean together."""
_OF_PYTORCH = re.compile(r"torch\b|pitchspec\.harness\.ops\.pytorch")


def expected_of(
    function: Callable[..., Any], inputs: Mapping[str, Array], arithmetic: Arithmetic, masses: Mapping[str, Array] = {}
) -> Expected:
    """The function's result on the named inputs, with a bound.

    `masses` are for inputs that are themselves sums, as dequantised ones are: the sizes of their terms, added up.
    """
    return expected_of_each(lambda **arrays: (function(**arrays),), inputs, arithmetic, masses)[0]


def expected_of_each(
    function: Callable[..., Any], inputs: Mapping[str, Array], arithmetic: Arithmetic, masses: Mapping[str, Array] = {}
) -> list[Expected]:
    """As `expected_of`, for a function that returns an array or a tuple of arrays: one entry for each."""
    with np.errstate(all="ignore"):
        call = _Call(function, inputs, {name: widened(x) for name, x in inputs.items()}, arithmetic, masses)
        results = call.plainly()
        try:
            return call.derived(results)
        except Untraceable as untraceable:
            return [call.estimated(place, value, str(untraceable)) for place, value in enumerate(results)]


@dataclass
class _Call:
    function: Callable[..., Any]
    stored: Mapping[str, Array]
    inputs: Mapping[str, Array]
    arithmetic: Arithmetic
    masses: Mapping[str, Array]

    def _results(self, arrays: Mapping[str, Any]) -> Sequence[Any]:
        returned = self.function(**arrays)
        return returned if isinstance(returned, tuple | list) else (returned,)

    def plainly(self, **changed: Array) -> list[Array]:
        """On copies, since the function may work in place."""
        arrays = {name: x.copy() for name, x in {**self.inputs, **changed}.items()}
        results = map(np.asarray, self._results(arrays))
        return [np.array(result.tolist()) if result.dtype == object else result for result in results]

    def traced_runs(self) -> list[list[Account]]:
        """The results of a first run, and of one for each way in which positions in doubt may fall."""
        trace, constructors = Trace(self.arithmetic), True
        try:
            first = self._traced(trace, constructors)
        except Untraceable as untraceable:
            # The function may hand what it constructs to code that needs a plain array.
            trace, constructors = Trace(self.arithmetic), False
            try:
                first = self._traced(trace, constructors)
            except Untraceable:
                raise untraceable from None
        return [first, *(self._traced(Trace(self.arithmetic, ways), constructors) for ways in _leanings(trace))]

    def _traced(self, trace: Trace, constructors: bool) -> list[Account]:
        arrays = {name: Traced(given(trace, x, DATA, self.masses.get(name))) for name, x in self.inputs.items()}
        try:
            with constructing(trace) if constructors else nullcontext():
                results = self._results(arrays)
        except Exception as error:  # The function has just run on plain arrays, so it is the tracing that fell short.
            raise Untraceable(_culprit(error)) from error
        if any(not isinstance(result, Traced) and is_real(np.asarray(result).dtype) for result in results):
            raise Untraceable("a result that is computed outside NumPy's functions, or from no input")
        return [result.account if isinstance(result, Traced) else given(trace, result) for result in results]

    def derived(self, results: Sequence[Array]) -> list[Expected]:
        runs = self.traced_runs()
        if not any(result.trace.overflowed for run in runs for result in run):
            return [self._bounded(place, value, [run[place] for run in runs]) for place, value in enumerate(results)]
        # A kernel may overflow where the op's steps do, or may avoid that.
        roomy = replace(self, arithmetic=replace(self.arithmetic, exponent_range="f64")).derived(results)
        return [self._or_overflowed(each, [run[place] for run in runs]) for place, each in enumerate(roomy)]

    def _or_overflowed(self, roomy: Expected, runs: Sequence[Account]) -> Expected:
        """Widen what is expected of steps that cannot overflow, to cover these runs, in which some do."""
        if roomy.radius is None:
            return roomy
        value, radius = roomy.value, roomy.radius
        if any(run.value.shape != value.shape for run in runs):
            return roomy._replace(radius=np.full(value.shape, np.inf))
        # Such a result is beyond the range whichever way it is reached.
        beyond = (abs(value) - radius > self.arithmetic.largest) & (runs[0].value == np.copysign(np.inf, value))
        for run in runs:
            radius = np.maximum(radius, np.where(beyond, 0, _apart(run.value, value)) + run.error())
        expected = roomy._replace(radius=judged(value, radius, self.arithmetic))
        if not is_real(value.dtype):
            return expected
        expected = expected.allowing(beyond, runs[0].value).allowing(beyond & runs[0].has(SUMMED_INFINITY), np.nan)
        return expected.allowing(runs[0].has(OVERFLOWED) & ~beyond, *NOT_FINITE)

    def _bounded(self, place: int, value: Array, runs: Sequence[Account]) -> Expected:
        first = runs[0]
        if any(run.value.shape != value.shape for run in runs):
            raise Untraceable("a shape that rounding can change")
        radius, apart = first.error(), _apart(first.value, value)
        if apart.any():
            # Another spelling rounds otherwise, but stays within the bound, or meets an infinity otherwise.
            if (np.isfinite(apart) & (apart > radius)).any():
                raise Untraceable("a step whose traced result is not NumPy's, such as a write through a view")
            radius = np.where(np.isfinite(apart), radius, np.inf)
        shifts = [_apart(run.value, value) for run in runs[1:]]
        if first.is_real and not any(x.any() for x in (*shifts, *(run.has(COMPUTED) for run in runs))):
            return Expected(self._copied(place, value))
        for run, shift in zip(runs[1:], shifts, strict=True):
            radius = np.maximum(radius, shift + run.error())
        expected = Expected(value, judged(value, radius, self.arithmetic), largest_integer=first.trace.largest_integer)
        return expected.allowing(first.has(SUMMED_INFINITY) & np.isinf(value), np.nan)

    def _copied(self, place: int, value: Array) -> Array:
        """In the inputs' own types, for the way through float64 would quieten a signalling NaN."""
        if not np.isnan(value).any():
            return value
        copied = self.plainly(**{name: x for name, x in self.stored.items() if is_real(x.dtype)})[place]
        return value if _apart(copied, value).any() else copied

    def estimated(self, place: int, value: Array, culprit: str) -> Expected:
        radius = estimate(lambda **changed: self.plainly(**changed)[place], self.inputs, value, self.arithmetic)
        # What a function makes of an infinity depends on its algorithm: one skips a product with 0, another does not.
        floats = [x for x in self.inputs.values() if is_real(x.dtype)]
        for_nan = np.inf if any(np.isinf(x).any() for x in floats) else 0
        radius = judged(value, np.where(np.isnan(value), for_nan, radius), self.arithmetic)
        on_integers = not any(is_real(x.dtype) for x in (value, *self.inputs.values()))
        expected = Expected(value, radius, "" if on_integers else culprit, largest_integer=np.inf)
        spreads = is_real(value.dtype) and not all(np.isfinite(x).all() for x in floats)
        return expected.allowing(spreads and ~np.isnan(value), *NOT_FINITE)


def _apart(one: Array, other: Array) -> Array:
    if np.array_equal(one, other):
        return np.zeros(())
    apart = span(one.astype(np.float64), other.astype(np.float64))
    return np.where(np.isnan(apart), np.inf, apart)


def _leanings(trace: Trace) -> Iterator[dict[int, int]]:
    numbers = sorted(trace.in_doubt)
    if len(numbers) > _MOST_LEANINGS:
        yield from (dict.fromkeys(numbers, way) for way in (-1, 1))
    elif numbers:
        yield from (dict(zip(numbers, ways, strict=True)) for ways in itertools.product((-1, 1), repeat=len(numbers)))


def _culprit(error: Exception) -> str:
    """The call that could not be followed, and the function's line that made it."""
    frames = [*traceback.walk_tb(error.__traceback__)]
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    own = [n for n, name in enumerate(modules) if not (is_library(name) or _OF_PYTORCH.match(name))]
    # NumPy wraps what a conversion raises in an error of its own.
    cause = next((e for e in (error, error.__cause__) if isinstance(e, Untraceable)), None)
    what = str(cause or "one of the calls")
    if not own:
        return what
    frame, number = frames[own[-1]]
    line = linecache.getline(frame.f_code.co_filename, number).strip()
    return f"{what}, in `{line}`" if line else what
