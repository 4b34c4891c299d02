"""index_select: a gather along f; with the features `axes` and `reverse`, along any axis, and flips."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from pitchspec import reference
from pitchspec.device.build.tensor_macros import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Presentation, Range, Setting, Shapes
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected
from pitchspec.reference.selection.grids import index_select_constants

from .declared import op

_FLIPS = tuple("".join(axes) for count in range(1, 5) for axes in combinations("bfyx", count))


def axes_of(v: Values) -> tuple[str, ...]:
    return tuple(v["axis"] if v["reverse"] == "none" else v["reverse"])


def _shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    source = {axis: v[axis] for axis in "bfyx"}
    if v["reverse"] != "none":
        return {"input0": source, "output": source}
    indices = {"b": 1, "f": 1, "y": 1, "x": v["indices"]}
    return {"input0": source, "input1": indices, "output": source | {v["axis"]: v["indices"]}}


def _present(v: Values, tensors: Mapping[str, Tensor], features: frozenset[str]) -> Presentation:
    constants: Constants = dict(index_select_constants(tensors["output"].sizes, axes_of(v), v["reverse"] != "none"))
    return Presentation(constants)


def _index_range(v: Values) -> Range:
    return 0, v[v["axis"]]


@op(
    Operand("input0"),
    Operand("input1", dtype="i32", between=_index_range),
    output=Operand("output"),
    parameters={
        **dict.fromkeys(("b", "f", "y", "x", "indices"), SIZE),
        "axis": Setting(tuple("fbyx"), feature="axes"),
        "reverse": Setting(("none",) * 15 + _FLIPS, feature="reverse"),
    },
    shapes=_shapes,
    present=_present,
    requires="!INPUT1_IS_FP && (INPUT1_TYPE_SIZE != 1 || INPUT0_LENGTH < 128)",
    derivation="the rule `select.gather`",
)
def index_select(input0: Array, input1: Array | None, arithmetic: Arithmetic, **v: Any) -> Expected:
    """clDNN's gather along one axis, or its flip of some."""
    if input1 is None:
        return Expected(reference.reverse(input0, axes_of(v)))
    return Expected(reference.index_select(input0, input1, v["axis"]))
