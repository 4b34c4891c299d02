"""Ops of OpenVINO's that are not among the standard ones."""

from typing import Any

import numpy as np

from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array

from .declaring import routines

_ANY = "b, f, y, x"
_AXIS = {"axis": range(4)}


@op("1, f, 1, x", output=_ANY)
def broadcast(row: Array, b: int, y: int) -> Any:
    return np.tile(row, (b, 1, y, 1))


@op(_ANY, output=_ANY, parameters=_AXIS | {"shift": (1, -2, 19)})
def roll(x: Array, axis: int, shift: int) -> Any:
    return np.roll(x, shift, axis)


@op("b, f, y * block, x * block", output="b, f * block * block, y, x", parameters={"block": (2, 3)})
def space_to_depth(image: Array, b: int, f: int, y: int, x: int, block: int) -> Any:
    return image.reshape(b, f, y, block, x, block).transpose(0, 3, 5, 1, 2, 4).reshape(b, -1, y, x)


@op("b, f * groups, y, x", output="b, f * groups, y, x", parameters={"groups": (2, 3)})
def shuffle_channels(x: Array, b: int, f: int, groups: int) -> Any:
    return np.swapaxes(x.reshape(b, groups, f, -1), 1, 2).reshape(x.shape)


@op(Operand("input0", "b, f, y, 1", dtype="i32", between=(0, "x")), output=_ANY, dtypes={"output": "f32"})
def one_hot(places: Array, x: int) -> Any:
    return np.where(places == np.arange(x), 1.0, 0.0)


@op(_ANY, output=_ANY)
def normalize_l2(x: Array) -> Any:
    return x / np.sqrt(np.sum(x * x, axis=1, keepdims=True) + 0.25)


_FEW: Any = {"share": 0.5}
_DECLARED = [
    routines(broadcast, lambda o, call, x: o.broadcast(x, np.array(call.shape)), **_FEW),
    routines(roll, lambda o, call, x: o.roll(x, call["shift"], call["axis"]), **_FEW),
    routines(space_to_depth, lambda o, call, x: o.space_to_depth(x, "blocks_first", call["block"]), **_FEW),
    routines(shuffle_channels, lambda o, call, x: o.shuffle_channels(x, 1, call["groups"]), **_FEW),
    routines(
        one_hot,
        lambda o, call, x: o.one_hot(o.squeeze(x, 3), call["x"], np.array(1, "f4"), np.array(0, "f4"), -1),
        dtypes="input0=i32",
        **_FEW,
    ),
    routines(normalize_l2, lambda o, call, x: o.normalize_l2(x, np.array([1]), 0.25, "add"), **_FEW),
]
ROUTINES = [routine for declared in _DECLARED for routine in declared]
