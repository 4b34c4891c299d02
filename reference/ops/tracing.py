"""An error bound for any NumPy function, found by running it on arrays that keep account of their roundings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..elements import Array, element_type
from .bounds import Arithmetic, Expected, finite_size, spread

_LEEWAY = 4
"""A kernel may use other algebra than the reference, such as a reciprocal for a division."""
_TRIALS = 6

# The error that OpenCL allows, in units in the last place.
_ULPS = {"exp": 3, "exp2": 3, "expm1": 3, "log": 3, "log2": 3, "log1p": 2, "sqrt": 3, "reciprocal": 2.5, "tanh": 5}
_ULPS |= {"sin": 4, "cos": 4, "power": 16}
_COMPARISONS = {"greater", "greater_equal", "less", "less_equal", "equal", "not_equal"}
_CHOICES = {
    *("negative", "absolute", "fabs", "positive", "maximum", "minimum", "fmax", "fmin"),
    *("bitwise_and", "bitwise_or", "invert"),
}
_MOVES = {
    *("broadcast_to", "concatenate", "copy", "expand_dims", "flip", "moveaxis", "pad", "ravel", "repeat", "reshape"),
    *("roll", "sliding_window_view", "squeeze", "stack", "swapaxes", "take", "take_along_axis", "tile", "transpose"),
}
_COPYING_PADS = ("constant", "edge", "reflect", "symmetric", "wrap")
_PRODUCTS = {"matmul", "dot", "einsum", "tensordot"}


class _Untraceable(Exception):
    """The function does something that is not followed here."""


@dataclass(frozen=True)
class _Account(Arithmetic):
    """The arithmetic of one run of a function, with the reasons why that run is not exact in whole numbers."""

    inexact: set[str] = field(default_factory=set)

    def note(self, value: Array, mass: Array) -> None:
        if not (self.inexact or (np.array_equal(value, np.rint(value)) and np.all(mass <= 1 / self.unit))):
            self.inexact.add("value")


@dataclass(frozen=True, eq=False)
class Traced(NDArrayOperatorsMixin):
    """An array whose error is at most `slack`, and then `depth` roundings of `mass`."""

    arithmetic: _Account
    value: Array
    mass: Array
    slack: Array
    depth: float = 0
    moved: bool = False
    """Whether it holds nothing but the inputs' own bits."""

    def error(self, more_roundings: float = 0) -> Array:
        return self.slack + self.arithmetic.growth(_LEEWAY * (self.depth + more_roundings)) * self.most

    @property
    def most(self) -> Array:
        return np.asarray(self.mass + self.slack)

    @property
    def ones(self) -> Array:
        return np.ones(self.value.shape)

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise _Untraceable

    def __bool__(self) -> bool:
        raise _Untraceable

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> "Traced":
        return replace(self, value=self.value[index], mass=self.mass[index], slack=self.slack[index])

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.value, name)
        if name == "T":
            return np.transpose(self)
        if name in ("reshape", "transpose"):
            return lambda *axes: getattr(np, name)(self, axes[0] if len(axes) == 1 else axes or None)
        if name in (*_MOVES, "sum", "mean", "var", "std", "max", "min", "cumsum", "clip", "dot"):
            return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)
        raise AttributeError(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise _Untraceable
        if ufunc.__name__ in _PRODUCTS:
            return self.__array_function__(ufunc, (), inputs, {})
        a, b, name = self._operand(inputs[0]), self._operand(inputs[-1]), ufunc.__name__
        value, depth = ufunc(*_each(inputs, "value")), a.depth + b.depth
        if name in ("isnan", "isinf", "isfinite"):
            return value
        if name in _COMPARISONS:
            reach = a.error() + b.error()
            doubt = (reach > 0) & (abs(a.value - b.value) <= reach)
            return Traced(self.arithmetic, value, np.ones(value.shape), 1.0 * doubt) if doubt.any() else value
        if name in _CHOICES:
            mass, slack = np.maximum(a.mass, b.mass), np.maximum(a.slack, b.slack)
            return Traced(self.arithmetic, value, mass, slack, max(a.depth, b.depth))
        if name in ("add", "subtract"):
            return self._rounded(value, a.mass + b.mass, a.slack + b.slack, depth, 1)
        if name == "multiply":
            return self._rounded(value, a.mass * b.mass, a.slack * b.most + a.mass * b.slack, depth, 1)
        if name == "divide":
            return replace(a * b._through(np.reciprocal, "reciprocal"), value=value)
        constant_power = name == "power" and not isinstance(inputs[1], Traced)
        if name == "square" or (constant_power and np.array_equal(inputs[1], 2)):
            return a * a
        if constant_power:
            return a._through(lambda x: x ** inputs[1], name)
        if name in _ULPS and len(inputs) == 1:
            return a._through(ufunc, name)
        raise _Untraceable

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        name, parts = function.__name__, [part for part in _flat(arguments) if isinstance(part, Traced)]
        if name == "std":
            return np.sqrt(np.var(*arguments, **options))
        if name == "var" and len(arguments) <= 2:
            along = {key: option for key, option in options.items() if key != "ddof"}
            centred = arguments[0] - np.mean(*arguments, **{**along, "keepdims": True})
            mean = np.mean(centred * centred, *arguments[1:], **along)
            terms = centred.size / mean.size
            return mean * (terms / (terms - options["ddof"])) if options.get("ddof") else mean
        if name == "norm" and len(arguments) == 1 and "ord" not in options:
            return np.sqrt(np.sum(arguments[0] * arguments[0], **options))
        if name == "clip" and len(arguments) == 3:
            return np.minimum(np.maximum(arguments[0], arguments[1]), arguments[2])
        if name == "where":
            return self._where(*map(self._operand, arguments))
        if name == "pad" and (arguments[2:] or [options.get("mode", "constant")])[0] not in _COPYING_PADS:
            raise _Untraceable

        # A filler such as the -inf around a pooling window is exact, so it has no mass.
        unfilled = {key: option for key, option in options.items() if key not in ("constant_values", "initial")}

        def applied(part: str, to: Any = function) -> Array:
            return np.asarray(abs(to(*_each(arguments, part), **unfilled)))

        value, depth = function(*_each(arguments, "value"), **options), max(part.depth for part in parts)
        if name in _MOVES:
            mass = np.maximum(applied("mass"), finite_size(value))
            moved = all(part.moved for part in parts)
            return Traced(self.arithmetic, value, mass, applied("most") - applied("mass"), depth, moved)
        if name in ("max", "min", "amax", "amin"):
            return Traced(self.arithmetic, value, applied("mass", np.max), applied("slack", np.max), depth)
        if name in ("sum", "mean", "cumsum") and "initial" not in options:
            self.arithmetic.inexact.update({name} & {"mean"})
            terms = parts[0].size // np.size(value) + 5 if name == "mean" else applied("ones").max()
            return self._rounded(value, applied("mass"), applied("slack"), depth, terms)
        if name in _PRODUCTS and len(parts) == sum(isinstance(item, Traced | np.ndarray) for item in arguments):
            mass, roundings = applied("mass"), applied("ones").max() + len(parts)
            return self._rounded(value, mass, applied("most") - mass, sum(part.depth for part in parts), roundings)
        raise _Untraceable

    def _operand(self, operand: Any) -> "Traced":
        if isinstance(operand, Traced):
            return operand
        constant = np.asarray(operand, np.float64)
        return _given(constant, finite_size(constant), self.arithmetic)

    def _rounded(self, value: Array, mass: Array, slack: Array, depth: float, roundings: float) -> "Traced":
        """The result of so many more roundings. Each may underflow, and one that may overflow has no bound."""
        self.arithmetic.note(value, mass)
        slack = np.where(mass <= self.arithmetic.largest / 4, slack + 2 * roundings * self.arithmetic.tiny, np.inf)
        return Traced(self.arithmetic, value, mass, slack, depth + float(roundings))

    def _through(self, function: Callable[[Array], Array], name: str) -> "Traced":
        """A function that is not linear turns the error so far into slack. A kernel may rescale its argument."""
        value, reach = function(self.value), self.error(1)
        self.arithmetic.inexact.add(name)
        within_domain = (lambda x: np.sqrt(np.maximum(x, 0))) if name == "sqrt" else function
        slack = reach if name in ("sin", "cos") else spread(within_domain, self.value, reach)
        return self._rounded(value, abs(value), np.where(np.isfinite(reach), slack, np.inf), 0, 2 * _ULPS[name])

    def _where(self, condition: "Traced", a: "Traced", b: "Traced") -> "Traced":
        """Where the condition is in doubt, either side will do."""
        value, mass, slack = (np.where(condition.value, *_each((a, b), part)) for part in ("value", "mass", "slack"))
        either = abs(a.value - b.value) + a.error() + b.error()
        slack = np.where(condition.error() >= np.maximum(abs(condition.value), 1e-300), either, slack)
        return Traced(self.arithmetic, value, mass, slack, max(a.depth, b.depth))


def _given(value: Array, mass: Array, arithmetic: _Account) -> Traced:
    """An input or a constant, which is exact unless the accumulator cannot hold it or the device flushes it."""
    arithmetic.note(value, mass)
    flushed = arithmetic.flushes & (mass > 0) & (mass < arithmetic.least_normal)
    given = Traced(arithmetic, value, mass, arithmetic.tiny * flushed)
    if np.array_equal(value, value.astype(element_type(arithmetic.accumulator).stored), equal_nan=True):
        return given
    return given._rounded(value, mass, given.slack, 0, 1)


def _flat(arguments: Any) -> list[Any]:
    return [item for argument in arguments for item in (argument if isinstance(argument, list | tuple) else [argument])]


def _each(arguments: Any, part: str) -> Any:
    if isinstance(arguments, Traced):
        return getattr(arguments, part)
    return type(arguments)(_each(item, part) for item in arguments) if type(arguments) in (list, tuple) else arguments


def widened(array: Array) -> Array:
    """As an op's function gets it."""
    if array.dtype in (np.bool_, np.uint64):
        return array
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def expected_of(
    function: Callable[..., Any], inputs: Mapping[str, Array], arithmetic: Arithmetic, masses: Mapping[str, Array] = {}
) -> Expected:
    """The function's result on the named inputs, with a bound. Integer inputs are taken as exact.

    `masses` are for inputs that are themselves sums, as dequantised ones are: the sizes of their terms, added up.
    """
    with np.errstate(all="ignore"):
        floats = {name: x.astype(np.float64) for name, x in inputs.items() if x.dtype.kind == "f"}
        whole = {name: widened(x) for name, x in inputs.items() if name not in floats}

        def plainly(**changed: Array) -> Array:
            """On copies, since the function may work in place."""
            return np.asarray(function(**{name: x.copy() for name, x in (changed | whole).items()}))

        value = plainly(**floats)
        account = _Account(**vars(arithmetic))
        traced = {name: replace(_given(x, masses.get(name, abs(x)), account), moved=True) for name, x in floats.items()}
        try:
            result = function(**traced, **{name: x.copy() for name, x in whole.items()})
        except Exception:  # The function has just run on plain arrays, so it is the tracing that fell short.
            result = None
        if not isinstance(result, Traced):
            if value.dtype.kind != "f":
                return Expected(value, np.where(_feels_extremes(plainly, floats, value), np.inf, 0))
            radius = _estimate(plainly, floats, value, inputs, arithmetic)
        elif result.moved:
            # The way through float64 would quieten a signalling NaN.
            return Expected(plainly(**{name: inputs[name] for name in floats}))
        else:
            radius = result.error() if account.inexact or account.tolerance > 1 else np.zeros(value.shape)
    # NumPy and OpenCL need not agree on what an infinity or a NaN leads to.
    return Expected(
        value, np.where(np.isfinite(radius) & np.isfinite(value), radius, np.inf), not isinstance(result, Traced)
    )


def expected_of_each(
    function: Callable[..., Any], inputs: Mapping[str, Array], arithmetic: Arithmetic, masses: Mapping[str, Array] = {}
) -> list[Expected]:
    """As `expected_of`, for a function that returns an array or a tuple of arrays: one entry for each."""

    def results(**arrays: Any) -> tuple[Any, ...]:
        returned = function(**arrays)
        return tuple(returned) if isinstance(returned, tuple | list) else (returned,)

    def one(place: int) -> Expected:
        return expected_of(lambda **arrays: results(**arrays)[place], inputs, arithmetic, masses)

    with np.errstate(all="ignore"):
        count = len(results(**{name: widened(x).copy() for name, x in inputs.items()}))
    return [one(place) for place in range(count)]


def _estimate(
    function: Callable[..., Any],
    floats: Mapping[str, Array],
    value: Array,
    inputs: Mapping[str, Array],
    arithmetic: Arithmetic,
) -> Array:
    """The radius for a function that cannot be traced: see how far it moves when the inputs are jogged."""
    random, step = np.random.default_rng(0), 2.0**-20

    def change_when_jogging(share: float) -> Array:
        jogs = {name: random.uniform(-1, 1, x.shape) * (random.random(x.shape) < share) for name, x in floats.items()}
        return np.asarray(abs(function(**{name: x * (1 + step * jogs[name]) for name, x in floats.items()}) - value))

    slope = np.maximum.reduce([change_when_jogging(1) for _ in range(_TRIALS)]) / step
    # An output that feels a jog of one input in n is taken to sum up to 4n of them.
    most = max(n for x in inputs.values() for n in (*x.shape, x.size // value.size))
    terms = np.full(value.shape, min(4, most) if floats else most)
    for n in 4 ** np.arange(1, int(np.log2(most + 1) / 2) + 1):
        terms[change_when_jogging(1 / n) != 0] = min(4 * n, most)
    # Its steps are unknown, and one may be a sum of squares.
    squarable = 2.0**-63, np.sqrt(arithmetic.largest / (4 * most))
    slope = np.where(_feels_extremes(function, floats, value, *squarable), np.inf, slope)
    # The function's own constants may cancel, as in 1 + tanh(x), where no jog shows it; hence the 1.
    mass = abs(value) + np.sqrt(terms) * slope + 1
    return np.where(mass <= arithmetic.largest / 4, arithmetic.growth(_LEEWAY) * (terms + 16) * mass, np.inf)


def _feels_extremes(
    function: Callable[..., Any], floats: Mapping[str, Array], value: Array, least: float = 0, most: float = np.inf
) -> Array:
    """The outputs that change when each value that is neither 0 nor of a size within the limits becomes another."""
    feels = np.zeros(value.shape, bool)
    ordinary = {name: (x == 0) | (least < abs(x)) & (abs(x) < most) for name, x in floats.items()}
    if not all(mask.all() for mask in ordinary.values()):
        for stand_in in (np.nan, 1e30, -1e30):
            feels |= function(**{name: np.where(ordinary[name], x, stand_in) for name, x in floats.items()}) != value
    return feels
