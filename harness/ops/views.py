"""Ops that read a buffer through another description of it, to hold the pitch rules to what a device sees."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from pitchspec.device.build.tensor_macros import Constants, View, tensor_constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Presentation, Shapes
from pitchspec.reference import Layout, SpecError, Tensor, merged, merges_bytewise, reinterpretable
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.layout import AXES
from pitchspec.reference.ops.bounds import Arithmetic, Expected

from .declared import op
from .reorder import shared_sizes

_SIZES = dict.fromkeys(AXES, SIZE)
_INPUT = Operand("input0")
_COPY = "the rule `bound.copy`"
_RULED_OUT = Presentation({"RULE_ALLOWS": 0})


def _same_values(x: Array, arithmetic: Arithmetic) -> Expected:
    """A copy, by which the `pitches` suite holds a pitch rule to what a device sees."""
    return Expected(x)


def _unpacked_shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    sizes = {axis: v[axis] for axis in layouts["input0"].axes}
    return {"input0": sizes, "output": {"f": math.prod(sizes.values())}}


def _same_shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    return dict.fromkeys(("input0", "output"), shared_sizes(v, layouts))


def _reinterpreted(v: Values, tensors: Mapping[str, Tensor], *_: object) -> Presentation:
    """The kernel is told that the input is laid out as the output is."""
    allowed = reinterpretable(tensors["input0"], tensors["output"])
    return Presentation({"RULE_ALLOWS": int(allowed), "MEAN_TERM": 0}, {"input0": View(tensors["output"])})


def _flattened(v: Values, tensors: Mapping[str, Tensor], *_: object) -> Presentation:
    """The kernel is told of the two-axis view alone."""
    with suppress(SpecError):
        flat = tensors["input0"].flatten()
        stems = {"b": "BATCH", "f": "FEATURE", "o": "OFM", "i": "IFM"}
        constants: Constants = {f"INPUT0_{stems[axis]}_PITCH": pitch for axis, pitch in flat.pitches.items()}
        view = View(Tensor(flat.layout, flat.sizes, dtype=flat.dtype), offset=flat.first)
        return Presentation(constants | {"RULE_ALLOWS": 1}, {"input0": view})
    return _RULED_OUT


def _merged_shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    return _unpacked_shapes({**v, "o": v["o"] * v["parts"]}, layouts)


def _merged(v: Values, tensors: Mapping[str, Tensor], *_: object) -> Presentation:
    """The parts' buffers lie end to end, and the kernel is told of the merged tensor."""
    whole = tensors["input0"]
    part = Tensor(whole.layout, whole.sizes | {"o": v["o"]}, dtype=whole.dtype)
    if not merges_bytewise(part, v["parts"]):
        return _RULED_OUT
    constants = tensor_constants("INPUT0", View(merged(part, v["parts"]))) | {"RULE_ALLOWS": 1}
    return Presentation(constants, {"input0": View(part)}, divided={"input0": "o"})


_IN_ORDER = Operand("output", layout="bf", padded=False)
_view_op = partial(
    op, output=_IN_ORDER, parameters=_SIZES, shapes=_unpacked_shapes, requires="RULE_ALLOWS", derivation=_COPY
)

VIEW_OPS = UNPACK, FLATTEN, MERGE, REINTERPRET = [
    declare(_same_values)
    for declare in (
        _view_op(_INPUT, name="unpack", requires="1"),
        _view_op(_INPUT, name="flatten", present=_flattened),
        _view_op(
            Operand("input0", layout="oiyx"),
            name="merge",
            parameters={**_SIZES, "parts": SIZE},
            shapes=_merged_shapes,
            present=_merged,
        ),
        _view_op(_INPUT, name="reinterpret", output=Operand("output"), shapes=_same_shapes, present=_reinterpreted),
    )
]
