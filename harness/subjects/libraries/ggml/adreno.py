"""Products as an Adreno makes them: of large weights in a form of its own, and of the matrices of attention."""

import math
from typing import Any

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.blocks import BLOCK_FORMATS
from pitchspec.reference.ops.libraries.ggml import products as formulas
from pitchspec.reference.ops.libraries.ggml.elementwise import GATES

from . import models
from .common import by_rows, is_adreno, routine, sparse
from .graph import Graph, Tensor

COLUMNS = (1, 1, 1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65)
IN_HALF: Any = {"for_gpu": is_adreno, "accumulator": "f16", "data": "reals", "tolerance": "2", "share": 0.2}
BLOCK_TYPES = "input0=" + "|".join(BLOCK_FORMATS)


def light_work(case: Values, shapes: Any) -> int:
    return int(case["k"] * math.prod(shapes["output"].values()) // 64)


def unpadded(*operands: str) -> str:
    """Gives the condition that only rows and columns are padded, since a large matrix is too dear as padding."""
    pads = [f"PAD_{side}_{axis}_NUM" for side in ("BEFORE", "AFTER") for axis in ("BATCH", "FEATURE")]
    return " && ".join(f"{operand.upper()}_{pad} == 0" for operand in operands for pad in pads)


_LARGE = {"m": (512, 512, 516, 520, 528, 544, 576, 640, 128, 132, 192), "k": (512, 512, 544, 576, 640, 768, 1024, 256)}
mul_mat_large = by_rows(
    op(
        Operand("input0", "1, 1, m, k", finite=True),
        Operand("input1", "b, f, n, k", dtype="f32", data=sparse),
        output=Operand("output", "b, f, n, m", dtype="f32"),
        parameters=_LARGE | {"n": COLUMNS, "f": (1, 1, 1, 1, 1, 2), "b": (*[1] * 11, 2)},
        work=light_work,
    )(formulas.mul_mat_large)
)
mul_mat_glu = by_rows(
    op(
        *(Operand(f"input{place}", "1, 1, m, k", finite=True) for place in range(2)),
        Operand("input2", "1, 1, 1, k", dtype="f32", data=sparse),
        output=Operand("output", "1, 1, 1, m", dtype="f32"),
        parameters=_LARGE | {"unit": list(GATES)},
        work=light_work,
    )(formulas.mul_mat_glu)
)


def _build_glu(graph: Graph, case: Values, gate: Tensor, up: Tensor, x: Tensor) -> Any:
    return graph.glu_split(graph.mul_mat(gate, x), graph.mul_mat(up, x), graph[f"GLU_OP_{case['unit']}"])


_HEADS = {
    "m": (64, 64, 128, 128, 72, 80, 192),
    "k": (128, 128, 16, 64, 80, 132, 256, 260),
    "n": (1, 1, 2, 32, 32, 33, 65),
    "b": (1, 1, 1, 2),
    "f": (1, 2),
    "times_f": (1, 2, 4, 8),
}
mul_mat_keys = op(
    Operand("input0", "b, m, f, k", finite=True),
    Operand("input1", "b, n, f * times_f, k", dtype="f32"),
    output=Operand("output", "b, f * times_f, n, m", dtype="f32"),
    parameters=_HEADS,
    work=light_work,
)(formulas.mul_mat_keys)
mul_mat_values = op(
    Operand("input0", "b, f, m, k + spare", finite=True),
    Operand("input1", "b, f * times_f, n, k", dtype="f32"),
    output=Operand("output", "b, f * times_f, n, m", dtype="f32"),
    parameters=_HEADS | {"spare": (16, 0, 3, 64)},
    work=light_work,
)(formulas.mul_mat_values)


def _build_keys(graph: Graph, case: Values, keys: Tensor, queries: Tensor) -> Any:
    return graph.mul_mat(graph.permute(keys, 0, 2, 1, 3), graph.permute(queries, 0, 2, 1, 3))


def _build_values(graph: Graph, case: Values, cache: Tensor, weights: Tensor) -> Any:
    row = 2 * (case["k"] + case["spare"])
    steps = row, row * case["m"], row * case["m"] * case["f"]
    return graph.mul_mat(graph.view_4d(cache, *(case[size] for size in "kmfb"), *steps, 0), weights)


_OF_A_CACHE: Any = {"for_gpu": is_adreno, "dtypes": "input0=f16", "data": "integers reals", "share": 0.2}
_DENSE_WEIGHTS = "large weights are never views"
ROUTINES = [
    routine(
        "mul_mat_large",
        mul_mat_large,
        lambda g, case, a, b: g.mul_mat(a, b),
        dtypes=f"{BLOCK_TYPES}|f16",
        tensor_views="input0=none input1=padded+offset",
        precondition=unpadded("input1"),
        large_cases=models.PRODUCTS,
        left_out=_DENSE_WEIGHTS,
        **IN_HALF,
    ),
    routine(
        "mul_mat_glu",
        mul_mat_glu,
        _build_glu,
        dtypes="input0=q4_k",
        tensor_views="input0=none input1=none input2=offset",
        left_out=_DENSE_WEIGHTS,
        **IN_HALF,
    ),
    routine(
        "mul_mat",
        mul_mat_keys,
        _build_keys,
        tag="keys",
        large_cases=models.SCORES,
        precondition=unpadded("input0", "input1"),
        **_OF_A_CACHE,
    ),
    routine(
        "mul_mat",
        mul_mat_values,
        _build_values,
        tag="values",
        large_cases=models.WEIGHTED_VALUES,
        tensor_views="input0=offset input1=offset",
        **_OF_A_CACHE,
    ),
]
