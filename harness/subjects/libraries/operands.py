"""Operands that the ops of several libraries have."""

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.expression import parse
from pitchspec.harness.model.op import Operand
from pitchspec.reference.elements import Array


def indices(name: str, shape: str, below: str, distinct: bool = False) -> Operand:
    """With `distinct`, a row holds none twice."""

    def each_once(x: Array, uniform: Array, case: Values) -> Array:
        count, length = parse(below)(case), x.shape[-1]
        starts = np.arange(length + 1) * count // length
        picked = starts[:-1] + (uniform * np.diff(starts)).astype(int)
        return np.take_along_axis(picked, np.argsort(uniform * 2**16 % 1, axis=-1, kind="stable"), axis=-1)

    return Operand(name, shape, dtype="i32", between=(0, below), data=each_once if distinct else None)
