"""Products as an Adreno makes them: of large weights in a form of its own, and of experts that it knows by name.

Its kernels sum in half, and may round the activations to eight bits of each block's greatest. A bound for that on dense
data would let nearly any result pass. So a row of activations is mostly zeros, and the others are all of one size.
"""

import math
from typing import Any

import numpy as np

from pitchspec.device.layer.stand_in import StandIn
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.blocks import BLOCK_FORMATS
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import products as formulas

from .common import indices, routine
from .graph import Graph, Tensor

_TERMS = 12
"""The usual number of a row's activations that are not 0."""
_COLUMNS = (1, 1, 1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65)


def is_adreno(gpu: StandIn) -> bool:
    return "Adreno" in f"{gpu.name} {gpu.version}"


def _sparse(x: Array, uniform: Array, case: Values) -> Array:
    size = 0.5 + np.floor(uniform[..., :1] * 2**16 % 1 * 48) / 32
    return np.where(uniform < _TERMS / x.shape[-1], np.copysign(size, x), 0)


def _work(case: Values, shapes: Any) -> int:
    return int(case["k"] * math.prod(shapes["output"].values()) // 64)


mul_mat_large = op(
    Operand("input0", "1, 1, m, k", finite=True),
    Operand("input1", "1, f, n, k", dtype="f32", data=_sparse),
    output=Operand("output", "1, f, n, m", dtype="f32"),
    parameters={
        "m": (512, 512, 516, 520, 528, 544, 576, 640, 128, 132, 192),
        "k": (512, 512, 544, 576, 640, 768, 1024, 256),
        "n": _COLUMNS,
        "f": (1, 1, 1, 1, 1, 2),
    },
    work=_work,
)(formulas.mul_mat_large)
mul_mat_experts = op(
    Operand("input0", "1, used + spare, m, k", finite=True),
    Operand("input1", "1, tokens, shared ? 1 : used, k", dtype="f32", data=_sparse),
    indices("input2", "1, 1, tokens, used + spare", "used + spare", distinct=True),
    output=Operand("output", "1, tokens, used, m", dtype="f32"),
    parameters={
        "m": (64, 64, 64, 128, 192, 32, 96),
        "k": (256, 256, 32, 64, 96, 512),
        "tokens": _COLUMNS[:-2],
        "used": (1, 2, 4),
        "spare": (0, 1, 3),
        "shared": (0, 1),
    },
    work=_work,
)(formulas.mul_mat_experts)


def _build_experts(graph: Graph, case: Values, weights: Tensor, x: Tensor, ids: Tensor) -> Any:
    """As in a model, the ids are the start of a ranking of all experts. A model's own name for the weights would
    make the backend rely on the `argsort` that ranks them there.
    """
    best = graph.view_2d(ids, case["used"], case["tokens"], 4 * (case["used"] + case["spare"]), 0)
    return graph.mul_mat_id(graph.set_name(weights, b"as"), x, best)


_IN_HALF: Any = {"for_gpu": is_adreno, "accumulator": "f16", "data": "reals", "tolerance": "2", "share": 0.1}
_TYPES = "input0=" + "|".join(BLOCK_FORMATS)
ROUTINES = [
    routine("mul_mat_large", mul_mat_large, lambda g, case, a, b: g.mul_mat(a, b), dtypes=f"{_TYPES}|f16", **_IN_HALF),
    routine("mul_mat_experts", mul_mat_experts, _build_experts, dtypes=_TYPES, **_IN_HALF),
]
