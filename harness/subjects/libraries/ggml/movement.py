"""Copies, and ops that only move or fill."""

from typing import Any

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.ops.libraries.ggml import movement as formulas

from .common import ANY, VIEW, routine
from .graph import Graph, Tensor

_INWARDS = "xyfb"
_STARTS = {f"start_{axis}": Setting((0, 0, 1, 2), open=True) for axis in "bfyx"}
_RESTS = {f"rest_{axis}": Setting((0, 0, 1, 3), open=True) for axis in "bfyx"}
_AROUND = ", ".join(f"start_{axis} + {axis} + rest_{axis}" for axis in "bfyx")


reshape = op(
    "b * of_b, f * of_f, y * folded, x",
    output="b, f * of_b, y * of_f, x * folded",
    parameters={"folded": Setting((2, 2, 3, 4), size=True), "of_f": (1, 1, 2, 3), "of_b": (1, 1, 2, 3)},
)(formulas.reshape)
_set = op(_AROUND, ANY, output=_AROUND, parameters=_STARTS | _RESTS, name="set")(formulas.set_box)


def _build_set(graph: Graph, case: Values, whole: Tensor, part: Tensor) -> Any:
    steps = [graph.element_size(whole)]
    for axis in _INWARDS[:3]:
        steps.append(steps[-1] * (case[f"start_{axis}"] + case[axis] + case[f"rest_{axis}"]))
    offset = sum(step * case[f"start_{axis}"] for axis, step in zip(_INWARDS, steps, strict=True))
    return graph.set(whole, part, *steps[1:], offset)


def _build_pad(graph: Graph, case: Values, x: Tensor) -> Any:
    before, after = ([case[f"pads_{side}_{axis}"] for axis in _INWARDS] for side in ("before", "after"))
    if not any(before):
        return graph.pad(x, *after)
    return graph.pad_ext(x, *(count for pair in zip(before, after, strict=True) for count in pair))


tri = op("b, f, x, x", output="b, f, x, x", parameters={"part": list(formulas.TRIANGLES)})(formulas.tri)
diag = op("b, f, 1, x", output="b, f, x, x")(formulas.diag)
fill = op(ANY, output=ANY, parameters={"value": (3.0, -0.75)})(formulas.fill)
arange = op(
    Operand("input0", "1, 1, 1, 1"), output="1, 1, 1, x", parameters={"start": (1.0, -3.5), "step": (1.0, 0.25, 3.0)}
)(formulas.arange)


_COPY: Any = {"tensor_views": f"output={VIEW}", "aliases": ["cont", "dup", "copy"]}
ROUTINES = [
    routine("cpy", "cast", dtypes="input0=f32 output=f32|f16|i32", **_COPY),
    routine("cpy", "cast", dtypes="input0=f16|i32 output=f32|input0", **_COPY),
    routine("cpy", reshape, dtypes="input0=f32|f16 output=f32|f16", tag="reshape", share=0.5, **_COPY),
    routine("cpy", reshape, dtypes="input0=i32", tag="reshape", share=0.5, **_COPY),
    routine("set", _set, _build_set, dtypes="input0=f32|i32", share=0.5),
    routine(
        "concat",
        "concat",
        lambda g, case, a, b: g.concat(a, b, 3 - case["axis"] % 4),
        inputs=2,
        op_parameters="inputs=2",
        dtypes="input0=f32|f16|i8|i64",
        share=0.6,
    ),
    routine(
        "repeat",
        "tile",
        lambda g, case, x: g.repeat_4d(x, *(case[axis] * case[f"repeats_{axis}"] for axis in _INWARDS)),
        dtypes="input0=f32|f16|i32|i16",
        share=0.5,
    ),
    routine(
        "pad",
        "pad",
        _build_pad,
        precondition=" && ".join(f"pads_{side}_{axis} >= 0" for side in ("before", "after") for axis in "bfyx").upper(),
    ),
    routine("tri", tri, lambda g, case, x: g.tri(x, g[f"TRI_TYPE_{case['part']}"]), share=0.5),
    routine("diag", diag, share=0.5),
    routine("fill", fill, lambda g, case, x: g.fill(x, case["value"]), in_place="output=input0|none", share=0.4),
    routine(
        "arange",
        arange,
        lambda g, case, _: g.arange(case["start"], case["start"] + (case["x"] - 0.5) * case["step"], case["step"]),
        share=0.4,
    ),
]
