"""Ops of OpenVINO's that are not among the standard ones."""

from typing import Any

import numpy as np

from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.ops.libraries import openvino as formulas

from .common import routines

_ANY = "b, f, y, x"
_AXIS = {"axis": range(4)}


broadcast = op("1, f, 1, x", output=_ANY)(formulas.broadcast)
roll = op(_ANY, output=_ANY, parameters=_AXIS | {"shift": (1, -2, 19)})(formulas.roll)
space_to_depth = op("b, f, y * block, x * block", output="b, f * block * block, y, x", parameters={"block": (2, 3)})(
    formulas.space_to_depth
)


shuffle_channels = op("b, f * groups, y, x", output="b, f * groups, y, x", parameters={"groups": (2, 3)})(
    formulas.shuffle_channels
)


one_hot = op(Operand("input0", "b, f, y, 1", dtype="i32", between=(0, "x")), output=_ANY, dtypes={"output": "f32"})(
    formulas.one_hot
)


normalize_l2 = op(_ANY, output=_ANY)(formulas.normalize_l2)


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
