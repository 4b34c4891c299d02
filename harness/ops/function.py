"""Calls an op's NumPy function, and bounds the error of what it returns."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Shapes
from pitchspec.harness.user_code.blame import blaming
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.errors import unknown
from pitchspec.reference.ops.bounds import Arithmetic, Expected, judged
from pitchspec.reference.ops.tracing import expected_of, expected_of_each

Function = Callable[..., Any]

_LAST_ROUNDINGS = 16
"""The number of roundings in f16 that may carry a result which only just fits over the largest number."""


class Caller:
    """A function whose first arguments are the inputs, and whose others are filled by name."""

    def __init__(self, function: Function, inputs: Sequence[str], known: Collection[str]) -> None:
        self._function, self._inputs = function, inputs
        arguments = list(inspect.signature(function).parameters.values())
        self._takes_settings = bool(arguments) and arguments[-1].kind == inspect.Parameter.VAR_KEYWORD
        if self._takes_settings:
            arguments.pop()
        if arguments and arguments[0].kind == inspect.Parameter.VAR_POSITIONAL:
            arguments = arguments[:1] * len(inputs) + arguments[1:]
        if len(arguments) < len(inputs):
            raise CannotCheck(f"{function.__name__} takes fewer arguments than the {len(inputs)} declared inputs")
        for argument in arguments[len(inputs) :]:
            if argument.name not in known and argument.default is argument.empty:
                raise CannotCheck(f"{function.__name__}: {unknown('size or parameter', argument.name, known)}")
        self.names = [argument.name for argument in arguments[len(inputs) :] if argument.name in known]

    def __call__(self, settings: Values, given: Mapping[str, Any]) -> Any:
        """An operand that the case lacks is None."""
        keywords = {name: given[name] if name in given else settings.get(name) for name in self.names}
        return self._function(
            *map(given.get, self._inputs), **{**(settings if self._takes_settings else {}), **keywords}
        )


class Reference:
    def __init__(
        self,
        function: Function,
        bound: Function | None,
        alternatives: Function | None,
        operands: Sequence[Operand],
        settings: Collection[str],
    ) -> None:
        self._settings = settings
        self._outputs = [operand.name for operand in operands if operand.is_output]
        inputs = [operand.name for operand in operands if operand.role == "input"]
        code = inspect.unwrap(function).__code__
        self.file, self._origin = code.co_filename, f"{code.co_filename}:{code.co_firstlineno}: {function.__name__}"
        self._function = Caller(function, inputs, [*settings, *self._outputs, "arithmetic", "layouts", "dtypes"])
        self.in_place = [name for name in self._outputs if name in self._function.names]
        self._bound = bound and Caller(bound, inputs, [*settings, "result", *self.in_place])
        self._alternatives = alternatives and Caller(alternatives, inputs, [*settings, "layouts", "dtypes"])
        self._bounds_itself = "arithmetic" in self._function.names and "arithmetic" not in settings
        self.own_bound = self._bounds_itself or bound is not None

    def expect(
        self,
        values: Values,
        shapes: Shapes,
        arrays: Mapping[str, Array],
        arithmetic: Arithmetic,
        masses: Mapping[str, Array] = {},
    ) -> dict[str, Expected]:
        found = self._expect(values, shapes, arrays, arithmetic, masses)
        if arithmetic.largest_held == arithmetic.largest or self._bound:
            return found
        # The bound of a long sum in f16 is so wide that it takes in an infinity. That of f32 says which results fit.
        dtypes = {name: values[name].partition(":")[0] for name in found}
        if doubtful := [name for name in found if _may_hide_overflow(found[name], dtypes[name])]:
            wide = self._expect(values, shapes, arrays, replace(arithmetic, accumulator="f32"), masses)
            for name in doubtful:
                most = element_type(dtypes[name]).limits[1] / (1 + _LAST_ROUNDINGS * arithmetic.unit)
                found[name] = found[name]._replace(finite=_reach(wide[name]) <= most)
        return found

    def _expect(
        self,
        values: Values,
        shapes: Shapes,
        arrays: Mapping[str, Array],
        arithmetic: Arithmetic,
        masses: Mapping[str, Array],
    ) -> dict[str, Expected]:
        # A kernel sees a real parameter as a float.
        settings = {key: float(np.float32(v)) if isinstance(v := values[key], float) else v for key in self._settings}
        formats = {name: values[name].split(":") for name in shapes}
        facts = {
            "dtypes": {n: form[0] for n, form in formats.items()},
            "layouts": {n: f[1] for n, f in formats.items()},
        }
        facts = {name: fact for name, fact in facts.items() if name not in settings}
        inputs = {name: array.reshape(tuple(shapes[name].values())) for name, array in arrays.items()}
        declared = {name: tuple(shapes[name].values()) for name in self._outputs if name in shapes}

        def each(returned: Any) -> list[Any]:
            """One for each output that the case has."""
            if len(self._outputs) == 1:
                return [returned]
            count = len(returned) if type(returned) in (tuple, list) else 1
            if count == len(self._outputs):
                return [result for name, result in zip(self._outputs, returned, strict=True) if name in declared]
            if count != len(declared):
                raise CannotCheck(f"it returned {count} arrays, but its outputs are {', '.join(declared)}")
            return list(returned) if type(returned) in (tuple, list) else [returned]

        def shaped(result: Any, name: str) -> Any:
            fits = hasattr(result, "shape") and _squeezed(result.shape) == _squeezed(declared[name])
            if not fits or result.dtype.kind not in "fiub":
                found = f"{result.dtype} {result.shape}" if hasattr(result, "shape") else type(result).__name__
                given = ", ".join(str(x.shape) for x in inputs.values())
                what = "the output" if name == "output" else name
                raise CannotCheck(
                    f"for {given} it returned {found}, but {what} is declared as {declared[name]} numbers"
                )
            return result.reshape(declared[name])

        def results(**tensors: Any) -> tuple[Any, ...]:
            return tuple(map(shaped, each(self._function(settings, facts | tensors)), declared))

        with blaming(self.file, self._origin), np.errstate(all="ignore"):
            if self._bounds_itself:
                returned = each(self._function(settings, {**facts, **inputs, "arithmetic": arithmetic}))
                found = list(map(_checked, returned, declared.values()))
            elif self._bound:
                exact = [np.asarray(result) for result in results(**_widened(inputs))]
                copies = tuple(value.copy() for value in exact)
                radii = self._bound(settings, _widened(inputs) | {"result": copies if copies[1:] else copies[0]})
                found = [_within(value, radius, arithmetic) for value, radius in zip(exact, each(radii), strict=True)]
                if any(np.isinf(x).any() for x in inputs.values()):
                    # The steps are unknown, and a kernel's may take an infinite input from itself.
                    found = [expected.allowing(np.isinf(expected.value), np.nan) for expected in found]
            elif len(declared) == 1:
                found = [expected_of(lambda **tensors: results(**tensors)[0], inputs, arithmetic, masses)]
            else:
                found = expected_of_each(results, inputs, arithmetic, masses)
            if self._alternatives:
                others = each(self._alternatives(settings, facts | _widened(inputs)))
                for place, name in enumerate(declared):
                    found[place] = found[place].allowing(True, *(shaped(other, name) for other in others[place]))
        if masses:  # Unpacking a block takes a product and a sum, so even a copy is not one of bits.
            found = [e._replace(radius=arithmetic.growth(2) * abs(e.value)) if e.radius is None else e for e in found]
        return dict(zip(declared, found, strict=True))


def _reach(expected: Expected) -> Array:
    """The greatest size of a result that conforms."""
    return np.asarray(abs(expected.value) + (0 if expected.radius is None else expected.radius))


def _may_hide_overflow(expected: Expected, dtype: str) -> bool:
    element = element_type(dtype)
    most = element.limits[1]
    return element.is_float and bool(((abs(expected.value) <= most) & (_reach(expected) > most)).any())


def _checked(expected: object, shape: tuple[int, ...]) -> Expected:
    if not isinstance(expected, Expected) or np.size(expected.value) != math.prod(shape):
        raise CannotCheck(f"it takes `arithmetic`, so it must return an `Expected` with a value of shape {shape}")
    return expected


def _within(value: Array, bound: Any, arithmetic: Arithmetic) -> Expected:
    radius = np.asarray(bound)
    if radius.dtype.kind not in "fiu" or (radius < 0).any():
        raise CannotCheck("its bound must return numbers, none of them negative")
    radius = np.broadcast_to(radius * arithmetic.tolerance, value.shape)
    # A bound that is relative to the result is infinite with it, and is not meant to let any value pass.
    expected = Expected(value, judged(value, np.where(np.isfinite(value), radius, 0), arithmetic))
    undefined = np.isnan(radius) & (abs(value) <= arithmetic.largest_held)
    return expected._replace(finite=undefined) if undefined.any() else expected


def _squeezed(shape: Iterable[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _widened(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: x.astype(np.float64 if x.dtype.kind == "f" else np.int64) for name, x in arrays.items()}
