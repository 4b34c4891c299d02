"""A kernel's arguments: read from the header's `arguments`, and held against those of the built kernel."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.device.launch import Argument, Local, Parameter
from pitchspec.harness.model.dispatch import Mapped
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Operand
from pitchspec.harness.model.subject import BadLaunch
from pitchspec.reference.errors import unknown

from .header import split_items

_SCALARS: dict[str, type[np.generic]] = {
    **{"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64},
    **{"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64},
    **{"half": np.float16, "float": np.float32, "double": np.float64},
}
_ITEM = re.compile(rf"(?:(\w+)=(?!=))?(?:\( ?({'|'.join(_SCALARS)}) ?\) ?)?(.*)", re.IGNORECASE)
_REAL = re.compile(r"(-?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)f?", re.IGNORECASE)


def read_arguments(text: str, operands: Mapping[str, Operand]) -> list[Mapped]:
    mapped = []
    for item in split_items(text, ","):
        match = _ITEM.fullmatch(item)
        assert match
        parameter, cast, value = match[1], match[2] and match[2].lower(), match[3]
        if value.lower() in operands:
            mapped.append(Mapped(value.lower(), None, parameter))
        elif local := re.fullmatch(r"local ?(\(.*\))", value, re.IGNORECASE):
            mapped.append(Mapped(parse(local[1]), "local", parameter))
        else:
            real = _REAL.fullmatch(value)
            if cast in ("half", "float", "double") and len(split_items(value, "/")) > 1:
                raise CannotCheck(
                    f"`{item[:60]}` would divide integers; if that is meant, put the quotient in brackets"
                )
            mapped.append(Mapped(float(real[1]) if real else parse(value), cast, parameter))
    if len({item.parameter is None for item in mapped}) > 1:
        raise CannotCheck("name every parameter, as in src=input0, or none")
    given = [item.value for item in mapped]
    for name, operand in operands.items():
        if operand.is_output and not operand.flag and name not in given:
            raise CannotCheck(f"no argument is the `{name}`; separate the arguments with commas")
    return mapped


def bind(
    mapped: Sequence[Mapped],
    parameters: Sequence[Parameter],
    buffers: Mapping[str, int],
    evaluate: Callable[[Expression], float],
) -> list[Argument]:
    """What each parameter is given. An operand that the case lacks is a null pointer."""
    if len(mapped) != len(parameters):
        taken = ", ".join(f"{parameter.type} {parameter.name}" for parameter in parameters)
        given = ", ".join(str(item.value) for item in mapped)
        raise CannotCheck(
            f"the kernel takes {len(parameters)} arguments ({taken}), but would be given {len(mapped)} ({given}). "
            "Say what each one is with `arguments`, or rule out an optional operand with the precondition"
        )
    if mapped[0].parameter:
        # The launch's number, which has no name, comes last.
        by_name = {item.parameter or parameters[-1].name: item for item in mapped}
        names = [parameter.name for parameter in parameters]
        for name in by_name:
            if name not in names:
                raise CannotCheck(f"arguments: {unknown('parameter', name, names)}")
        if missing := [name for name in names if name not in by_name]:
            raise CannotCheck(f"arguments: a parameter is named twice, and {missing[0]} not at all")
        mapped = [by_name[parameter.name] for parameter in parameters]
    return [_argument(item, parameter, buffers, evaluate) for item, parameter in zip(mapped, parameters, strict=True)]


def _argument(
    item: Mapped, parameter: Parameter, buffers: Mapping[str, int], evaluate: Callable[[Expression], float]
) -> Argument:
    declared = parameter.type.replace("unsigned ", "u")
    is_memory = declared.endswith("*") or declared.startswith("image")
    takes = "local memory" if parameter.local else "a buffer" if is_memory else "a number"
    given = "local memory" if item.type == "local" else "a buffer" if isinstance(item.value, str) else "a number"
    if takes != given:
        raise CannotCheck(f"the parameter `{declared} {parameter.name}` takes {takes}, but {item.value} is {given}")
    if isinstance(item.value, str):
        return buffers.get(item.value)
    number = evaluate(item.value) if isinstance(item.value, Expression) else item.value
    if item.type == "local":
        return Local(max(1, int(number)))
    if declared not in _SCALARS and not item.type:
        raise CannotCheck(f"the parameter `{declared} {parameter.name}` needs a cast, as in (int) {item.value}")
    scalar = np.dtype(_SCALARS[item.type or declared])
    wanted = np.dtype(_SCALARS.get(declared, scalar))
    if (scalar.itemsize, scalar.kind == "f") != (wanted.itemsize, wanted.kind == "f") or (
        isinstance(number, float) and scalar.kind != "f"
    ):
        raise CannotCheck(
            f"the parameter `{declared} {parameter.name}` takes {wanted.itemsize} bytes, "
            f"but {item.value} is given as {item.type or 'float'}"
        )
    if scalar.kind != "f" and not np.iinfo(scalar).min <= number <= np.iinfo(scalar).max:
        raise BadLaunch(
            "narrow_argument",
            f"the parameter `{declared} {parameter.name}` cannot hold {item.value}, which is {number}",
        )
    typed: np.generic = scalar.type(number)
    return typed
