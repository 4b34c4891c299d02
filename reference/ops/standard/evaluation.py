"""`evaluate`: checks a call against an op's signature, and runs its formula between the right element types."""

from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from ...elements import Array
from ...errors import SpecError, unknown
from .checks import require
from .data_types import DataType, Types, data_type, is_float, is_integer, limits, narrow, widen
from .operators import OPERATORS, Operator


def evaluate(op: str, /, *inputs: Any, **attributes: Any) -> Array | tuple[Array, ...]:
    """Compute a standard op, such as `evaluate("Softmax", x, axis=1)`.

    Inputs come in ONNX's order, with None for an absent one. An op with several outputs returns them all, as a tuple.
    """
    operator = find_operator(op)
    try:
        settings = _attributes(operator, attributes)
        arrays, types = _inputs(operator, inputs, {name: settings[name] for name in operator.classes & settings.keys()})
        types = {name: types[variable] for name, variable in operator.follows.items()} | types
        settings |= {name: types[name] for name in types.keys() & operator.attributes.keys()}
        with np.errstate(all="ignore"):
            widened = [x if x is None or operator.moves else widen(x) for x in arrays]
            returned = operator.formula(*widened, **settings)
            results = returned if isinstance(returned, tuple) else (returned,)
            outputs = tuple(_output(operator, place, np.array(x), types) for place, x in enumerate(results))
    except SpecError as error:
        raise SpecError(error.label, f"{operator.name}: {error.args[1]}") from None
    return outputs if isinstance(returned, tuple) else outputs[0]


def find_operator(name: str) -> Operator:
    for operator in OPERATORS.values():
        if name in (operator.name, operator.snake_name):
            return operator
    raise SpecError("standard.name", unknown("op", str(name), OPERATORS))


def _output(operator: Operator, place: int, x: Array, types: Mapping[str, DataType]) -> Array:
    name = operator.output_types[min(place, len(operator.output_types) - 1)]
    default = operator.attributes[name].default if name in operator.attributes else name
    return np.asarray(narrow(x, data_type(types.get(name, default)), operator.saturates))


def _attributes(operator: Operator, given: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    for name, value in given.items():
        if name not in operator.attributes:
            raise SpecError("standard.attributes", unknown("attribute", name, operator.attributes))
        # ONNX writes 0 for a type that is not given.
        undefined = name in operator.classes and isinstance(value, int | np.integer) and value == 0
        if value is not None and not undefined:
            settings[name] = _attribute(name, operator.attributes[name].annotation, value)
    for name, attribute in operator.attributes.items():
        given_or_default = name in settings or attribute.default is not attribute.empty
        require(given_or_default, "standard.attributes", f"it needs the attribute {name}")
    return settings


def _attribute(name: str, annotation: Any, value: Any) -> Any:
    """The value as the formula's annotation asks for it."""
    if isinstance(annotation, UnionType):
        annotation = get_args(annotation)[0]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if annotation == DataType:
        return data_type(value)
    if get_origin(annotation) is Literal:
        fits, wanted = value in get_args(annotation), f"one of {', '.join(map(str, get_args(annotation)))}"
    elif get_origin(annotation) is Sequence:
        fits, wanted = isinstance(value, list | tuple | range) and all(map(_is_int64, value)), "a list of integers"
    elif annotation is float:
        fits, wanted = isinstance(value, float) or _is_int64(value), "a number"
    else:
        fits, wanted = _is_int64(value), "an integer"
    require(fits, "standard.attributes", f"{name} is {value!r}, but must be {wanted}")
    return [int(item) for item in value] if get_origin(annotation) is Sequence else value


def _is_int64(value: Any) -> bool:
    return isinstance(value, int | np.integer) and -(2**63) <= int(value) < 2**63


def _inputs(
    operator: Operator, given: Sequence[Any], types: dict[str, DataType]
) -> tuple[list[Array | None], dict[str, DataType]]:
    """The inputs as arrays, and the type that each variable stands for. `types` has those that attributes set."""
    declared = operator.inputs
    if declared[-1].kind == declared[-1].VAR_POSITIONAL:
        declared = declared * max(1, len(given))
    require(len(given) <= len(declared), "standard.inputs", f"it takes {len(declared)} inputs, not {len(given)}")
    for name, dtype in types.items():
        _check_class(name, dtype, operator.classes[name])
    given = [*given, *[None] * (len(declared) - len(given))]
    arrays: list[Array | None] = [None] * len(declared)
    # Arrays come first, since Python's numbers and lists take their type from them.
    for place in sorted(range(len(given)), key=lambda place: not hasattr(given[place], "dtype")):
        name, variable = declared[place].name, operator.input_types[min(place, len(operator.input_types) - 1)]
        if given[place] is None:
            require(declared[place].default is None, "standard.inputs", f"it needs the input {name}")
            continue
        allowed = operator.classes[variable]
        x = arrays[place] = _array(name, given[place], (types[variable],) if variable in types else allowed)
        dtype = np.dtype(object) if x.dtype.kind in "SUT" else x.dtype
        _check_class(name, dtype, allowed)
        if variable != "index" and types.setdefault(variable, dtype) != dtype:
            raise SpecError("standard.types", f"{name} is {dtype}, but must be {types[variable]} like the rest")
    return arrays, types


def _check_class(name: str, dtype: DataType, allowed: Types) -> None:
    if dtype not in allowed:
        raise SpecError("standard.types", f"{name} is {dtype}, but must be one of {', '.join(map(str, allowed))}")


def _array(name: str, given: Any, allowed: Types | tuple[DataType]) -> Array:
    try:
        x = np.asarray(given)
    except (TypeError, ValueError):
        raise SpecError("standard.inputs", f"{name} is no array") from None
    if x.dtype.kind == "O":
        require(all(isinstance(item, str | bytes) for item in x.flat), "standard.inputs", f"{name} is no array")
    if hasattr(given, "dtype") or x.dtype in allowed or x.dtype.kind not in "iuf":
        return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder())
    for dtype in allowed:
        whole = is_integer(dtype) and x.dtype.kind != "f" and limits(dtype)[0] <= x.min() <= x.max() <= limits(dtype)[1]
        if whole or is_float(dtype) or not x.size:
            with np.errstate(all="ignore"):
                return narrow(x, dtype)
    return x
