"""Finds the rule for a call of NumPy. Operands come as accounts, or as plain arrays and numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import arithmetic, choices, functions
from .account import COMPUTED, DATA, ROUNDED, Account, Trace, Untraceable, given, is_real
from .moves import accounts_in, cast, mapped, move, values

_SIGNS = ("negative", "positive", "absolute", "fabs", "conjugate")
_COMPARISONS = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal")
EXTREMES = ("maximum", "minimum", "fmax", "fmin")

_UFUNCS: dict[str, Callable[..., Account]] = {
    **dict.fromkeys(functions.ULPS.keys() - {"reciprocal"}, functions.through),
    **dict.fromkeys(("add", "subtract"), arithmetic.add),
    "multiply": arithmetic.multiply,
    "divide": arithmetic.divide,
    **dict.fromkeys(("power", "float_power", "arctan2", "hypot"), functions.through_both),
    **dict.fromkeys(_SIGNS, choices.signed),
    **dict.fromkeys(EXTREMES, lambda ufunc, a, b: choices.select(ufunc, np.bitwise_or, a, b)),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "sign"), choices.step),
    **dict.fromkeys(_COMPARISONS, choices.compare),
    **dict.fromkeys(("isnan", "isinf", "isfinite", "signbit"), choices.classify),
}

MOVES = {
    *("array_split", "broadcast_to", "compress", "copy", "delete", "diag", "diagflat", "diagonal", "dsplit"),
    *("expand_dims", "flip", "fliplr", "flipud", "hsplit", "matrix_transpose", "moveaxis", "ravel", "repeat"),
    *("reshape", "resize", "roll", "rollaxis", "rot90", "sliding_window_view", "split", "squeeze", "swapaxes", "take"),
    *("take_along_axis", "tile", "transpose", "tril", "triu", "unstack", "vsplit"),
}
_JOINS = ("column_stack", "concatenate", "dstack", "hstack", "stack", "vstack")
_PRODUCTS = ("convolve", "correlate", "dot", "inner", "kron", "matmul", "matvec", "outer", "tensordot", "vdot")
_COPYING_PADS = ("constant", "edge", "reflect", "symmetric", "wrap")


def lifted(trace: Trace, operand: Any) -> Account:
    if isinstance(operand, Account):
        return operand
    if accounts_in(operand):
        return move(lambda *items: np.stack(items), [lifted(trace, item) for item in operand])  # type: ignore[no-any-return]
    return given(trace, operand)


def _lifted_together(trace: Trace, operands: Any) -> list[Account]:
    """A Python number takes the type of the arrays that it meets."""
    arrays = [item if type(item) in (int, float) else lifted(trace, item) for item in operands]
    dtype = np.result_type(*values(arrays))

    def number(item: Any) -> Account:
        fits = is_real(dtype) or (dtype.kind in "iu" and np.iinfo(dtype).min <= item <= np.iinfo(dtype).max)
        return given(trace, np.array(item, dtype if fits else None))

    return [item if isinstance(item, Account) else number(item) for item in arrays]


def is_plain(a: Account) -> bool:
    """Whether its account can be dropped: it is exact integers, or constants."""
    return not a.has(DATA if a.is_real else ROUNDED).any()


def element_wise(trace: Trace, ufunc: np.ufunc, inputs: Any) -> Account | None:
    """None if there is no rule."""
    name, operands = ufunc.__name__, _lifted_together(trace, inputs)
    whole = not any(a.is_real for a in operands)
    logic = all(a.value.dtype == bool for a in operands) and name in ("add", "multiply")
    if whole and (logic or name == "power" or (name not in _UFUNCS and _keeps_integers(ufunc, operands))):
        return choices.discrete(ufunc, *operands)
    if name == "power" and operands[1].value.ndim == 0 and not operands[1].has(DATA | ROUNDED):
        base, exponent = cast(operands[0], np.result_type(*values(operands))), operands[1].value
        if exponent in (1, 2):
            return base.but() if exponent == 1 else arithmetic.multiply(np.multiply, base, base)
        if exponent == 0.5:
            return functions.through(np.sqrt, base)
    return _UFUNCS[name](ufunc, *operands) if name in _UFUNCS else None


def _keeps_integers(ufunc: np.ufunc, operands: list[Account]) -> bool:
    return ufunc.nout == 1 and ufunc.resolve_dtypes((*(a.value.dtype for a in operands), None))[-1].kind in "iub"


def _join(function: Any, trace: Trace, arrays: Any, *arguments: Any, dtype: Any = None, **options: Any) -> Any:
    if isinstance(arrays, Account):
        arrays = move(list, [arrays])
    joined = move(lambda *parts: function(parts, *arguments, **options), [lifted(trace, a) for a in arrays])
    return joined if dtype is None else cast(joined, dtype)


def _block(function: Any, trace: Trace, arrays: Any) -> Any:
    nest = mapped(arrays, (np.ndarray, np.generic, int, float), partial(given, trace))

    def block(*parts: Any) -> Any:
        items = iter(parts)
        return function(mapped(nest, Account, lambda _: next(items)))

    return move(block, accounts_in(nest))


def _pad(function: Any, trace: Trace, array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    array, widths = lifted(trace, array), values(pad_width)
    if mode not in _COPYING_PADS or options.get("reflect_type", "even") != "even":
        raise Untraceable(f"numpy.pad with mode={mode!r}, which computes its padding")
    if mode != "constant":
        return move(lambda x: function(x, widths, mode), [array])
    filler = cast(lifted(trace, options.get("constant_values", 0)), array.value.dtype)
    return move(lambda x, fill: function(x, widths, constant_values=fill), [array, filler])


def _insert(function: Any, trace: Trace, arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    target = lifted(trace, arr)
    sources = [target, cast(lifted(trace, values), target.value.dtype)]
    return move(lambda x, new, index: function(x, index, new, axis), sources, obj)


def _product(function: Any, trace: Trace, a: Any, b: Any, *arguments: Any, **options: Any) -> Account:
    operands = [lifted(trace, a), lifted(trace, b)]
    return arithmetic.contraction(lambda x, y: function(x, y, *arguments, **options), operands)


def _einsum(function: Any, trace: Trace, *arguments: Any, **options: Any) -> Any:
    """The subscripts come first as a string, or as a list after each operand."""
    places = range(1, len(arguments)) if isinstance(arguments[0], str) else range(0, len(arguments) - 1, 2)
    operands = [lifted(trace, arguments[place]) for place in places]

    def einsum(*arrays: Any) -> Any:
        filled = dict(enumerate(arguments)) | dict(zip(places, arrays, strict=True))
        return function(*filled.values(), **options)

    if len(operands) == 1 and np.all(einsum(np.ones(operands[0].value.shape)) == 1):
        return move(einsum, operands)
    return arithmetic.contraction(einsum, operands)


def _like(function: Any, trace: Trace, prototype: Any, *arguments: Any, **options: Any) -> Account:
    made = (np.zeros_like if function is np.empty_like else function)(values(prototype), *arguments, **options)
    return given(trace, made)


def _full_like(_: Any, trace: Trace, a: Any, fill_value: Any, *arguments: Any, **options: Any) -> Account:
    empty = np.empty_like(values(a), *arguments, **options)
    return cast(lifted(trace, fill_value), empty.dtype).each(lambda x: np.full(empty.shape, x, x.dtype))


def _each_alone(function: Any, trace: Trace, *arrays: Any, **options: Any) -> Any:
    """For a function that takes several arrays, and returns each of them moved."""
    sources = [lifted(trace, array) for array in arrays]
    if len(sources) == 1:
        return move(function, sources, **options)

    def one(place: int, part: Any) -> Any:
        return function(*(part if n == place else a.value for n, a in enumerate(sources)), **options)[place]

    return tuple(a.each(partial(one, place)) for place, a in enumerate(sources))


def _where(_: Any, trace: Trace, condition: Any, *sides: Any) -> Any:
    condition = cast(lifted(trace, condition), bool)
    if sides:
        return choices.where(condition, *_lifted_together(trace, sides))
    return tuple(
        given(trace, places, DATA).doubted(condition.has(ROUNDED).any()) for places in condition.value.nonzero()
    )


def _decision(function: Any, trace: Trace, *arguments: Any, **options: Any) -> Account:
    """For indices that come of comparisons. They are sure if every operand is exact."""
    doubt = any(a.reach().any() or choices.unordered(a).any() for a in accounts_in((arguments, options)))
    return given(trace, function(*values(arguments), **values(options)), DATA | COMPUTED).doubted(doubt)


def _on_first(rule: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function, trace, a, *arguments, **options: rule(function, lifted(trace, a), *arguments, **options)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(MOVES, _on_first(lambda function, a, *rest, **options: move(function, [a], *rest, **options))),
    **dict.fromkeys(_JOINS, _join),
    **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "meshgrid"), _each_alone),
    **dict.fromkeys((*_PRODUCTS, "vecdot", "vecmat"), _product),
    **dict.fromkeys(("zeros_like", "ones_like", "empty_like"), _like),
    **dict.fromkeys(("argmax", "argmin"), _on_first(choices.place_of_extreme)),
    **dict.fromkeys(("argpartition", "searchsorted", "digitize", "lexsort", "isin"), _decision),
    "append": lambda function, trace, arr, values, axis=None: move(
        function, [lifted(trace, arr), lifted(trace, values)], axis
    ),
    "argsort": _on_first(lambda _, *arguments, **options: choices.order(*arguments, **options)),
    "sort": _on_first(lambda _, *arguments, **options: choices.sort(*arguments, **options)),
    "astype": _on_first(lambda _, a, dtype, **__: cast(a, dtype).but()),
    "block": _block,
    "einsum": _einsum,
    "full_like": _full_like,
    "insert": _insert,
    "nonzero": _where,
    "pad": _pad,
    "where": _where,
}
"""By name. A rule takes NumPy's function, the trace, and the call's arguments."""
