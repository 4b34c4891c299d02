"""An error bound for any NumPy function, found by running it on arrays that keep account of their roundings."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..dtypes import Array
from .bounds import Arithmetic, Expected, finite_size

_LEEWAY = 4
"""A kernel may use other algebra than the reference, such as a reciprocal for a division."""
_TRIALS = 6

# The size of the slope, given x and f(x), and the error that OpenCL allows in units in the last place.
_SMOOTH: dict[str, tuple[Callable[[Array, Array], Array | float], float]] = {
    "exp": (lambda x, y: y, 3),
    "exp2": (lambda x, y: y, 3),
    "expm1": (lambda x, y: y + 1, 3),
    "log": (lambda x, y: 1 / x, 3),
    "log2": (lambda x, y: 1.5 / x, 3),
    "log1p": (lambda x, y: 1 / (1 + x), 2),
    "sqrt": (lambda x, y: np.where(y == 0, 0, 0.5 / y), 3),
    "square": (lambda x, y: 2 * x, 0.5),
    "reciprocal": (lambda x, y: y * y, 2.5),
    "tanh": (lambda x, y: 1 - y * y, 5),
    "sin": (lambda x, y: 1, 4),
    "cos": (lambda x, y: 1, 4),
}
_COMPARISONS = {"greater", "greater_equal", "less", "less_equal", "equal", "not_equal", "isnan", "isinf", "isfinite"}
_MOVES = {
    *("broadcast_to", "concatenate", "copy", "expand_dims", "flip", "moveaxis", "pad", "ravel", "repeat", "reshape"),
    *("roll", "sliding_window_view", "squeeze", "stack", "swapaxes", "take", "take_along_axis", "tile", "transpose"),
}
_PRODUCTS = {"matmul", "dot", "einsum", "tensordot"}


class _Untraceable(Exception):
    """The function does something that is not followed here."""


class Traced(NDArrayOperatorsMixin):
    """An array whose error is at most `depth` roundings of `mass`. A `depth` of 0 is exact."""

    def __init__(self, value: Any, mass: Any, depth: float, moved: bool = False) -> None:
        self.value, self.mass, self.depth = np.asarray(value), np.asarray(mass), depth
        self.moved = moved
        """Whether it holds nothing but the inputs' own bits."""

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise _Untraceable

    def __bool__(self) -> bool:
        raise _Untraceable

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.value[index], self.mass[index], self.depth, self.moved)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.value, name)
        if name == "T":
            return np.transpose(self)
        if name in ("reshape", "transpose"):
            return lambda *axes: getattr(np, name)(self, axes[0] if len(axes) == 1 else axes or None)
        if name in (*_MOVES, "sum", "mean", "var", "max", "min", "cumsum", "clip", "dot"):
            return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)
        raise AttributeError(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise _Untraceable
        if ufunc.__name__ in _PRODUCTS:
            return self.__array_function__(ufunc, (), inputs, {})
        a, b, name = _traced(inputs[0]), _traced(inputs[-1]), ufunc.__name__
        value, depth = ufunc(*_each(inputs, "value")), a.depth + b.depth + 1
        if name in _COMPARISONS:
            return value
        if name in ("negative", "absolute", "fabs", "positive", "maximum", "minimum", "fmax", "fmin"):
            return Traced(value, np.maximum(a.mass, b.mass), max(a.depth, b.depth))
        if name in ("add", "subtract"):
            return Traced(value, a.mass + b.mass, depth)
        if name == "multiply":
            return Traced(value, a.mass * b.mass, depth)
        if name == "divide":
            return Traced(value, (a.mass + abs(value) * b.mass) / abs(b.value), depth + 4)
        if name == "power" and not isinstance(inputs[1], Traced):
            return Traced(value, abs(b.value * a.value ** (b.value - 1.0)) * a.mass + abs(value), a.depth + 32)
        if name not in _SMOOTH:
            raise _Untraceable
        slope, ulps = _SMOOTH[name]
        return Traced(value, np.abs(slope(a.value, value)) * a.mass + abs(value), a.depth + 2 * ulps)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        name, parts = function.__name__, [part for part in _flat(arguments) if isinstance(part, Traced)]
        if name == "var" and len(arguments) == 1 and "ddof" not in options:
            centred = arguments[0] - np.mean(arguments[0], options.get("axis"), keepdims=True)
            return np.mean(centred * centred, **options)
        if name == "clip" and len(arguments) == 3:
            return np.minimum(np.maximum(arguments[0], arguments[1]), arguments[2])
        value, depth = function(*_each(arguments, "value"), **options), max(part.depth for part in parts)
        if name == "where":
            return Traced(value, np.where(arguments[0], *(_traced(side).mass for side in arguments[1:])), depth)
        if name in _MOVES:
            # A filler such as the -inf around a pooling window is exact, so it has no mass.
            plain = {key: option for key, option in options.items() if key != "constant_values"}
            return Traced(value, abs(function(*_each(arguments, "mass"), **plain)), depth, all(p.moved for p in parts))
        if name in ("max", "min", "amax", "amin"):
            return Traced(value, np.max(*_each(arguments, "mass"), **options), depth)
        if name in ("sum", "mean", "cumsum"):
            terms = parts[0].size if name == "cumsum" else parts[0].size // np.size(value)
            return Traced(value, function(*_each(arguments, "mass"), **options), depth + terms + 5 * (name == "mean"))
        if name in _PRODUCTS and len(parts) == sum(isinstance(item, Traced | np.ndarray) for item in arguments):
            terms = float(np.max(function(*_each(arguments, "ones"), **options)))
            depth = sum(part.depth + 1 for part in parts) + terms
            return Traced(value, function(*_each(arguments, "mass"), **options), depth)
        raise _Untraceable

    @property
    def ones(self) -> Array:
        return np.ones(self.value.shape)


def _traced(operand: Any) -> Traced:
    if isinstance(operand, Traced):
        return operand
    constant = np.asarray(operand, np.float64)
    return Traced(
        constant,
        finite_size(np.atleast_1d(constant)).reshape(constant.shape),
        float(np.any(constant != constant.astype(np.float32))),
    )


def _flat(arguments: Any) -> list[Any]:
    return [item for argument in arguments for item in (argument if isinstance(argument, list | tuple) else [argument])]


def _each(arguments: Any, field: str) -> Any:
    if isinstance(arguments, Traced):
        return getattr(arguments, field)
    return type(arguments)(_each(item, field) for item in arguments) if type(arguments) in (list, tuple) else arguments


def expected_of(function: Callable[..., Any], inputs: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
    """The function's result on the named inputs, with a bound. Integer inputs are taken as exact."""
    floats = {name: x.astype(np.float64) for name, x in inputs.items() if x.dtype.kind == "f"}
    whole = {name: x.astype(np.int64) for name, x in inputs.items() if name not in floats}
    with np.errstate(all="ignore"):
        value = np.asarray(function(**{name: x.copy() for name, x in (floats | whole).items()}))
        try:
            result = function(**{name: Traced(x, abs(x), 0, moved=True) for name, x in floats.items()}, **whole)
        except Exception:  # The function has just run on plain arrays, so it is the tracing that fell short.
            result = None
        if not isinstance(result, Traced):
            if value.dtype.kind != "f":
                return Expected(value, np.zeros(value.shape))
            result = _estimate(lambda **changed: function(**changed, **whole), floats, value, inputs)
        if result.moved:
            return Expected(value)
        # Anything that is computed may underflow; what is only compared and chosen may be flushed.
        underflow = arithmetic.least_normal * (result.depth + 1) if result.depth or arithmetic.flushes else 0
        radius = arithmetic.growth(_LEEWAY * result.depth) * result.mass + underflow
    # NumPy and OpenCL need not agree on what an infinity or a NaN leads to, nor on where a step overflows.
    return Expected(value, np.where((result.mass <= arithmetic.largest / 4) & np.isfinite(value), radius, np.inf))


def _estimate(
    function: Callable[..., Any], floats: Mapping[str, Array], value: Array, inputs: Mapping[str, Array]
) -> Traced:
    """For a function that cannot be traced: see how far it moves when the inputs are jogged."""
    random, step = np.random.default_rng(0), 2.0**-20
    terms = max(max(*x.shape, x.size // value.size) for x in inputs.values())
    slope = np.zeros(value.shape)
    for _ in range(_TRIALS):
        jogged = function(**{name: x * (1 + step * random.uniform(-1, 1, x.shape)) for name, x in floats.items()})
        slope = np.maximum(slope, abs(jogged - value) / step)
    if not all(np.isfinite(x).all() for x in floats.values()):
        # What an output depends on shows when every value that is not finite becomes a NaN, or a number.
        for stand_in in (np.nan, 1e30, -1e30):
            other = function(**{name: np.where(np.isfinite(x), x, stand_in) for name, x in floats.items()})
            slope[other != value] = np.inf
    # The function's own constants may cancel, as in 1 + tanh(x), where no jog shows it; hence the 1.
    return Traced(value, abs(value) + np.sqrt(terms) * slope + 1, terms + 16)
