"""Ops that pick, place, sum or sort rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import rows as formulas

from .common import ANY, ROWS, TIMES, VIEW, indices, routine

_SPARE = {"spare": Setting((0, 1, 2, 5), open=True)}


def _distinct(x: Array, uniform: Array, case: Values) -> Array:
    """No ties, whose order ggml leaves open. Some rows lie wholly below zero, or above."""
    ranks = np.argsort(uniform, axis=-1, kind="stable")
    return np.asarray((ranks - x.shape[-1] * (0.5, 2, -1)[case["seed"] % 3]) / 4)


get_rows = op(ANY, indices("input1", "1, b, f, n", "y"), output="b, f, n, x")(formulas.get_rows)
set_rows = op(
    "b * tiles_b, f * tiles_f, n, x",
    indices("input1", "1, b, f, n", "n + spare", distinct=True),
    output=Operand("output", "b * tiles_b, f * tiles_f, n + spare, x", role="in_place"),
    parameters={"tiles_b": TIMES, "tiles_f": TIMES} | _SPARE,
)(formulas.set_rows)
argsort = op(
    Operand("input0", ANY, data=_distinct), output=ANY, dtypes={"output": "i32"}, parameters={"order": ("asc", "desc")}
)(formulas.argsort)
argmax = op(Operand("input0", "1, 1, y, x", data=_distinct), output="1, 1, 1, y", dtypes={"output": "i32"})(
    formulas.argmax
)


top_k_places = op(
    Operand("input0", "b, f, y, k + others - 1", data=_distinct),
    output="b, f, y, k",
    dtypes={"output": "i32"},
    parameters={"k": SIZE},
)(formulas.top_k_places)


def _sorted(plain: Any) -> Any:
    def call(session: Any, case: Values, operands: Any) -> None:
        plain.call(session, case, operands)
        operands["output"].array.sort(axis=-1)

    return replace(plain, call=call)


ROUTINES = [
    *(
        routine("get_rows", get_rows, dtypes=dtypes, tensor_views=f"input0={VIEW} input1={ROWS}", aliases=["gather"])
        for dtypes in ("input0=f32|f16 output=f32", "input0=i32")
    ),
    routine("get_rows", get_rows, dtypes="input0=q4_0 output=f32", tensor_views=f"input1={ROWS}", share=0.4),
    routine(
        "set_rows",
        set_rows,
        lambda g, case, x, rows, output: g.set_rows(output, x, rows),
        dtypes="input1=i32|i64 output=f32|f16",
        tensor_views=f"input0={ROWS} input1={ROWS} output={ROWS}",
        aliases=["scatter"],
        share=0.6,
    ),
    routine("sum_rows", "reduce_sum", op_parameters="axes=x", tensor_views=f"input0={ROWS}"),
    routine("mean", "reduce_mean", op_parameters="axes=x", tensor_views=f"input0={VIEW}"),
    routine("cumsum", "cum_sum", op_parameters="axis=3", tensor_views=f"input0={ROWS}"),
    routine(
        "argsort",
        argsort,
        lambda g, case, x: g.argsort(x, g[f"SORT_ORDER_{case['order']}"]),
        tensor_views="input0=offset",
    ),
    routine("argmax", argmax, tensor_views=f"input0={ROWS}"),
    _sorted(routine("top_k", top_k_places, lambda g, case, x: g.top_k(x, case["k"]), tensor_views="input0=offset")),
]
