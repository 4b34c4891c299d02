"""The masked softmax, rotary embeddings, and attention."""

import ctypes
import math
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import attention as formulas

from .common import TIMES, VIEW, routine
from .graph import Graph, Tensor

_SCORES = {"masked": (0, 1, 1), "sinks": (0, 0, 1), "scale": (1.0, 0.125, 0.3), "max_bias": (0.0, 0.0, 8.0)}


def _mask(x: Array, uniform: Array, case: Values) -> Array:
    """Makes a mask of small biases, with −∞ on every other seed in all but one place of a row."""
    hidden = (uniform * 2**16 % 1 < 0.4) & (uniform < uniform.max(axis=-1, keepdims=True))
    return np.where(hidden & (case["seed"] % 2 == 1), -np.inf, np.round(8 * uniform) / 2 - 2)


soft_max = op(
    "b * tiles_b, f * tiles_f, y, x",
    Operand("input1", "b, f, y + spare, x", when="masked", data=_mask),
    Operand("input2", "1, 1, 1, f * tiles_f", when="sinks", dtype="f32", finite=True),
    output="b * tiles_b, f * tiles_f, y, x",
    parameters={"tiles_b": TIMES, "tiles_f": TIMES, "spare": Setting((0, 0, 1, 3), open=True)} | _SCORES,
)(formulas.soft_max)


def _build_soft_max(graph: Graph, case: Values, x: Tensor, mask: Tensor | None, sinks: Tensor | None) -> Any:
    result = graph.soft_max_ext(x, mask, case["scale"], case["max_bias"] if mask else 0)
    if sinks:
        graph.soft_max_add_sinks(result, sinks)
    return result


def _attention(name: str, head_sizes: tuple[int, ...]) -> Op:
    heads, values = "kv_heads * heads_per_kv", "head_size == 192 && narrow_values ? 128 : head_size"
    return op(
        Operand("input0", f"b, {heads}, queries, head_size", finite=True),
        Operand("input1", "b, kv_heads, keys, head_size", finite=True),
        Operand("input2", f"b, kv_heads, keys, {values}", finite=True, dtype="input1"),
        Operand("input3", "b, 1, queries, keys", when="masked", dtype="f16", data=_mask),
        Operand("input4", f"1, 1, 1, {heads}", when="sinks", dtype="f32", finite=True),
        output=Operand("output", f"b, queries, {heads}, {values}", dtype="f32"),
        name=name,
        parameters=dict.fromkeys(("b", "kv_heads", "heads_per_kv"), TIMES)
        | _SCORES
        | {"head_size": head_sizes, "softcap": (0.0, 0.0, 2.0), "narrow_values": (0, 1)},
        work=lambda case, shapes: case["keys"] * math.prod(shapes["output"].values()) // 4,
    )(formulas.flash_attn_ext)


def _build_attention(graph: Graph, case: Values, q: Tensor, k: Tensor, v: Tensor, mask: Any, sinks: Any) -> Any:
    result = graph.flash_attn_ext(q, k, v, mask, case["scale"] / 8, case["max_bias"] if mask else 0, case["softcap"])
    if sinks:
        graph.flash_attn_ext_add_sinks(result, sinks)
    return result


def _rotary(name: str, modes: tuple[str, ...], positions: int, rest: bool = True) -> Op:
    shape = "b, tokens, heads, 2 * (pairs + rest)"
    return op(
        shape,
        Operand("input1", f"1, 1, 1, tokens * {positions}", dtype="i32", between=(0, 200)),
        Operand("input2", "1, 1, 1, pairs", when="factors", dtype="f32", between=(0.5, 2.0)),
        output=shape,
        name=name,
        parameters={
            "b": TIMES,
            "pairs": SIZE,
            "rest": Setting((0, 0, 1, 3), open=True) if rest else (0,),
            "mode": modes,
            "factors": (0, 1),
            "freq_scale": (1.0, 0.5),
            "ext_factor": (0.0, 0.0, 0.75),
            "attn_factor": (1.0, 1.5),
        },
    )(formulas.rope)


def _build_rope(graph: Graph, case: Values, x: Tensor, places: Tensor, factors: Tensor | None) -> Any:
    mode = 0 if case["mode"] == "normal" else graph[f"ROPE_TYPE_{case['mode']}"]
    factors_of_yarn = case["freq_scale"], case["ext_factor"], case["attn_factor"]
    scaling = mode, formulas.CONTEXT, formulas.BASE, *factors_of_yarn, formulas.BETA_FAST, formulas.BETA_SLOW
    if case["mode"] in ("normal", "neox"):
        return graph.rope_ext(x, places, factors, formulas.n_dims(case), *scaling)
    return graph.rope_multi(
        x, places, factors, formulas.n_dims(case), (ctypes.c_int * 4)(*formulas.sections_of(case)), *scaling
    )


timestep_embedding = op(
    Operand("input0", "1, 1, 1, n", between=(0.0, 100.0)), output="1, 1, n, x + 1", parameters={"period": (10_000, 100)}
)(formulas.timestep_embedding)
_ROTARY = {
    "": _rotary("rope", ("normal", "neox"), 1),
    "multi": _rotary("rope_multi", ("mrope", "imrope"), 4),
    "vision": _rotary("rope_vision", ("vision",), 4, rest=False),
}
_FLASH: Any = {"aliases": ["attention", "flash_attn"], "share": 0.4, "data": "integers reals"}
_ATTENTION = _attention("flash_attn_ext", (64, 64, 128, 40, 80, 96, 112, 192, 256, 512))
_SOFT_MAX: Any = {"tensor_views": "input0=offset input1=offset input2=offset", "in_place": "output=input0|none"}
ROUTINES = [
    routine(
        "flash_attn_ext",
        _ATTENTION,
        _build_attention,
        dtypes="input1=f32|f16",
        tensor_views=" ".join(f"input{place}={VIEW}" for place in range(3)),
        **_FLASH,
    ),
    routine("soft_max", soft_max, _build_soft_max, **_SOFT_MAX),
    routine(
        "soft_max",
        soft_max,
        _build_soft_max,
        dtypes="input1=f16",
        op_parameters="masked=1",
        tag="f16_mask",
        **_SOFT_MAX,
    ),
    *(
        routine(
            "rope",
            rotary,
            _build_rope,
            dtypes="input0=f32|f16",
            tensor_views=f"input0={VIEW} input1=offset input2=offset",
            in_place="output=input0|none",
            # A frequency is a power, or a long product, of a rounded base.
            tolerance="16",
            aliases=["rotary_embedding"],
            tag=tag,
            share=0.6,
        )
        for tag, rotary in _ROTARY.items()
    ),
    routine(
        "timestep_embedding",
        timestep_embedding,
        lambda g, case, steps: g.timestep_embedding(steps, case["x"] + 1, case["period"]),
        tensor_views="input0=offset",
        tolerance="16",
        share=0.5,
    ),
]
