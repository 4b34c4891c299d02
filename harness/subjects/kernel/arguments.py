"""A kernel's arguments: read from the header's `arguments`, and held against those of the built kernel."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.device.launch import Argument, Local, Parameter
from pitchspec.device.source.structs import SCALARS, WIDTHS, layout_of
from pitchspec.harness.model.dispatch import Binding, Members
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.host import BadLaunch
from pitchspec.harness.subjects.header.comments import split_items
from pitchspec.reference.errors import unknown

_TYPE = f"({'|'.join(SCALARS)})({'|'.join(map(str, WIDTHS))})?"
_ITEM = re.compile(rf"(?:(\w+)=(?!=))?(?:\( ?({_TYPE}) ?\) ?)?(?P<value>.*)", re.IGNORECASE)
_REAL = re.compile(r"(-?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)f?", re.IGNORECASE)


class Given(NamedTuple):
    """What a case has for the arguments."""

    buffers: Mapping[str, int]
    evaluate: Callable[[Expression], float]
    images: Mapping[str, str] = {}
    """The C type of each operand that is an image."""
    program: str = ""
    """The text in which structs are declared."""


def read_arguments(text: str, buffers: Collection[str]) -> list[Binding]:
    bindings = [read_argument(item, buffers) for item in split_items(text, ",")]
    if len({item.parameter is None for item in bindings}) > 1:
        raise CannotCheck("name every parameter, as in src=input0, or none")
    return bindings


def read_argument(item: str, buffers: Collection[str]) -> Binding:
    match = _ITEM.fullmatch(item)
    assert match
    parameter, cast, value = match[1], match[2] and match[2].lower(), match["value"]
    if value.lower() in (*buffers, "null"):
        return Binding(value.lower() if value.lower() in buffers else None, None, parameter)
    if local := re.fullmatch(r"local ?(\(.*\))", value, re.IGNORECASE):
        return Binding(parse(local[1]), "local", parameter)
    if re.fullmatch(r"\{.*\}", value) or (match[4] and re.fullmatch(r"\(.*\)", value)):
        members = split_items(re.sub("[{}]", " ", value[1:-1]), ",")  # Inner braces are for the reader.
        return Binding(Members(tuple(map(_number, members))), cast, parameter)
    if cast in ("half", "float", "double") and len(split_items(value, "/")) > 1:
        raise CannotCheck(f"`{item[:60]}` would divide integers; if that is meant, put the quotient in brackets")
    return Binding(_number(value), cast, parameter)


def _number(text: str) -> float | Expression:
    return float(real[1]) if (real := _REAL.fullmatch(text)) else parse(text)


def miscount(bindings: Sequence[Binding], parameters: Sequence[str]) -> str:
    taken, given = ", ".join(parameters), ", ".join(str(item.value) for item in bindings)
    return (
        f"the kernel takes {len(parameters)} arguments ({taken}), but would be given {len(bindings)} ({given}). "
        "Say what each one is with `arguments`, or rule out an optional operand with the precondition"
    )


def bind(bindings: Sequence[Binding], parameters: Sequence[Parameter], case: Given) -> list[Argument]:
    """Gives each parameter its argument. An operand that the case lacks is a null pointer."""
    if len(bindings) != len(parameters):
        raise CannotCheck(miscount(bindings, [f"{parameter.type} {parameter.name}" for parameter in parameters]))
    if bindings[0].parameter:
        # The launch's number, which has no name, comes last.
        by_name = {item.parameter or parameters[-1].name: item for item in bindings}
        names = [parameter.name for parameter in parameters]
        if strange := [f"arguments: {unknown('parameter', name, names)}" for name in by_name if name not in names]:
            raise CannotCheck("\n".join(strange))
        if missing := [name for name in names if name not in by_name]:
            raise CannotCheck(f"arguments: a parameter is named twice, and {missing[0]} not at all")
        bindings = [by_name[parameter.name] for parameter in parameters]
    arguments, mistakes = [], []
    for item, parameter in zip(bindings, parameters, strict=True):
        try:
            arguments.append(_argument(item, parameter, case))
        except CannotCheck as error:
            mistakes.append(str(error))
    if mistakes:
        raise CannotCheck("\n".join(mistakes))
    return arguments


def _argument(item: Binding, parameter: Parameter, case: Given) -> Argument:
    declared = parameter.type.replace("unsigned ", "u")
    named = f"the parameter `{declared} {parameter.name}`"
    takes = "a buffer" if declared.endswith("*") else f"an {declared}" if declared.startswith("image") else "a number"
    given = "a number"
    if item.value is None or isinstance(item.value, str):
        given = f"an {case.images[item.value]}" if item.value and item.value in case.images else "a buffer"
    if declared in ("sampler_t", "queue_t") or declared.startswith("pipe"):
        raise CannotCheck(f"{named} is of a type that no header can give")
    takes, given = "local memory" if parameter.local else takes, "local memory" if item.type == "local" else given
    if takes != given:
        advice = "; see `image_operands`" if "image" in takes + given else ""
        raise CannotCheck(f"{named} takes {takes}, but {item.value or 'null'} is {given}{advice}")
    if item.value is None or isinstance(item.value, str):
        return case.buffers.get(item.value or "")
    if isinstance(item.value, Members):
        return _packed(item.value, declared, named, case)
    if item.type == "local":
        return Local(max(1, int(_value(item.value, case))))
    if declared not in SCALARS and item.type not in SCALARS:
        raise CannotCheck(f"{named} needs a cast, as in (int) {item.value}, or its members in braces")
    scalar = np.dtype(SCALARS.get(item.type or declared, np.void))
    wanted = np.dtype(SCALARS.get(declared, scalar))
    if (scalar.itemsize, scalar.kind == "f") != (wanted.itemsize, wanted.kind == "f"):
        raise CannotCheck(f"{named} takes {wanted.itemsize} bytes, but {item.value} is given as {item.type}")
    return _scalar(item.value, scalar, named, case)


def _value(value: float | Expression, case: Given) -> float:
    return case.evaluate(value) if isinstance(value, Expression) else value


def _scalar(value: float | Expression, scalar: np.dtype[Any], named: str, case: Given) -> np.generic:
    number = _value(value, case)
    if scalar.kind != "f" and isinstance(number, float):
        raise CannotCheck(f"{named} takes {scalar.itemsize} bytes, but {value} is given as float")
    if scalar.kind != "f" and not np.iinfo(scalar).min <= number <= np.iinfo(scalar).max:
        raise BadLaunch("narrow_argument", f"{named} cannot hold {value}, which is {number}")
    typed: np.generic = scalar.type(number)
    return typed


def _packed(members: Members, declared: str, named: str, case: Given) -> np.void:
    layout = layout_of(declared, case.program)
    if len(members.values) != len(layout.fields):
        raise CannotCheck(f"{named} holds {len(layout.fields)} numbers, but is given {len(members.values)}")
    content = bytearray(layout.size)
    for value, (offset, scalar) in zip(members.values, layout.fields, strict=True):
        number = _scalar(value, np.dtype(SCALARS[scalar]), named, case).tobytes()
        content[offset : offset + len(number)] = number
    return np.void(bytes(content))
