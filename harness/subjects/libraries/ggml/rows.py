"""Ops that pick, place, sum or sort rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.harness.subjects.strided import Strided
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.ops.libraries.ggml import rows as formulas

from ..interface import Routine
from ..operands import indices
from . import models
from .common import ANY, TIMES, VIEW, routine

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


def _between_steps(x: Array, uniform: Array, case: Values) -> Array:
    """Makes blocks whose step is a power of two, and whose elements lie far from the middle between two steps."""
    steps, uniform = formulas.STEPS[case["input2"].partition(":")[0]], uniform.reshape(-1, 32)
    counts = np.round((2 * uniform - 1) * (steps - 1)) + np.floor(uniform * 2**16 % 3 - 1) / 4
    greatest = np.arange(32) == uniform.argmin(axis=1)[:, None]
    counts = np.where(greatest, np.copysign(steps, uniform[:, 1:2] - 0.5), counts)
    return np.asarray(counts * 2.0 ** np.floor(-8 * uniform[:, :1])).reshape(x.shape)


_TABLE = "b * tiles_b, f * tiles_f, n + spare, x"
set_blocks = op(
    Operand("input0", "b * tiles_b, f * tiles_f, n, x", data=_between_steps),
    indices("input1", "1, b, f, n", "n + spare", distinct=True),
    _TABLE,
    output=_TABLE,
    parameters={"tiles_b": TIMES, "tiles_f": TIMES, "cached": Setting((0, 1))} | _SPARE,
)(formulas.set_blocks)


def _unpacked(plain: Routine) -> Routine:
    """The call writes into blocks, which are no operand's output. So their values are put there."""

    def call(session: Any, case: Values, operands: Mapping[str, Strided]) -> None:
        table, output = operands["input2"], operands["output"]
        before, block = table.array.copy(), element_type(table.dtype).block
        plain.call(session, case, operands)
        assert block
        output.array[...], table.array[...] = block.unpack(table.array)[0].reshape(output.shape), before

    return replace(plain, call=call)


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


def _top_k(**more: Any) -> Routine:
    plain = routine("top_k", top_k_places, lambda g, case, x: g.top_k(x, case["k"]), **more)

    def call(session: Any, case: Values, operands: Mapping[str, Strided]) -> None:
        plain.call(session, case, operands)
        operands["output"].array.sort(axis=-1)

    return replace(plain, call=call)


ROUTINES = [
    *(
        routine("get_rows", get_rows, dtypes=dtypes, aliases=["gather"])
        for dtypes in ("input0=f32|f16 output=f32", "input0=i32")
    ),
    routine("get_rows", get_rows, dtypes="input0=q4_0 output=f32", share=0.4),
    routine(
        "set_rows",
        set_rows,
        lambda g, case, x, rows, output: g.set_rows(output, x, rows),
        dtypes="input1=i32|i64 output=f32|f16",
        tensor_views=f"output={VIEW}",
        aliases=["scatter"],
        share=0.6,
    ),
    _unpacked(
        routine(
            "set_rows",
            set_blocks,
            lambda g, case, x, rows, table: g.set_rows(table, x, rows),
            writes="input2",
            dtypes="input1=i32|i64 input2=q8_0|q4_0",
            data="reals",
            tag="blocks",
            share=0.3,
        )
    ),
    routine("sum_rows", "reduce_sum", op_parameters="axes=x"),
    routine("mean", "reduce_mean", op_parameters="axes=x"),
    routine("cumsum", "cum_sum", op_parameters="axis=3"),
    routine(
        "argsort", argsort, lambda g, case, x: g.argsort(x, g[f"SORT_ORDER_{case['order']}"]), large_cases=models.ROWS
    ),
    routine("argmax", argmax, large_cases=models.ROWS),
    _top_k(),
    _top_k(op_parameters="b=1 f=1 y=1|2 others=40001", tensor_views="input0=offset", tag="vocabulary", share=0.04),
]
