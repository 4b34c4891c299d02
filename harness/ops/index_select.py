"""index_select: a gather along f; with the features `axes` and `reverse`, along any axis, and flips."""

from collections.abc import Mapping
from itertools import combinations

from pitchspec.device.jit import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Setting, Shapes
from pitchspec.reference import Layout, Tensor, index_select, reverse
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected
from pitchspec.reference.selection.grids import index_select_constants

_FLIPS = tuple("".join(axes) for count in range(1, 5) for axes in combinations("bfyx", count))


def axes_of(v: Values) -> tuple[str, ...]:
    return tuple(v["axis"] if v["reverse"] == "none" else v["reverse"])


def _shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    source = {axis: v[axis] for axis in "bfyx"}
    if v["reverse"] != "none":
        return {"input0": source, "output": source}
    indices = {"b": 1, "f": 1, "y": 1, "x": v["indices"]}
    return {"input0": source, "input1": indices, "output": source | {v["axis"]: v["indices"]}}


def _expect(v: Values, arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
    if v["reverse"] != "none":
        return Expected(reverse(arrays["input0"], axes_of(v)))
    return Expected(index_select(arrays["input0"], arrays["input1"], v["axis"]))


def _present(v: Values, tensors: Mapping[str, Tensor], convention: str, features: frozenset[str]) -> Presentation:
    constants: Constants = dict(index_select_constants(tensors["output"].sizes, axes_of(v), v["reverse"] != "none"))
    return Presentation(constants)


INDEX_SELECT = Op(
    "index_select",
    [
        Operand("input0", "INPUT0", dtype="f32"),
        Operand("input1", "INPUT1", dtype="i32", between=lambda v: (0, v[v["axis"]])),
        Operand("output", "OUTPUT", "input0"),
    ],
    {
        **dict.fromkeys(("b", "f", "y", "x", "indices"), SIZE),
        "axis": Setting(tuple("fbyx"), feature="axes"),
        "reverse": Setting(("none",) * 15 + _FLIPS, feature="reverse"),
    },
    _shapes,
    _expect,
    _present,
    requires="!INPUT1_IS_FP && (INPUT1_TYPE_SIZE != 1 || INPUT0_LENGTH < 128)",
)
