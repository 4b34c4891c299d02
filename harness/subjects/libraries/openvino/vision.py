"""Ops of OpenVINO's for sampling images and detecting objects."""

from typing import Any

import numpy as np

from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.harness.ops.standard.call import Call
from pitchspec.reference.ops.libraries.openvino import vision as formulas

from .common import routines

_ANY = "b, f, y, x"
grid_sample = op(
    Operand("input0", _ANY, finite=True),
    # Places that floats hold exactly, since an error in one is not the op's.
    Operand("input1", "b, rows, columns, 2", data=lambda x, uniform, case: np.round(40 * uniform - 20) / 16),
    output="b, f, rows, columns",
)(formulas.grid_sample)
_REGIONS = "b, regions * (5 + classes), y, x"
region_yolo = op(_REGIONS, output=_REGIONS, parameters={"regions": (1, 3)})(formulas.region_yolo)
reorg_yolo = op("b, 4 * f, 2 * y, 2 * x", output="b, 16 * f, y, x")(formulas.reorg_yolo)
nv12_to_rgb = op(
    Operand("input0", "b, 2 * y, 2 * x, 1", between=(0.0, 256.0)),
    Operand("input1", "b, y, x, 2", between=(0.0, 256.0)),
    output="b, 2 * y, 2 * x, 3",
)(formulas.nv12_to_rgb)
_of_a_region = op(
    Operand("input0", "b, f, top + 2 * rows + 1, left + 2 * columns + 1", finite=True),
    output="b, f, rows, columns",
    parameters=dict.fromkeys(("top", "left"), Setting((0, 1, 3), open=True)),
)
roi_pooling, roi_align = _of_a_region(formulas.roi_pooling), _of_a_region(formulas.roi_align)
col2im = op("1, b, f * size * size, y * x", output="b, f, y + size - 1, x + size - 1", parameters={"size": (2, 3, 1)})(
    formulas.col2im
)
deformable_convolution = op(
    Operand("input0", _ANY, finite=True),
    Operand("input1", "b, 2, y, x", data=lambda x, uniform, case: np.floor(5 * uniform) - 2),
    Operand("input2", "filters, f, 1, 1", finite=True),
    output="b, filters, y, x",
)(formulas.deformable_convolution)


def _region_yolo(o: Any, call: Call, x: Any) -> Any:
    return o.region_yolo(x, 4, call["classes"], call["regions"], False, [*range(call["regions"])], 1, 3)


def _corners(call: Call, last: int) -> Any:
    left, top = call["left"], call["top"]
    return np.tile(
        np.array([left, top, left + 2 * call["columns"] + last, top + 2 * call["rows"] + last], "f4"), (call["b"], 1)
    )


def _roi_pooling(o: Any, call: Call, image: Any) -> Any:
    regions = np.column_stack([np.arange(call["b"], dtype="f4"), _corners(call, -1)])
    return o.roi_pooling(image, regions, [call["rows"], call["columns"]], 1.0)


def _roi_align(o: Any, call: Call, image: Any) -> Any:
    images, bins = np.arange(call["b"], dtype="i4"), (call["rows"], call["columns"])
    return o.roi_align(image, _corners(call, 0), images, *bins, 2, 1.0, "avg", "half_pixel_for_nn")


def _col2im(o: Any, call: Call, columns: Any) -> Any:
    size = call["size"]
    return o.col2im(o.squeeze(columns, 0), np.array([call["y"], call["x"]]) + size - 1, np.array([size, size]))


_FEW: Any = {"share": 0.5}
ROUTINES = [
    *routines(grid_sample, lambda o, call, *nodes: o.grid_sample(*nodes, {}), **_FEW),
    *routines(region_yolo, _region_yolo, **_FEW),
    *routines(reorg_yolo, lambda o, call, x: o.reorg_yolo(x, [2, 2]), **_FEW),
    *routines(nv12_to_rgb, lambda o, call, *planes: o.nv12_to_rgb(*planes), **_FEW),
    *routines(roi_pooling, _roi_pooling, **_FEW),
    # With other numbers of bins, the place of a sample may be rounded.
    *routines(roi_align, _roi_align, op_parameters="rows=1|2|4 columns=1|2|8", **_FEW),
    *routines(col2im, _col2im, **_FEW),
    *routines(
        deformable_convolution,
        lambda o, call, *nodes: o.deformable_convolution(*nodes, [1, 1], [0, 0], [0, 0], [1, 1]),
        constants=(2,),
        **_FEW,
    ),
]
