"""Convolutions, their unfolding into columns, and resizing."""

from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import windows as formulas

from .common import ANY, TIMES, routine
from .graph import Graph, Tensor

_ALONG = {
    "kernel": Setting((1, 2, 3, 3, 5), open=True),
    "stride": Setting((1, 1, 2, 3), open=True),
    "pad": Setting((0, 0, 1, 2), open=True),
    "dilation": Setting((1, 1, 2), open=True),
}


def _window(axes: str) -> dict[str, Setting]:
    return {"b": TIMES} | {f"{name}_{axis}": setting for name, setting in _ALONG.items() for axis in axes}


def _room(axis: str) -> str:
    return f"{axis} + 2 * pad_{axis} - dilation_{axis} * (kernel_{axis} - 1) - 1"


def _steps(axis: str) -> str:
    return f"({_room(axis)}) / stride_{axis} + 1"


def _fits(axes: str) -> str:
    return " && ".join(f"{_room(axis)} >= 0" for axis in axes)


def _arguments(case: Values, axes: str) -> list[int]:
    return [case[f"{name}_{axis}"] for name in ("stride", "pad", "dilation") for axis in reversed(axes)]


def _im2col(name: str, axes: str, given: str, output: str) -> Op:
    def function(x: Array, /, **case: Any) -> Any:
        return formulas.im2col(x, case, axes)

    sizes = dict.fromkeys(("f", *axes), Setting(size=True))
    return op(given, output=output, name=name, parameters=sizes | _window(axes), requires=_fits(axes))(function)


def _build_im2col(dtype: str, axes: str) -> Any:
    def build(graph: Graph, case: Values, x: Tensor) -> Any:
        kind, sizes = graph[f"TYPE_{dtype}"], [*(case[f"kernel_{axis}"] for axis in reversed(axes)), case["f"], 1, 1]
        weights = graph.new_tensor_4d(kind, *sizes[:4])
        if len(axes) == 3:
            return graph.im2col_3d(weights, x, case["f"], *_arguments(case, axes), kind)
        along_x = _arguments(case, "x")
        arguments = _arguments(case, axes) if len(axes) == 2 else [number for each in along_x for number in (each, 0)]
        return graph.im2col(weights, x, *arguments, len(axes) == 2, kind)

    return build


_PLANE = f"{_steps('y')}, {_steps('x')}"
_UNFOLDINGS = {
    "x": ("im2col", _im2col("im2col_1d", "x", "1, b, f, x", f"1, b, {_steps('x')}, f * kernel_x")),
    "yx": ("im2col", _im2col("im2col", "yx", "b, f, y, x", f"b, {_PLANE}, f * kernel_y * kernel_x")),
    "zyx": (
        "im2col_3d",
        _im2col(
            "im2col_3d", "zyx", "b * f, z, y, x", f"b * ({_steps('z')}), {_PLANE}, f * kernel_z * kernel_y * kernel_x"
        ),
    ),
}


conv_2d = op(
    Operand("input0", "filters, f, kernel_y, kernel_x", finite=True),
    "b, f, y, x",
    output=Operand("output", f"b, filters, {_PLANE}", dtype="input1"),
    parameters=_window("yx"),
    requires=_fits("yx"),
    work=lambda case, shapes: (
        case["f"] * case["kernel_y"] * case["kernel_x"] * int(np.prod([*shapes["output"].values()]))
    ),
)(formulas.conv_2d)
conv_2d_dw = op(
    Operand("input0", "f, 1, kernel_y, kernel_x", finite=True),
    Operand("input1", "b, f, y, x", dtype="f32"),
    output=Operand("output", f"b, f, {_PLANE}", dtype="f32"),
    parameters=_window("yx"),
    requires=_fits("yx"),
)(formulas.conv_2d_dw)
upscale = op(
    ANY,
    output="b * times_b, f * times_f, y * times_y, x * times_x",
    parameters=dict.fromkeys(("times_y", "times_x"), (1, 2, 3, 4))
    | dict.fromkeys(("times_f", "times_b"), (1, 1, 2, 4)),
)(formulas.upscale)


def _build_nearest(graph: Graph, case: Values, x: Tensor) -> Any:
    sizes = (case[axis] * case[f"times_{axis}"] for axis in "xyfb")
    return graph.interpolate(x, *sizes, graph["SCALE_MODE_NEAREST"])


def _build_bilinear(graph: Graph, case: Values, x: Tensor) -> Any:
    corners = graph["SCALE_FLAG_ALIGN_CORNERS"] if case["coordinate_transformation_mode"] == "align_corners" else 0
    mode = graph["SCALE_MODE_BILINEAR"] | corners
    return graph.interpolate(x, case["sizes_x"], case["sizes_y"], case["f"], case["b"], mode)


ROUTINES = [
    *(
        routine(
            "conv_2d",
            conv_2d,
            lambda g, case, weights, x: g.conv_2d_direct(weights, x, *_arguments(case, "yx")),
            dtypes=dtypes,
            accumulator=accumulator,
            aliases=["conv"],
            share=0.5,
        )
        for dtypes, accumulator in (("input0=f32|f16 input1=f32", "f32"), ("input0=f16", "f16"))
    ),
    routine(
        "conv_2d_dw",
        conv_2d_dw,
        lambda g, case, weights, x: g.conv_2d_dw_direct(weights, x, *_arguments(case, "yx")),
        dtypes="input0=f32|f16",
        share=0.6,
    ),
    *(
        routine(name, unfolding, _build_im2col(dtype, axes), dtypes=f"output={dtype}", tag=f"{len(axes)}d", share=0.5)
        for axes, (name, unfolding) in _UNFOLDINGS.items()
        for dtype in ("f32", "f16")
    ),
    routine("upscale", upscale, _build_nearest, tag="nearest", share=0.5),
    routine(
        "upscale",
        "resize",
        _build_bilinear,
        op_parameters="mode=linear coordinate_transformation_mode=half_pixel|align_corners",
    ),
]
