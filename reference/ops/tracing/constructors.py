"""Makes NumPy's constructors give traced arrays while a function is traced.

NumPy asks its arguments how to do most things, but `zeros`, `arange` and `asarray` ask nobody. Without these stand-ins
a result assigned into `np.zeros(...)` would lose its account, and a weight computed from `np.arange(...)` would have
none. Other threads, and NumPy's own code, get what they always do.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import numpy as np

from .account import COMPUTED, INEXACT, Trace, account, given
from .array import Traced, of_math, opened
from .moves import accounts_in, cast, mapped, values
from .rules import lifted

_LIBRARIES = ("numpy", "scipy", "ml_dtypes", __name__.rpartition(".")[0], __name__.rsplit(".", 2)[0] + ".bounds")
_WINDOW_ROUNDINGS = 16
"""A window's weight is a sum of cosines, of angles up to 4π that are rounded a few times."""

_current: ContextVar[Trace | None] = ContextVar("trace", default=None)
_lock = threading.RLock()


@cache
def is_library(module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in _LIBRARIES)


def _constant(original: Any, trace: Trace, *arguments: Any, **options: Any) -> Any:
    made = original(*values(opened(arguments)), **values(opened(options)))
    return mapped(made, np.ndarray, lambda x: Traced(given(trace, x)) if x.dtype.kind in "fiub" else x)


def _empty(_: Any, trace: Trace, *arguments: Any, **options: Any) -> Any:
    return _constant(np.zeros, trace, *arguments, **options)


def _full(_: Any, trace: Trace, shape: Any, fill_value: Any, dtype: Any = None, **__: Any) -> Any:
    filler = lifted(trace, opened(fill_value))
    return np.full_like(Traced(filler), Traced(filler), dtype, shape=values(opened(shape)))


def _converted(original: Any, trace: Trace, content: Any, dtype: Any = None, **options: Any) -> Any:
    if not accounts_in(opened(content)):
        made = original(content, dtype, **options)
        return made if made is content else _constant(lambda: made, trace)
    whole = lifted(trace, opened(content))
    whole = whole if dtype is None else cast(whole, dtype)
    return Traced(whole.each(lambda x: original(x, **options)))


def _linspace(
    original: Any, trace: Trace, start: Any, stop: Any, num: Any = 50, endpoint: bool = True, **more: Any
) -> Any:
    if more or np.ndim(start) or np.ndim(stop):
        return _constant(original, trace, start, stop, num, endpoint, **more)
    return start + _constant(np.arange, trace, num) * (stop - start) / max(num - endpoint, 1)


def _window(original: Any, trace: Trace, size: int) -> Any:
    return Traced(account(trace, original(size), mass=1, depth=_WINDOW_ROUNDINGS, flags=INEXACT | COMPUTED))


def _vectorised(original: Any, _: Trace, function: Any, *inputs: Any, **options: Any) -> Any:
    if function.pyfunc in (math.erf, math.erfc) and isinstance(inputs[0], Traced):
        return of_math(function.pyfunc.__name__, function, inputs)
    return original(function, *inputs, **options)


def _as_strided(original: Any, _: Trace, x: Any, shape: Any = None, strides: Any = None, **options: Any) -> Any:
    if not isinstance(x, Traced):
        return original(x, shape, strides, **options)
    steps = [stride // x.itemsize for stride in (x.strides if strides is None else strides)]
    return Traced(x.account.each(lambda part: original(part, shape, [n * part.itemsize for n in steps], **options)))


@cache
def _standing_in(original: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        trace = _current.get()
        if trace is None or is_library(sys._getframe(1).f_globals.get("__name__", "")):
            return original(*arguments, **options)
        return rule(original, trace, *arguments, **options)

    return stand_in


_RULES: dict[tuple[Any, str], Callable[..., Any]] = {
    **{(np, name): _constant for name in ("zeros", "ones", "eye", "identity", "tri", "arange", "indices")},
    **{(np, name): _converted for name in ("array", "asarray", "asanyarray", "ascontiguousarray")},
    **{(np, name): _window for name in ("hanning", "hamming", "blackman", "bartlett")},
    (np, "empty"): _empty,
    (np, "full"): _full,
    (np, "linspace"): _linspace,
    (np.vectorize, "__call__"): _vectorised,
    (np.lib.stride_tricks, "as_strided"): _as_strided,
}


@contextmanager
def constructing(trace: Trace) -> Iterator[None]:
    with _lock:
        originals = {place: getattr(*place) for place in _RULES}
        token = _current.set(trace)
        try:
            for place, original in originals.items():
                setattr(*place, _standing_in(original, _RULES[place]))
            yield
        finally:
            for place, original in originals.items():
                setattr(*place, original)
            _current.reset(token)
