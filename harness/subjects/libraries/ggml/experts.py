"""A mixture of experts: their products, and the chains round those that the backend fuses."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from pitchspec.device.errors import Declined
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import experts as formulas

from ..operands import indices
from . import models
from .adreno import BLOCK_TYPES, COLUMNS, IN_HALF, light_work
from .common import TIMES, by_rows, routine, sparse
from .graph import Graph, Tensor

_CHOICE = {"used": TIMES, "spare": Setting((0, 1, 2, 5), open=True)}
_WEIGHTS, _BIASES, _ROWS = "1, used + spare, m, k", "1, 1, used + spare, m", "1, tokens, shared ? 1 : used, k"
_RESULT = Operand("output", "1, tokens, used, m", dtype="f32")


def _some_skipped(ids: Operand) -> Operand:
    """With `skipped`, about a quarter of them are −1, which stands for no expert."""

    def data(x: Array, uniform: Array, case: Values) -> Array:
        assert ids.data
        return np.where(case["skipped"] & (uniform * 2**8 % 1 < 0.25), -1, ids.data(x, uniform, case))

    return replace(ids, data=data)


def _build(graph: Graph, case: Values, weights: Tensor, x: Tensor, ids: Tensor) -> Any:
    if case["skipped"] and "an id of -1" not in graph.header:
        raise Declined("this release takes no id of -1")
    return graph.mul_mat_id(weights, x, ids)


def _ids(place: int) -> Operand:
    return indices(f"input{place}", "1, 1, tokens, used", "used + spare", distinct=True)


def _work(case: Values, shapes: Any) -> int:
    return int(case["k"] * math.prod(shapes["output"].values()))


mul_mat_id = by_rows(
    op(
        Operand("input0", _WEIGHTS, finite=True),
        Operand("input1", _ROWS, dtype="f32"),
        _some_skipped(_ids(2)),
        output=_RESULT,
        parameters=_CHOICE | {"shared": (0, 1), "skipped": (0, 0, 1)},
        work=_work,
    )(formulas.mul_mat_id)
)
mul_mat_experts = by_rows(
    op(
        Operand("input0", _WEIGHTS, finite=True),
        Operand("input1", _ROWS, dtype="f32", data=sparse),
        _some_skipped(indices("input2", "1, 1, tokens, used + spare", "used + spare", distinct=True)),
        output=_RESULT,
        parameters={
            "m": (64, 64, 64, 128, 192, 32, 96),
            "k": (256, 256, 32, 64, 96, 512),
            "tokens": COLUMNS,
            "used": (1, 1, 2, 2, 4, 4, 32),  # A model that warms up uses all its experts.
            "spare": (0, 1, 3, 0, 1, 3, 508),  # Some models have more than a byte can number.
            "shared": (0, 1),
            "skipped": (0, 0, 1),
        },
        requires="used <= 4 || tokens <= 9 || tokens >= 512",
        work=light_work,
    )(formulas.mul_mat_experts)
)


def _build_ranked(graph: Graph, case: Values, weights: Tensor, x: Tensor, ids: Tensor) -> Any:
    """As in a model, the ids are the start of a ranking of all experts. A model's own name for the weights would
    make the backend rely on the `argsort` that ranks them there.
    """
    best = graph.view_2d(ids, case["used"], case["tokens"], 4 * (case["used"] + case["spare"]), 0)
    return _build(graph, case, graph.set_name(weights, b"as"), x, best)


experts_glu = by_rows(
    op(
        *(Operand(f"input{place}", shape, finite=True) for place, shape in enumerate((_WEIGHTS, _BIASES) * 2)),
        Operand("input4", "1, tokens, 1, k", finite=True),
        _ids(5),
        output=_RESULT,
        parameters=_CHOICE | {"alpha": (1.702, 0.5), "limit": (7.0, 2.0)},
        work=_work,
    )(formulas.experts_glu)
)


def _build_glu(graph: Graph, case: Values, *tensors: Tensor) -> Any:
    *layers, x, ids = tensors
    gate, up = (
        graph.add_id(graph.mul_mat_id(weights, x, ids), bias, ids) for weights, bias in (layers[:2], layers[2:])
    )
    return graph.swiglu_oai(gate, up, case["alpha"], case["limit"])


experts_sum = op(
    "1, tokens, used, m",
    Operand("input1", "1, tokens, used, 1", finite=True),
    Operand("input2", _BIASES, when="biased", finite=True),
    replace(_ids(3), when="biased"),
    output="1, 1, tokens, m",
    parameters=_CHOICE | {"used": (2, 3, 4, 8, 15, 16), "biased": (0, 1)},
)(formulas.experts_sum)


def _build_sum(graph: Graph, case: Values, x: Tensor, weights: Tensor, biases: Tensor | None, ids: Any) -> Any:
    weighted, row = graph.mul(graph.add_id(x, biases, ids) if biases else x, weights), 4 * case["m"]
    for place in range(case["used"]):
        graph.earlier.append(graph.view_2d(weighted, case["m"], case["tokens"], row * case["used"], row * place))
    return reduce(graph.add, graph.earlier)


_RANKED: Any = {
    "tensor_views": "input0=none input1=offset input2=offset",
    "left_out": "named experts are never views",
    "large_cases": models.EXPERTS,
}
ROUTINES = [
    routine("mul_mat_experts", mul_mat_experts, _build_ranked, dtypes=BLOCK_TYPES, **_RANKED, **IN_HALF),
    routine(
        "mul_mat_id", mul_mat_id, _build, dtypes="input0=f32|f16|q4_0|q8_0|mxfp4", share=0.6, large_cases=models.EXPERTS
    ),
    routine("mul_mat_id", mul_mat_id, _build, dtypes="input0=bf16", data="integers", share=0.3),
    routine("mul_mat_id", mul_mat_experts, _build_ranked, dtypes="input0=f32|f16", tag="ranked", share=0.15, **_RANKED),
    routine("experts_glu", experts_glu, _build_glu, data="integers reals", share=0.4),
    replace(routine("experts_sum", experts_sum, _build_sum, share=0.6), fused=True),
]
