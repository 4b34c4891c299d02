"""The rules for steps that move elements, each with its account, and for conversions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import finite_size
from .account import (
    COMPUTED,
    DATA,
    INEXACT,
    PARTS,
    ROUNDED,
    Account,
    Untraceable,
    flag_if,
    flags_along,
    given,
    is_real,
    precision_of,
    real,
)
from .arithmetic import alike
from .choices import compare, step


def mapped(nest: Any, kind: type | tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """Change the items of one kind in a nest of arguments."""
    if isinstance(nest, kind):
        return change(nest)
    if isinstance(nest, list | tuple):
        items = [mapped(item, kind, change) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)
    if isinstance(nest, slice):
        return slice(*mapped((nest.start, nest.stop, nest.step), kind, change))
    return {key: mapped(item, kind, change) for key, item in nest.items()} if isinstance(nest, dict) else nest


def accounts_in(nest: Any) -> list[Account]:
    found: list[Account] = []
    mapped(nest, Account, found.append)
    return found


def values(nest: Any) -> Any:
    return mapped(nest, Account, lambda a: a.value[()] if a.value.ndim == 0 else a.value)


def move(function: Callable[..., Any], sources: Sequence[Account], *arguments: Any, **options: Any) -> Any:
    """`function` takes the sources and then the arguments, which may hold indices. It returns one array or several."""

    def moved(arrays: Sequence[Array], how: Any = None) -> Any:
        how = how or values((arguments, options))
        return function(*arrays, *how[0], **how[1])

    value = moved([a.value for a in sources])
    several = isinstance(value, list | tuple)
    if len(sources) > 1:
        sources = alike(value, *sources)
    parts = [value, *(moved([getattr(a, part) for a in sources]) for part in PARTS)]
    if several:
        return type(value)(Account(sources[0].trace, *map(np.asarray, each)) for each in zip(*parts, strict=True))
    result = Account(sources[0].trace, *map(np.asarray, parts))
    indices = accounts_in((arguments, options))
    if origin := _origin(indices):
        result = result.but(flags=result.flags | origin)
    if not any(index.has(ROUNDED).any() for index in indices):
        return result
    if len(sources) > 1 or any(index.value.dtype == bool for index in indices):
        return result.doubted(True)
    # The results that an index in doubt fetched are those that change with it.
    numbers = [np.arange(sources[0].value.size).reshape(sources[0].value.shape)]
    for other in _other_indices((arguments, options)):
        try:
            result = result.doubted(moved(numbers, other) != moved(numbers))
        except ValueError:  # It is no index, but a count that decides the shape.
            return result.doubted(True)
    return result


def _other_indices(nest: Any) -> Iterator[Any]:
    for end in (0, -1):
        yield mapped(nest, Account, lambda a, end=end: np.where(a.has(ROUNDED), end, a.value.astype(np.intp)))  # type: ignore[misc]


def _origin(indices: Sequence[Account]) -> int:
    """What an element inherits from the indices that fetch it. Those that come of positions alone leave it a copy."""
    flags = [int(flags_along(index.flags)) for index in indices]
    return int(flags_along(np.array([flag & (DATA | COMPUTED) for flag in flags if flag & DATA], np.uint8)))


def assign(target: Account, index: Any, source: Account) -> None:
    source, indices, at = cast(source, target.value.dtype), accounts_in(index), values(index)
    for part in ("value", *PARTS):
        getattr(target, part)[at] = getattr(source, part)
    if origin := _origin(indices):
        target.flags[...] |= np.uint8(origin)
    if any(a.has(ROUNDED).any() for a in indices):
        one_mask = len(indices) == 1 and indices[0].value.dtype == bool
        doubted = mapped(index, Account, lambda a: a.has(ROUNDED)) if one_mask else ...
        target.slack[doubted] = np.inf
        target.flags[doubted] |= INEXACT | COMPUTED


def cast(a: Account, dtype: Any) -> Account:
    """It may return `a` itself."""
    dtype, arithmetic = np.dtype(dtype), a.trace.arithmetic
    if dtype == a.value.dtype:
        return a
    if dtype.kind == "b":
        return compare(np.not_equal, a, given(a.trace, 0))
    if dtype.kind in "iu":
        limits, whole = np.iinfo(dtype), step(np.trunc, a) if a.is_real else a
        value = whole.value.astype(dtype)
        result = whole.but(value=value, mass=np.where(value == whole.value, whole.mass, finite_size(value)))
        # Integers wrap, but neither NumPy nor OpenCL says what becomes of a float that does not fit.
        fits = (whole.value - whole.reach() >= limits.min) & (whole.value + whole.reach() < float(limits.max + 1))
        return result.doubted(~fits & (a.is_real | a.has(ROUNDED)))
    if not is_real(dtype):
        raise Untraceable(f"a conversion to {dtype}")
    a = real(a)
    if precision_of(dtype).eps > 2 * arithmetic.unit:
        return step(lambda x: x.astype(dtype), a)
    value = a.value.astype(dtype)
    changed = (value != a.value) & ~np.isnan(value)
    result = a.but(value=value, depth=a.depth + changed, flags=a.flags | flag_if(changed, INEXACT | COMPUTED))
    return result.doubted(changed & np.isinf(value))
