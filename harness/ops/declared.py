"""`@op`: makes an op of one NumPy function and a declaration of its operands and parameters."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from pitchspec.device.build import tensor_macros
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value, Values
from pitchspec.harness.model.expression import Expression, ExpressionError, parse, parse_list
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Range, Role, Setting, Shapes, count_elements
from pitchspec.reference import Tensor
from pitchspec.reference.elements import element_type
from pitchspec.reference.errors import unknown

from .function import Function, Reference
from .shapes import MAX_RANK, ComputedShapes, DeclaredShapes, ShapeFunction, plain_layout

# Words of a case line, and macros that every kernel is given.
_TAKEN = ("data", "seed", "fill", "launch", "build", "kernel", "result", "func", "cat", "loop", "gradient", "nan")
_USAGE = 'give each tensor\'s shape as one string, as in @op("b, f, y, x", output="b, f, y, x")'


def op(
    *inputs: str | Operand,
    output: str | Operand | Sequence[str | Operand] = (),
    parameters: Mapping[str, Iterable[Value] | Setting] | None = None,
    requires: str = "1",
    dtypes: Mapping[str, str] | None = None,
    ranges: Mapping[str, Range] | None = None,
    bound: Function | None = None,
    derivation: str = "",
    alternatives: Function | None = None,
    name: str | None = None,
    shapes: ShapeFunction | None = None,
    present: Callable[[Values, Mapping[str, Tensor], frozenset[str]], Presentation] | None = None,
    features: Sequence[str] = (),
    work: Callable[[Values, Shapes], int] = count_elements,
) -> Callable[[Function], Op]:
    """Declare a function as an op. Its first arguments are the inputs; others are sizes or parameters, by name.

    `inputs` and `output` are shapes: C integer expressions for b, f, y and x, in which a new name is a size to draw.
    An `Operand` says more than a shape does. `output` may be a list, and the function then returns a tuple.
    `parameters` lists the values to try, the simplest first. A kernel gets each parameter as an upper-case macro.
    `requires` is a C condition that every case meets.
    `dtypes` and `ranges` give, by operand, a default element type, and the data's range without its upper end.
    `bound` replaces the derived error bound. It takes what the function takes, and `result` if it names that.
    `derivation` says where an op's own bound is derived. That bound is then no limitation.
    `alternatives` takes what the function takes, and lists other arrays whose elements are right too, as at a tie.
    `name` replaces the function's name.
    `shapes(settings, layouts)` gives the shape of each operand that a case has, in place of expressions.
    `present(settings, tensors, features)` gives the macros, in place of one for each parameter.
    `features` are those that `present` looks for. `work(settings, shapes)` counts a case's arithmetic steps.
    """
    named = _named(inputs, output, dtypes or {}, ranges or {})
    if any((operand.shape is None) != (shapes is not None) for operand in named):
        raise CannotCheck("give every operand a shape, or give none and pass `shapes`")
    declared = {operand.name: _shape(operand.name, operand.shape) for operand in named if operand.shape is not None}
    varied = {key: _parameter(key, options) for key, options in (parameters or {}).items()}
    sizes = [key for shape in declared.values() for size in shape for key in size.names if key not in varied]
    settings = dict.fromkeys(sizes, SIZE) | varied
    _check_names(settings, [operand.name for operand in named], become_macros=present is None)
    operands = [_completed(operand, named[0].name, declared, settings) for operand in named]
    optional = {o.name: _expression(f"`when` of {o.name}", o.when, settings) for o in operands if o.when}

    as_macros = _ParameterMacros({key: setting for key, setting in varied.items() if not setting.size})
    defaults = {key: setting.default for key, setting in settings.items()}
    known = None if present else [*settings, *as_macros(defaults).constants, *_tensor_macros(operands)]
    # The search solves for sizes that leave something of every tensor, as it does for any condition.
    conditions = [_expression("requires", requires, known)]
    for operand, shape in declared.items():
        unless = f"!({optional[operand]}) || " if operand in optional else ""
        conditions += [parse(f"{unless}({size}) >= 1") for size in shape if not _is_size(size, sizes)]

    extents = frozenset(key for key, setting in settings.items() if setting.size)

    def declare(function: Function) -> Op:
        if not (inspect.isfunction(function) and _is_word(name or function.__name__)):
            raise CannotCheck("an op is a function with a name of ASCII letters, digits and underscores")
        reference = Reference(function, bound, alternatives, operands, list(settings))
        read = [o.name for o in operands if o.name in reference.in_place and o.role == "output"]
        return Op(
            name=name or function.__name__,
            operands=[replace(operand, role="in_place") if operand.name in read else operand for operand in operands],
            settings=settings,
            shapes=ComputedShapes(shapes) if shapes else DeclaredShapes(declared, optional, extents),
            expect=reference.expect,
            present=present or as_macros,
            requires=" && ".join(f"({condition})" for condition in dict.fromkeys(conditions)),
            work=work,
            modes=tuple(features),
            file=reference.file,
            about=inspect.getdoc(function) or "",
            any_rank=shapes is not None,
            own_bound=reference.own_bound and not derivation,
        )

    return declare


def _named(
    inputs: Sequence[str | Operand],
    output: str | Operand | Sequence[str | Operand],
    dtypes: Mapping[str, str],
    ranges: Mapping[str, Range],
) -> list[Operand]:
    outputs = output if isinstance(output, list | tuple) else [output]
    if not all(isinstance(given, str | Operand) for given in (*inputs, *outputs)):
        raise CannotCheck(_USAGE)
    operands = [Operand(f"input{n}", given) if isinstance(given, str) else given for n, given in enumerate(inputs)]
    for n, given in enumerate(outputs):
        operand = given if isinstance(given, Operand) else Operand(f"output{n or ''}", str(given))
        operands.append(replace(operand, role="output") if operand.role == "input" else operand)
    if not inputs or not any(operand.is_output for operand in operands):
        raise CannotCheck(_USAGE)
    names = [operand.name for operand in operands]
    for operand in operands:
        if not (_is_word(operand.name) and operand.name.islower()) or names.count(operand.name) > 1:
            raise CannotCheck(f"{operand.name!r} cannot name an operand: it is taken, or is no C name in lower case")
        if not callable(operand.role) and operand.role not in get_args(Role):
            raise CannotCheck(unknown("role", operand.role, get_args(Role)))
    for name in [*dtypes, *ranges]:
        if name not in names:
            raise CannotCheck(unknown("operand", name, names))
    for dtype in dtypes.values():
        element_type(dtype)
    return [replace(o, dtype=dtypes.get(o.name, o.dtype), between=ranges.get(o.name, o.between)) for o in operands]


def _is_size(size: Expression, sizes: Sequence[str]) -> bool:
    return size.symbol in sizes or (isinstance(size.symbol, int) and size.symbol > 0)


def _shape(name: str, text: str) -> tuple[Expression, ...]:
    try:
        shape = parse_list(text)
    except ExpressionError as error:
        raise CannotCheck(f"the shape of {name}: {error}") from None
    if len(shape) > MAX_RANK:
        raise CannotCheck(f"the shape of {name} has more than {MAX_RANK} axes")
    return shape


def _expression(what: str, text: str, known: Collection[str] | None) -> Expression:
    try:
        expression = parse(text)
    except ExpressionError as error:
        raise CannotCheck(f"{what}: {error}") from None
    if known is not None and (strange := [name for name in expression.names if name not in known]):
        raise CannotCheck(f"{what}: {unknown('name', strange[0], known)}")
    return expression


def _parameter(name: str, given: Iterable[Value] | Setting) -> Setting:
    if isinstance(given, Setting):
        return replace(given, options=_parameter(name, given.options).options)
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


def _check_names(settings: Mapping[str, Setting], operands: Collection[str], become_macros: bool) -> None:
    taken = {*_TAKEN, *operands}
    for name in settings:
        like_a_tensors = become_macros and name.lower().partition("_")[0] in operands
        if not _is_word(name) or name.lower() in taken or like_a_tensors:
            raise CannotCheck(f"{name!r} cannot name a size or a parameter: it is taken, or is no C name")
        taken.add(name.lower())


def _completed(
    operand: Operand, first: str, shapes: Mapping[str, Sequence[Expression]], settings: Mapping[str, Setting]
) -> Operand:
    """Types follow the first operand's, and so does the layout of an output with as many axes."""
    name, ends = operand.name, operand.between
    if ends is not None and not callable(ends):
        if len(ends) != 2 or not all(isinstance(end, str | int | float) for end in ends):
            raise CannotCheck(f"the range of {name} is a pair of numbers or expressions, as in (0, 'f')")
        for end in (end for end in ends if isinstance(end, str)):
            _expression(f"the range of {name}", end, settings)
    layout = plain_layout(len(shapes.get(name, ())))
    follows = operand.is_output and name != first and layout == plain_layout(len(shapes.get(first, ())))
    prefix = operand.prefix or name.upper()
    return replace(
        operand,
        prefix=prefix,
        axes=operand.axes or _axis_names(shapes.get(name, ()), settings),
        layout=operand.layout or (first if follows else layout),
        dtype=operand.dtype or ("f32" if name == first else first),
        flag=operand.flag or (f"{prefix}_TERM" if operand.when else ""),
    )


def _axis_names(shape: Sequence[Expression], settings: Mapping[str, Setting]) -> tuple[str, ...]:
    """An axis is called after the size that its length is made of, or else after its place."""
    names = []
    for place, (letter, length) in enumerate(zip(plain_layout(len(shape)), shape, strict=False)):
        sizes = [name for name in length.names if settings[name].size] or length.names
        names.append("" if letter in sizes or not sizes else sizes[0] if len(sizes) == 1 else f"axis{place}")
    return tuple(names)


def _tensor_macros(operands: Sequence[Operand]) -> list[str]:
    view = tensor_macros.View(Tensor(plain_layout(MAX_RANK), {}))
    formats = [m for o in operands for m in tensor_macros.format_constants(o.prefix, view.tensor.definition, "f32", "")]
    return [
        *(m for o in operands for m in tensor_macros.tensor_constants(o.prefix, view)),
        *formats,
        *(o.flag for o in operands),
    ]


def parameter_macros(parameters: Mapping[str, Setting], values: Values) -> tensor_macros.Constants:
    """A number is one macro. A word is a macro for each option, of which one is 1."""
    macros: tensor_macros.Constants = {}
    for name, setting in parameters.items():
        if isinstance(setting.default, str):
            macros |= {f"{name}_{option}".upper(): int(option == values[name]) for option in setting.options}
        else:
            macros[name.upper()] = values[name]
    return macros


@dataclass(frozen=True)
class _ParameterMacros:
    parameters: Mapping[str, Setting]

    def __call__(self, values: Values, *_: object) -> Presentation:
        return Presentation(parameter_macros(self.parameters, values))
