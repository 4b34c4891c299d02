"""What stands for the op of a kernel that has none: it has operands, and takes any values for their results."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.op import Op, Operand, Shapes
from pitchspec.reference.ops.bounds import Expected

from .declared import op

_OPERAND = re.compile(r"(\w+)=\((.*?)\)(?: ?< ?(.+))?")
_USAGE = "write NAME=(SIZE, ...) for each operand, with <LIMIT after indices; an output's name begins with output"


def _anything(_values: object, shapes: Shapes, *_: object) -> dict[str, Expected]:
    outputs = {name: [*shape.values()] for name, shape in shapes.items() if name.startswith("output")}
    return {name: Expected(np.zeros(shape), np.full(shape, np.inf)) for name, shape in outputs.items()}


def no_op(items: list[str]) -> Op:
    """`items` are those of `operand_shapes`."""
    found = [_OPERAND.fullmatch(item) for item in items or ["input0=(b, f, y, x)", "output=(b, f, y, x)"]]
    if not all(found):
        raise CannotCheck(_USAGE)
    operands = [
        Operand(each[1].lower(), each[2], between=(0, each[3]) if each[3] else None, dtype="i32" if each[3] else "")
        for each in filter(None, found)
    ]
    operands = [replace(each, role="output") if each.name.startswith("output") else each for each in operands]
    if not any(each.is_output for each in operands):
        raise CannotCheck(_USAGE)

    def none(*_: Any) -> None:
        """No op: the kernel is held to OpenCL's rules, and its values are not judged."""

    return replace(op(*operands)(none), expect=_anything, judges_values=False)
