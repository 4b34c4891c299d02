"""The array that a function is run on. It hands each call of NumPy to a rule or to another spelling."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...elements import Array
from . import arithmetic, choices, functions, spellings
from .account import COMPUTED, DATA, ROUNDED, Account, Trace, Untraceable, given, is_real
from .moves import accounts_in, assign, cast, mapped, move, values
from .rules import EXTREMES, FUNCTIONS, MOVES, element_wise, is_plain, lifted
from .spellings import SPELLINGS

_MOST_STEPS = 20_000
"""A Python loop over single elements would take minutes to trace."""

_REDUCTIONS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
_REDUCTIONS |= {"amax": np.maximum, "amin": np.minimum}
_SCANS = {"cumsum": np.add, "cumprod": np.multiply}
_METHODS = {*MOVES, *_REDUCTIONS, *_SCANS, "all", "any", "argmax", "argmin", "argpartition", "argsort", "choose"}
_METHODS |= {"clip", "conj", "dot", "mean", "nonzero", "round", "searchsorted", "std", "trace", "var"}
_ABOUT_SHAPE = ("shape", "ndim", "size", "result_type", "can_cast", "iscomplexobj", "isrealobj")


class Traced(NDArrayOperatorsMixin):
    __slots__ = ("account",)

    def __init__(self, account: Account) -> None:
        self.account = account

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        call = partial(_ufunc, self.account.trace, ufunc, method)
        return self._call(call, getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        if function.__name__ in _ABOUT_SHAPE:
            return function(*values(opened(arguments)), **options)
        return self._call(partial(_function, self.account.trace, function), function, arguments, options)

    def _call(self, traced: Callable[..., Any], plain: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        self._count()
        options = dict(options)
        out = options.pop("out", None)
        out = out[0] if isinstance(out, tuple) else out
        if out is not None and "where" in options and plain.__name__ == "__call__":
            mask = options.pop("where")
            result = np.where(mask, plain(*arguments, **options), out)
        else:
            try:
                result = traced(*arguments, **options)
            except (Untraceable, TypeError):
                if not all(map(is_plain, accounts_in(opened((arguments, options))))):
                    raise
                result = self._plainly(plain, arguments, options)
        if out is None:
            return result
        out[...] = result
        return out

    def _count(self) -> None:
        self.account.trace.steps += 1
        if self.account.trace.steps > _MOST_STEPS:
            raise Untraceable(f"a loop of more than {_MOST_STEPS} calls of NumPy")

    def _plainly(self, function: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        """Any function can be run on exact integers and constants. What comes of them counts as given."""
        arguments, options = opened((arguments, dict(options)))
        from_data = any(a.has(DATA).any() for a in [self.account, *accounts_in((arguments, options))])

        def traced(array: Array) -> Traced:
            if from_data and is_real(array.dtype):
                raise Untraceable(_name(function))
            return Traced(given(self.account.trace, array, DATA * from_data | COMPUTED * is_real(array.dtype)))

        # Read-only, so that the function cannot change a value behind its account.
        arguments, options = mapped((arguments, options), Account, lambda a: np.broadcast_to(a.value, a.value.shape))
        return mapped(function(*arguments, **options), np.ndarray, traced)

    def _plain(self, use: str) -> Array:
        if not is_plain(self.account):
            raise Untraceable(use)
        return self.account.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._plain("a conversion to a plain array"), dtype)

    def __bool__(self) -> bool:
        truth = cast(self.account, bool)
        if truth.has(ROUNDED).any():
            raise Untraceable("an `if` on a comparison that rounding can turn")
        return bool(truth.value)

    def __float__(self) -> float:
        return float(self._plain("a conversion to a Python float"))

    def __int__(self) -> int:
        return int((self.astype(np.int64) if self.account.is_real else self)._plain("an int() that rounding can turn"))

    def __index__(self) -> int:
        return self._plain("an index that rounding can turn").__index__()

    def __len__(self) -> int:
        return len(self.account.value)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[n] for n in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        self._count()
        return Traced(move(lambda x, at: x[at], [self.account], opened(index)))

    def __setitem__(self, index: Any, source: Any) -> None:
        self._count()
        if isinstance(index, Traced) and index.dtype == bool and index.shape == self.shape and not np.ndim(source):
            index, source = ..., np.where(index, source, self)
        assign(self.account, opened(index), lifted(self.account.trace, opened(source)))

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides"):
            return getattr(self.account.value, name)
        if name in ("T", "mT", "real"):
            return Traced(self.account.each(lambda x: getattr(x, name)))
        if name in ("reshape", "transpose", "flatten", "copy"):
            method = lambda x, *arguments, **options: getattr(x, name)(*arguments, **options)  # noqa: E731
            return lambda *arguments, **options: Traced(move(method, [self.account], *opened(arguments), **options))
        if name in _METHODS and name not in ("compress", "resize"):
            return partial(getattr(np, name), self)
        if name.startswith("__") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if name in ("put", "partition", "resize", "setfield"):  # They would change the value behind its account.
            raise Untraceable(f"ndarray.{name}")
        return getattr(self._plain(f"ndarray.{name}"), name)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> "Traced":
        return Traced(cast(self.account, dtype).but())

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)


def opened(nest: Any) -> Any:
    return mapped(nest, Traced, lambda array: array.account)


def _name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return (
            f"the ufunc {owner.__name__}"
            if function.__name__ == "__call__"
            else f"{owner.__name__}.{function.__name__}"
        )
    return f"{function.__module__}.{function.__name__}"


def _function(trace: Trace, function: Any, *arguments: Any, **options: Any) -> Any:
    name = function.__name__
    if not str(getattr(function, "__module__", "numpy")).startswith("numpy"):
        raise Untraceable(_name(function))
    if name in _REDUCTIONS:
        a, axis, *rest = (*arguments, options.pop("axis", None)) if len(arguments) == 1 else arguments
        return _reduce(_REDUCTIONS[name], a, axis, *rest, **options)
    if name in _SCANS:
        a, axis, *rest = (*arguments, options.pop("axis", None)) if len(arguments) == 1 else arguments
        return _accumulate(_SCANS[name], np.ravel(a) if axis is None else a, axis or 0, *rest, **options)
    if name == "mean":
        return _mean(*arguments, **options)
    if name in FUNCTIONS:
        return mapped(FUNCTIONS[name](function, trace, *opened(arguments), **opened(options)), Account, Traced)
    if name in SPELLINGS:
        return SPELLINGS[name](*arguments, **options)
    raise Untraceable(_name(function))


def _ufunc(trace: Trace, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if method == "__call__":
        if dtype := options.pop("dtype", None):
            inputs = tuple(Traced(cast(lifted(trace, opened(x)), dtype)) for x in inputs)
        if name in FUNCTIONS:
            return Traced(FUNCTIONS[name](ufunc, trace, *opened(inputs), **options))
        if name.endswith(" (vectorized)"):
            return of_math(name.split()[0], lambda x: np.asarray(ufunc(x), np.float64), inputs)
        if not options.keys() - {"casting", "order"}:
            if result := element_wise(trace, ufunc, opened(inputs)):
                return Traced(result)
            if name in SPELLINGS:
                return SPELLINGS[name](*(Traced(lifted(trace, opened(x))) for x in inputs))
    elif method == "outer":
        return ufunc(np.reshape(inputs[0], np.shape(inputs[0]) + (1,) * np.ndim(inputs[1])), inputs[1], **options)
    elif method == "reduce":
        return _reduce(ufunc, *inputs, **options)
    elif method == "accumulate":
        return _accumulate(ufunc, *inputs, **options)
    elif method == "at" and isinstance(inputs[0], Traced) and len(inputs) == 3:
        return spellings.at(ufunc, *inputs)
    raise Untraceable(_name(getattr(ufunc, method)))


def of_math(name: str, function: Callable[[Array], Array], inputs: Any) -> Traced:
    """NumPy lacks the error function, so people vectorise Python's."""
    if name not in ("erf", "erfc"):
        raise Untraceable(f"the vectorised function {name}")
    return Traced(functions.through(function, inputs[0].account, name))


def _reduce(ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None, keepdims: bool = False, **options: Any) -> Any:
    name, a = ufunc.__name__, a if dtype is None else a.astype(dtype)
    if name in ("logical_or", "logical_and"):
        return SPELLINGS["any" if name == "logical_or" else "all"](a, axis, keepdims=keepdims, **options)
    if options:
        return spellings.reduction(ufunc.reduce, ufunc.identity, ufunc)(a, axis, keepdims, **options)
    if name in EXTREMES:
        return Traced(choices.extreme(ufunc, a.account, axis, keepdims))
    if name in ("add", "multiply"):
        return Traced((arithmetic.total if name == "add" else arithmetic.product)(a.account, axis, keepdims))
    return np.take(spellings.accumulate(ufunc, a, axis), [-1] if keepdims else -1, axis)


def _accumulate(ufunc: np.ufunc, a: Any, axis: int = 0, dtype: Any = None) -> Any:
    name, a = ufunc.__name__, a if dtype is None else a.astype(dtype)
    if name in EXTREMES:
        return Traced(choices.running_extreme(ufunc, a.account, axis))
    if name in ("add", "multiply"):
        return Traced((arithmetic.running_total if name == "add" else arithmetic.running_product)(a.account, axis))
    return spellings.accumulate(ufunc, a, axis)


def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    a = a if dtype is None else a.astype(dtype)
    if where is not True:
        return spellings.masked_mean(a, axis, keepdims, where)
    return Traced(arithmetic.mean(a.account, axis, keepdims))
