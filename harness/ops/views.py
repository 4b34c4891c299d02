"""Ops that read a buffer through another description of it, to hold the pitch rules to what a device sees."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from pitchspec.device.jit import Constants, View, tensor_constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Shapes
from pitchspec.reference import Layout, SpecError, Tensor, merged, merges_bytewise, reinterpretable
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.layout import AXES
from pitchspec.reference.ops.bounds import Arithmetic, Expected

from .reorder import shared_sizes

_SIZES = dict.fromkeys(AXES, SIZE)
_INPUT = Operand("input0", "INPUT0", dtype="f32")
_RULED_OUT = Presentation({"RULE_ALLOWS": 0})


def _same_values(v: Values, arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
    return Expected(arrays["input0"])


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


_IN_ORDER = Operand("output", "OUTPUT", "bf", padded=False)

UNPACK = Op("unpack", [_INPUT, _IN_ORDER], _SIZES, _unpacked_shapes, _same_values, lambda *_: Presentation())
FLATTEN = replace(UNPACK, name="flatten", present=_flattened, requires="RULE_ALLOWS")
MERGE = replace(
    FLATTEN,
    name="merge",
    operands=[replace(_INPUT, layout="oiyx"), _IN_ORDER],
    settings={**_SIZES, "parts": SIZE},
    shapes=_merged_shapes,
    present=_merged,
)
REINTERPRET = replace(
    FLATTEN,
    name="reinterpret",
    operands=[_INPUT, Operand("output", "OUTPUT", "input0")],
    shapes=_same_shapes,
    present=_reinterpreted,
)
VIEW_OPS = (UNPACK, FLATTEN, MERGE, REINTERPRET)
