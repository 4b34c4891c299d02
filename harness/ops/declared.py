"""`@op`: makes an op of one NumPy function and a declaration of its shapes and parameters."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pitchspec.device import jit
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value, Values
from pitchspec.harness.model.expression import Expression, ExpressionError, parse, parse_list
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Setting, Shapes
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.errors import unknown
from pitchspec.reference.ops.bounds import Arithmetic, Expected
from pitchspec.reference.ops.tracing import expected_of

from .extensions import blaming

Function = Callable[..., Any]

# Words of a case line, and macros that every kernel is given.
_TAKEN = ("data", "seed", "fill", "launch", "build", "kernel", "result", "func", "cat", "loop", "gradient", "nan")
_AS_WEIGHTS = {"b": "o", "f": "i"}


def op(
    *inputs: str,
    output: str,
    parameters: Mapping[str, Iterable[Value]] | None = None,
    requires: str = "1",
    dtypes: Mapping[str, str] | None = None,
    ranges: Mapping[str, tuple[float | str, float | str]] | None = None,
    bound: Function | None = None,
) -> Callable[[Function], Op]:
    """Declare a function as an op. Its first arguments are the inputs; others are sizes or parameters, by name.

    `inputs` and `output` are shapes: C integer expressions for b, f, y and x, in which a new name is a size to draw.
    `parameters` lists the values to try, the simplest first. A kernel gets each parameter as an upper-case macro.
    `requires` is a C condition that every case meets.
    `dtypes` and `ranges` give, by operand, a default element type, and the data's range without its upper end.
    `bound` replaces the derived error bound. It takes what the function takes, and `result` if it names that.
    """
    if not inputs or not all(isinstance(shape, str) for shape in (*inputs, output)):
        raise CannotCheck('give each tensor\'s shape as one string, as in @op("b, f, y, x", output="b, f, y, x")')
    texts = {f"input{number}": shape for number, shape in enumerate(inputs)} | {"output": output}
    shapes = {name: _shape(name, text) for name, text in texts.items()}
    varied = {name: _parameter(name, options) for name, options in (parameters or {}).items()}
    sizes = [name for shape in shapes.values() for size in shape for name in size.names if name not in varied]
    settings = dict.fromkeys(sizes, SIZE) | varied
    _check_names(settings, shapes)
    for name in [*(dtypes or {}), *(ranges or {})]:
        if name not in shapes:
            raise CannotCheck(unknown("operand", name, shapes))
    operands = [_operand(name, shapes, settings, (dtypes or {}).get(name), (ranges or {}).get(name)) for name in shapes]
    macros = _macros(varied, {name: setting.default for name, setting in varied.items()})
    # The search steers towards sizes that leave something of every tensor, as it does towards any condition.
    conditions = [_expression("requires", requires, [*settings, *macros, *_tensor_macros(operands)])]
    conditions += [parse(f"({size}) >= 1") for shape in shapes.values() for size in shape if not _is_size(size, sizes)]

    def declare(function: Function) -> Op:
        reference = _Reference(function, bound, shapes, settings)
        return Op(
            function.__name__,
            operands,
            settings,
            reference.shapes,
            reference.expect,
            lambda values, *_: Presentation(_macros(varied, values)),
            requires=" && ".join(f"({condition})" for condition in dict.fromkeys(conditions)),
            reads_output=lambda values: reference.reads_output,
            file=reference.file,
            any_rank=False,
            allowance=("the op gives its own error bound, in place of the derived one" if bound is not None else ""),
        )

    return declare


def _is_size(size: Expression, sizes: Sequence[str]) -> bool:
    return size.symbol in sizes or (isinstance(size.symbol, int) and size.symbol > 0)


def _shape(name: str, text: str) -> tuple[Expression, ...]:
    try:
        shape = parse_list(text)
    except ExpressionError as error:
        raise CannotCheck(f"the shape of {name}: {error}") from None
    if len(shape) > 5:
        raise CannotCheck(f"the shape of {name} has more than 5 axes")
    return shape


def _expression(what: str, text: str, known: Iterable[str]) -> Expression:
    try:
        expression = parse(text)
    except ExpressionError as error:
        raise CannotCheck(f"{what}: {error}") from None
    if strange := [name for name in expression.names if name not in known]:
        raise CannotCheck(f"{what}: {unknown('name', strange[0], known)}")
    return expression


def _parameter(name: str, given: Iterable[Value]) -> Setting:
    listed: list[Any] = [] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
    if listed and all(isinstance(value, int | np.integer) and abs(int(value)) < 2**31 for value in listed):
        return Setting([int(value) for value in listed])
    if listed and all(isinstance(value, float | np.floating | int) and abs(float(value)) < 1e38 for value in listed):
        return Setting([float(value) for value in listed])
    if listed and all(isinstance(value, str) and _is_word(value) for value in listed):
        return Setting(listed)
    raise CannotCheck(f"the parameter {name} needs a list of values: 32-bit integers, finite numbers, or words")


def _is_word(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def _check_names(settings: Mapping[str, Setting], operands: Iterable[str]) -> None:
    taken = {*_TAKEN, *operands}
    for name in settings:
        if not _is_word(name) or name.lower() in taken or name.lower().partition("_")[0] in operands:
            raise CannotCheck(f"{name!r} cannot name a size or a parameter: it is taken, or is no C name")
        taken.add(name.lower())


def _operand(
    name: str,
    shapes: Mapping[str, Sequence[Expression]],
    settings: Mapping[str, Setting],
    dtype: str | None,
    ends: tuple[float | str, float | str] | None,
) -> Operand:
    has_z = len(shapes[name]) == 5
    follows_input = name == "output" and has_z == (len(shapes["input0"]) == 5)
    if dtype is not None:
        element_type(dtype)
    limits = [_expression(f"the range of {name}", end, settings) if isinstance(end, str) else end for end in ends or ()]

    def between(values: Values) -> tuple[float, float] | None:
        numbers = [end(values) if isinstance(end, Expression) else end for end in limits]
        return (numbers[0], numbers[1]) if numbers else None

    if ends is not None and (len(limits) != 2 or not all(isinstance(end, Expression | int | float) for end in limits)):
        raise CannotCheck(f"the range of {name} is a pair of numbers or expressions, as in (0, 'f')")
    layout = "input0" if follows_input else "bfzyx" if has_z else "bfyx"
    return Operand(name, name.upper(), layout, dtype or ("f32" if name == "input0" else "input0"), between=between)


def _tensor_macros(operands: Iterable[Operand]) -> list[str]:
    view = jit.View(Tensor("bfzyx", {}))
    return [macro for operand in operands for macro in jit.tensor_constants(operand.prefix, view)]


def _macros(parameters: Mapping[str, Setting], values: Values) -> jit.Constants:
    """A number is one macro. A word is a macro for each option, of which one is 1."""
    macros: jit.Constants = {}
    for name, setting in parameters.items():
        if isinstance(setting.default, str):
            macros |= {f"{name}_{option}".upper(): int(option == values[name]) for option in setting.options}
        else:
            macros[name.upper()] = values[name]
    return macros


class _Reference:
    """The user's function, called with tensors of the declared shapes."""

    def __init__(
        self,
        function: Function,
        bound: Function | None,
        shapes: Mapping[str, Sequence[Expression]],
        settings: Mapping[str, Setting],
    ) -> None:
        if not (inspect.isfunction(function) and _is_word(function.__name__)):
            raise CannotCheck("an op is a function with a name of ASCII letters, digits and underscores")
        self._function, self._bound, self._shapes = function, bound, shapes
        self._inputs = [name for name in shapes if name != "output"]
        code = inspect.unwrap(function).__code__
        self.file, self._origin = code.co_filename, f"{code.co_filename}:{code.co_firstlineno}"
        self._named: dict[Function, list[str]] = {function: self._keywords(function, [*settings, "output"])}
        self.reads_output = "output" in self._named[function]
        if bound is not None:
            self._named[bound] = self._keywords(
                bound, [*settings, "result", *(["output"] if self.reads_output else [])]
            )

    def _keywords(self, function: Function, known: Sequence[str]) -> list[str]:
        """The arguments after the inputs that the function is to be given."""
        arguments = list(inspect.signature(function).parameters.values())
        if len(arguments) < len(self._inputs):
            raise CannotCheck(f"{function.__name__} takes fewer arguments than the {len(self._inputs)} declared inputs")
        for argument in arguments[len(self._inputs) :]:
            if argument.name not in known and argument.default is argument.empty:
                raise CannotCheck(f"{function.__name__}: {unknown('size or parameter', argument.name, known)}")
        return [argument.name for argument in arguments[len(self._inputs) :] if argument.name in known]

    def _sizes(self, name: str, values: Values) -> tuple[int, ...]:
        return tuple(_at_least_one(size, values) for size in self._shapes[name])

    def shapes(self, values: Values, layouts: Mapping[str, Layout]) -> Shapes:
        found = {}
        for name, shape in self._shapes.items():
            renamed = _AS_WEIGHTS if layouts[name].kind == "weights" else {}
            axes = [renamed.get(axis, axis) for axis in ("bfzyx" if len(shape) == 5 else "bfyx")]
            if len(layouts[name].axes) == len(shape) and not set(axes[: len(shape)]) <= set(layouts[name].axes):
                axes = list(layouts[name].axes)  # Such as ncw, whose third axis is x.
            found[name] = dict(zip(axes, self._sizes(name, values), strict=False))
        return found

    def _call(self, function: Function, values: Values, tensors: Mapping[str, Any]) -> Any:
        # A kernel sees a real parameter as a float.
        given = {
            key: float(element_type("f32").stored.type(v)) if isinstance(v, float) else v for key, v in values.items()
        }
        keywords = {name: tensors[name] if name in tensors else given[name] for name in self._named[function]}
        return function(*(tensors[name] for name in self._inputs), **keywords)

    def expect(self, values: Values, arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
        inputs = {name: array.reshape(self._sizes(name, values)) for name, array in arrays.items()}
        declared = self._sizes("output", values)

        def result_of(**tensors: Any) -> Any:
            result = self._call(self._function, values, tensors)
            fits = hasattr(result, "shape") and _squeezed(result.shape) == _squeezed(declared)
            if not fits or result.dtype.kind not in "fiub":
                found = f"{result.dtype} {result.shape}" if hasattr(result, "shape") else type(result).__name__
                given = ", ".join(str(x.shape) for x in inputs.values())
                raise CannotCheck(f"for {given} it returned {found}, but the output is declared as {declared} numbers")
            return result.reshape(declared)

        with blaming(self.file, f"{self._origin}: {self._function.__name__}"), np.errstate(all="ignore"):
            if self._bound is None:
                return expected_of(result_of, inputs, arithmetic)
            value = np.asarray(result_of(**_widened(inputs)))
            radius = np.asarray(self._call(self._bound, values, _widened(inputs) | {"result": value.copy()}))
            if radius.dtype.kind not in "fiu" or (radius < 0).any():
                raise CannotCheck("its bound must return numbers, none of them negative")
            radius = np.broadcast_to(radius * arithmetic.tolerance, declared)
            return Expected(value, np.where(np.isfinite(radius) & np.isfinite(value), radius, math.inf))


def _squeezed(shape: Iterable[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _widened(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: x.astype(np.float64 if x.dtype.kind == "f" else np.int64) for name, x in arrays.items()}


def _at_least_one(size: Expression, values: Values) -> int:
    """A size that is too small, or has no value, breaks one of the op's conditions, so it is never launched."""
    try:
        return max(1, size(values))
    except ExpressionError:
        return 1
