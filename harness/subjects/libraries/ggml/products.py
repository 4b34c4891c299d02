"""Products of matrices. The weights come first, and both factors have the sum's axis last."""

from typing import Any

import numpy as np

from pitchspec.device.errors import Declined
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.blocks import BLOCK_FORMATS
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import products as formulas

from ..interface import Routine
from . import models
from .adreno import BLOCK_TYPES
from .common import TIMES, by_rows, is_adreno, is_not_adreno, routine
from .graph import Graph, Tensor

mul_mat = by_rows(
    op(
        Operand("input0", "b, f, m, k", finite=True),
        Operand("input1", "b * times_b, f * times_f, n, k", dtype="f32"),
        output=Operand("output", "b * times_b, f * times_f, n, m", dtype="f32"),
        parameters=dict.fromkeys(("b", "f", "times_b", "times_f"), TIMES),
        work=lambda case, shapes: case["k"] * int(np.prod([*shapes["output"].values()])) // 4,
    )(formulas.mul_mat)
)


def _hadamard(x: Array, uniform: Array, case: Any) -> Array:
    places = np.arange(size := x.shape[-1])
    return np.asarray((-1.0) ** np.bitwise_count(places[:, None] & places) / np.sqrt(size))


hadamard = op(
    Operand("input0", "1, 1, k, k", data=_hadamard),
    Operand("input1", "b, f, n, k", finite=True),
    output=Operand("output", "b, f, n, k", dtype="f32"),
    name="mul_mat_hadamard",
    parameters={"k": (2, 4, 8, 32, 64, 128, 256, 512), "b": TIMES, "f": TIMES},
)(formulas.mul_mat_large)


def _build_hadamard(graph: Graph, case: Values, matrix: Tensor, x: Tensor) -> Any:
    if not graph.has("mul_mat_set_hint"):
        raise Declined("this release takes no hint")
    graph.mul_mat_set_hint(result := graph.mul_mat(matrix, x), graph["HINT_SRC0_IS_HADAMARD"])
    return result


def _dominant(x: Array, uniform: Array, case: Any) -> Array:
    """Makes matrices that are far from singular."""
    return np.where(np.eye(x.shape[-1], dtype=bool), 1 + uniform, (uniform - 0.5) / x.shape[-1])


solve_tri = op(
    Operand("input0", "b, f, n, n", data=_dominant),
    Operand("input1", "b, f, n, k", finite=True),
    output="b, f, n, k",
    requires="n <= 80",
)(formulas.solve_tri)
_SHARED = "INPUT1_FEATURE_NUM > INPUT0_FEATURE_NUM"
_UNPACKED = "input0=q4_0|q8_0"
_IN_HALF_TILES = "input0=q2_k|q3_k"
"""A recent Adreno keeps the tiles of both factors as halves."""
_OTHERS = "input0=" + "|".join(name for name in BLOCK_FORMATS if name not in _UNPACKED + _IN_HALF_TILES)
_FEW = "b=1|2 f=1|2 m=1|2|5 n=1|3|32 k=256|512 times_b=1 times_f=1"
_ALIASES = ["mat_mul", "gemm"]


def _quantised(dtypes: str, *conditions: str, adreno_data: str = "", **more: Any) -> list[Routine]:
    """An Adreno sums large weights in half. `mul_mat_large` checks those."""
    small = "(INPUT0_SIZE_X < 128 || INPUT0_SIZE_Y < 128)"
    header: Any = {"dtypes": dtypes, "tensor_views": "input0=none", "share": 0.5, **more}
    if conditions:
        header["precondition"] = " && ".join(conditions)
    on_adreno = header | {"precondition": " && ".join((*conditions, small))}
    if adreno_data:
        on_adreno["data"] = adreno_data
    large_cases = () if "tag" in more else models.PRODUCTS
    return [
        routine("mul_mat", mul_mat, for_gpu=is_not_adreno, large_cases=large_cases, **header),
        routine("mul_mat", mul_mat, for_gpu=is_adreno, **on_adreno),
    ]


ROUTINES = [
    routine("mul_mat", mul_mat, dtypes="input0=f32|f16", aliases=_ALIASES, share=1.5, large_cases=models.PRODUCTS),
    routine("mul_mat", mul_mat, dtypes="input0=f16 input1=f16", accumulator="f16", share=0.5),
    # The backend keeps these as halves.
    routine("mul_mat", mul_mat, dtypes="input0=bf16", data="integers", share=0.4),
    *_quantised(_UNPACKED, "INPUT1_FEATURE_NUM == INPUT0_FEATURE_NUM"),
    *_quantised(_OTHERS),
    *_quantised(_IN_HALF_TILES, adreno_data="integers"),
    # Weights that serve several matrices, or are views, may be unpacked to halves, which only whole numbers survive.
    *_quantised(_UNPACKED, _SHARED, data="integers", tag="shared", share=0.2),
    *_quantised(BLOCK_TYPES, tensor_views="input1=none", data="integers", op_parameters=_FEW, tag="viewed", share=0.1),
    routine(
        "mul_mat",
        hadamard,
        _build_hadamard,
        dtypes="input1=f32|f16",
        tensor_views="input0=none",
        tag="hadamard",
        share=0.2,
    ),
    routine("solve_tri", solve_tri, lambda g, case, a, b: g.solve_tri(a, b, True, True, False), share=0.5),
]
