"""`standard`: what the declarations of all standard ops share, put to the public `@op`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from itertools import zip_longest
from typing import Any

import numpy as np

from pitchspec.device.build.tensor_macros import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand, Presentation, Shapes, count_elements
from pitchspec.harness.ops.declared import op, parameter_macros
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.standard import OPERATORS

from .call import Call
from .settings import ANY_AXIS, SIZES, Settings, optional

Hard = Callable[[Array, Array, Call], Array]
Sizes = Mapping[str, Sequence[int] | None]
"""The shape of each operand; None for one that the case lacks."""


def tensor(place: int, hard: Hard | None = None, *, absent: bool = False, **more: Any) -> Operand:
    """An input, by default laid out as the first. With `absent`, some cases lack it."""
    more.setdefault("layout", "input0" if place else "bfyx")
    flag = f"INPUT{place}_TERM" if absent else ""
    if hard is None:
        return Operand(f"input{place}", flag=flag, implied=absent, **more)

    @wraps(hard)
    def data(drawn: Array, uniform: Array, values: Values) -> Array:
        return hard(drawn, uniform, Call(values))

    return Operand(f"input{place}", flag=flag, implied=absent, data=data, **more)


def table(place: int, hard: Hard | None = None, **more: Any) -> Operand:
    """An input such as a bias, which kernels take as a plain array."""
    return tensor(place, hard, layout="bfyx", padded=False, **more)


def result(place: int = 0, *, absent: bool = False, **more: Any) -> Operand:
    return Operand(f"output{place or ''}", flag=f"OUTPUT{place}_TERM" if absent else "", implied=absent, **more)


def attributes(name: str, **others: Sequence[Any]) -> Settings:
    """Each at ONNX's default, or at one of these other values."""
    defaults = {key: OPERATORS[name].attributes[key].default for key in others}
    return {key: s for n, values in others.items() for key, s in optional(n, defaults[n], *values).items()}


def axis(name: str) -> Settings:
    return attributes(name, axis=ANY_AXIS)


def same_shape(call: Call) -> Sizes:
    return {"input0": call.shape, "output": call.shape}


def of_those_given(formula: Callable[..., Any], call: Call, *inputs: Array | None) -> Any:
    return formula(*(x for x in inputs if x is not None))


def truncating(formula: Callable[..., Any], call: Call, *inputs: Any) -> Any:
    """Wraps a formula that makes fractions of integers. ONNX drops those, where the harness would round."""
    value = formula(*inputs)
    whole = not (call.element("input0").is_float or call.element("output").is_float)
    return np.trunc(value) if whole and value.dtype.kind == "f" else value


def _described(operands: Sequence[Operand], words: Sequence[str]) -> list[Operand]:
    described = zip_longest(operands, words[: len(operands)], fillvalue="")
    return [replace(operand, about=about) for operand, about in described if isinstance(operand, Operand)]


def _all_of(conditions: Sequence[str]) -> str:
    """Joins conditions by halves, since a long chain would nest deeper than an expression may."""
    if half := len(conditions) // 2:
        return f"({_all_of(conditions[:half])}) && ({_all_of(conditions[half:])})"
    return conditions[0] if conditions else "1"


def _call(settings: Values, dtypes: Mapping[str, str], layouts: Mapping[str, str]) -> Call:
    return Call({**settings, **{operand: f"{dtypes[operand]}:{layouts[operand]}" for operand in dtypes}})


def standard(
    name: str,
    *inputs: Operand,
    outputs: Sequence[Operand] = (result(),),
    sizes: Settings = SIZES,
    passed: Settings | None = None,
    shapes: Callable[[Call], Sizes] = same_shape,
    compute: Callable[..., Any] | None = None,
    alternatives: Callable[..., Any] | None = None,
    macros: Callable[[Call], Mapping[str, int | float]] = lambda call: {},
    requires: Sequence[str] = (),
    terms: Callable[[Call], int] | None = None,
    note: str = "",
    about: tuple[Sequence[str], Sequence[str]] = ((), ()),
) -> Op:
    """`sizes` are the settings that show in shapes or data, and `passed` those that a kernel gets as macros.

    `compute(formula, call, *inputs)` is needed unless the formula takes just the inputs, and the settings named as
    its attributes, which are filled in already. `macros` are further ones, or a setting's as a host would resolve
    it. `terms` counts the steps for each element of the output. `about` describes the inputs and the outputs.
    `alternatives(call, *inputs)` lists the other results that ONNX leaves open, for each output.
    """
    operator, parameters = OPERATORS[name], passed or {}
    extents = [key for key, setting in (sizes | parameters).items() if setting.size]

    def others(*arrays: Any, dtypes: Mapping[str, str], layouts: Mapping[str, str], **settings: Any) -> Any:
        return alternatives and alternatives(_call(settings, dtypes, layouts), *arrays)

    def function(*arrays: Any, dtypes: Mapping[str, str], layouts: Mapping[str, str], **settings: Any) -> Any:
        call = _call(settings, dtypes, layouts)
        given = {key: settings[key] for key in operator.attributes if key in settings}

        def formula(*arguments: Any, **more: Any) -> Any:
            return operator.formula(*arguments, **(given | more))

        return compute(formula, call, *arrays) if compute else formula(*arrays)

    def present(values: Values, *_: object) -> Presentation:
        call = Call(values)
        resolved = {"AXIS": call.axis, "ROW_LENGTH": call.shape[call.axis]} if "axis" in parameters else {}
        constants: Constants = {f"OP_{operator.snake_name.upper()}": 1, **parameter_macros(parameters, values)}
        return Presentation({**constants, **resolved, **macros(call)})

    def sized(values: Values, _: object) -> dict[str, list[int]]:
        """Unless a size is 0, an axis below 1 breaks a condition, which the search then solves for."""
        found, least = shapes(Call(values)).items(), int(all(values[key] for key in extents))
        return {operand: [max(least, size) for size in shape] for operand, shape in found if shape is not None}

    def work(values: Values, found: Shapes) -> int:
        steps = terms(Call(values)) * math.prod(found["output"].values()) if terms else 0
        return max(steps, count_elements(values, found))

    function.__name__, function.__doc__ = operator.snake_name, f"{name}: {operator.formula.__doc__}.\n{note}"
    has_axis = ["axis < INPUT0_DIMS", "axis + INPUT0_DIMS >= 0"] if "axis" in parameters else []
    return op(
        *_described(inputs or [tensor(0)], about[0] or [one.name for one in operator.inputs]),
        output=_described(outputs, about[1]),
        parameters=sizes | parameters,
        alternatives=others if alternatives else None,
        shapes=sized,
        present=present,
        requires=_all_of([*has_axis, *requires]),
        work=work,
    )(function)
