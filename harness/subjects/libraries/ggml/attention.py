"""The masked softmax, rotary embeddings, and attention."""

import ctypes
import math
from dataclasses import replace
from typing import Any

import numpy as np

from pitchspec.device.errors import Declined
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.ggml import attention as formulas

from ..interface import Routine
from ..operands import indices
from . import models
from .common import TIMES, is_adreno, is_not_adreno, routine, sparse
from .graph import Graph, Tensor

_SCORES = {"masked": (0, 1, 1), "sinks": (0, 0, 1), "scale": (1.0, 0.125, 0.3), "max_bias": (0.0, 0.0, 8.0)}
_MASK = "mask_for_all ? 1 : b, mask_per_head ? kv_heads * heads_per_kv : 1, queries, keys"
_MASKS = {"causal": (0, 0, 1), "mask_per_head": (0, 0, 1), "mask_for_all": (0, 0, 1)}


def _causal(x: Array) -> Array:
    """The last query sees all keys, and each one before it sees one less. So whole tiles are 0, or −∞."""
    queries, keys = np.indices(x.shape[-2:])
    return np.broadcast_to(np.where(keys <= np.maximum(0, queries + x.shape[-1] - x.shape[-2]), 0, -np.inf), x.shape)


def _mask(x: Array, uniform: Array, case: Values) -> Array:
    """Makes a mask of small biases, with −∞ on every other seed in all but one place of a row."""
    if case.get("causal"):
        return _causal(x)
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
        Operand("input3", _MASK, when="masked", dtype="f16", data=_mask),
        Operand("input4", f"1, 1, 1, {heads}", when="sinks", dtype="f32", finite=True),
        output=Operand("output", f"b, queries, {heads}, {values}", dtype="f32"),
        name=name,
        parameters=dict.fromkeys(("b", "kv_heads", "heads_per_kv"), TIMES)
        | _SCORES
        | {"head_size": head_sizes, "softcap": (0.0, 0.0, 2.0), "narrow_values": (0, 1)}
        | _MASKS,
        work=lambda case, shapes: case["keys"] * math.prod(shapes["output"].values()) // 4,
    )(formulas.flash_attn_ext)


def _build_attention(graph: Graph, case: Values, q: Tensor, k: Tensor, v: Tensor, mask: Any, sinks: Any) -> Any:
    result = graph.flash_attn_ext(q, k, v, mask, case["scale"] / 8, case["max_bias"] if mask else 0, case["softcap"])
    if sinks:
        graph.flash_attn_ext_add_sinks(result, sinks)
    return result


def _of_one_size(x: Array, uniform: Array, case: Values) -> Array:
    """Makes data that eight bits of a block's greatest hold well."""
    return np.copysign(0.5 + uniform / 2, x)


def _few_keys(x: Array, uniform: Array, case: Values) -> Array:
    """Makes a mask that leaves about six keys, so that weights which are rounded to eight bits err little in all."""
    if case["causal"]:
        return _causal(x)
    shown = (uniform * 2**16 % 1 < 6 / x.shape[-1]) | (uniform == uniform.max(axis=-1, keepdims=True))
    return np.where(shown, np.round(4 * uniform) / 2 - 1, -np.inf)


flash_attn_cache = op(
    Operand("input0", "b, queries, kv_heads * heads_per_kv, head_size", data=sparse),
    Operand("input1", "b, keys, kv_heads, head_size", data=_of_one_size),
    Operand("input2", "b, keys, kv_heads, head_size", dtype="input1", data=_of_one_size),
    Operand("input3", _MASK, when="masked", dtype="f16", data=_few_keys),
    Operand("input4", "1, 1, 1, kv_heads * heads_per_kv", when="sinks", finite=True),
    output="b, queries, kv_heads * heads_per_kv, head_size",
    parameters={
        "b": (1, 1, 1, 2),
        "kv_heads": (1, 1, 2),
        "heads_per_kv": (1, 2, 4, 8),
        "head_size": (64, 128, 128, 256, 96, 512),
        "queries": (1, 1, 1, 2, 5, 33, 67),
        "keys": (1, 2, 5, 33, 64, 64, 68, 128, 2048, 2051),
        **_SCORES,
        "masked": (0, 1, 1, 1),
        "scale": (4.0, 1.0, 4.0, 16.0),
        "softcap": (0.0, 0.0, 0.0, 2.0),
        "cached": (0, 1),
        **_MASKS,
    },
    bound=formulas.eight_bit_attention_bound,
    requires="(masked || keys <= 5) && (!causal || keys <= 128) && (keys >= 8192 || "
    "b * kv_heads * keys * head_size * (4 + queries * heads_per_kv) <= 8000000)",
    work=lambda case, shapes: case["keys"] * math.prod(shapes["output"].values()) // 16,
)(formulas.flash_attn_cache)


def _build_on_a_cache(graph: Graph, case: Values, *tensors: Any) -> Any:
    return _build_attention(graph, case, *(graph.permute(each, 0, 2, 1, 3) for each in tensors[:3]), *tensors[3:])


def _on_a_cache(dtypes: str, **more: Any) -> Routine:
    """Kernels for blocks round the queries to eight bits. On an Adreno, some for halves round all their factors."""
    header: Any = {
        "dtypes": dtypes,
        "data": "reals",
        "tensor_views": " ".join(f"input{place}=offset" for place in range(5)),
        "left_out": "a cache of blocks has no gaps, and its mask leaves few keys",
        "tag": "cache",
    }
    return routine("flash_attn_ext", flash_attn_cache, _build_on_a_cache, **header | more)


lightning_indexer = op(
    Operand("input0", "b * tiles_b, tokens, heads, x", finite=True),
    Operand("input1", "b * tiles_b, keys, 1, x", finite=True),
    Operand("input2", "b * tiles_b, 1, tokens, heads", finite=True),
    Operand("input3", "b, 1, tokens, keys", dtype="f16", finite=True),
    output="b * tiles_b, 1, tokens, keys",
    parameters={"b": TIMES, "tiles_b": TIMES},
    work=lambda case, shapes: case["keys"] * math.prod(shapes["input0"].values()),
)(formulas.lightning_indexer)
_PICKED = "b * tiles_b, f * tiles_f, y * tiles_y"
top_k_mask = op(
    Operand("input0", "b, f, y, x", data=_mask),
    indices("input1", f"{_PICKED}, k", "blocks ? groups : x"),
    Operand("input2", f"{_PICKED}, blocks ? groups : x", when="scored", dtype="f32", data=_mask),
    replace(indices("input3", "1, 1, groups, members", "x + 1"), when="blocks"),
    replace(indices("input4", f"{_PICKED}, extras", "x + 1"), when="extra"),
    output=f"{_PICKED}, x",
    parameters=dict.fromkeys(("b", "f", "tiles_b", "tiles_f", "tiles_y", "members", "extras"), TIMES)
    | dict.fromkeys(("scored", "blocks", "extra"), (0, 1)),
    work=lambda case, shapes: case["k"] * case["members"] * math.prod(shapes["output"].values()),
)(formulas.top_k_mask)


def _rotary(name: str, modes: tuple[str, ...], positions: int, rest: bool = True) -> Op:
    shape = "b, tokens, heads, 2 * (skipped + pairs + rest)"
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
            "skipped": (0, 0, 0, 1, 3) if rest else (0,),
        },
    )(formulas.rope)


def _build_rope(graph: Graph, case: Values, *tensors: Any) -> Any:
    if case["skipped"] and not graph.has("rope_set_offset"):
        raise Declined("this release turns the start of a row")
    result = _turned(graph, case, *tensors)
    return graph.rope_set_offset(result, 2 * case["skipped"]) if case["skipped"] else result


def _turned(graph: Graph, case: Values, x: Tensor, places: Tensor, factors: Tensor | None) -> Any:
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
_SOFT_MAX: Any = {"in_place": "output=input0|none"}
_ROUNDS = "MASKED && INPUT0_SIZE_Y > 1 && INPUT0_FEATURE_PITCH == HEAD_SIZE && INPUT1_FEATURE_PITCH == HEAD_SIZE"
"""Where an Adreno may round to eight bits, as only the routine for a cache allows."""
_PROMPT = "b=1 masked=1 softcap=0 head_size=256|512 keys=64|68|128 queries=2|5|33"
_NEXT_TOKEN = "b=1 masked=1 head_size=128 keys=2048|2051 queries=1 heads_per_kv=4|8"
"""The two steps of a large model, for which an Adreno has kernels that random sizes seldom reach."""
_CAUSAL: Any = {
    "op_parameters": "masked=1 causal=1 head_size=64|128 queries=67|130 keys=130|200 b=1 kv_heads=1 heads_per_kv=1|2",
    "tensor_views": " ".join(f"input{place}=none" for place in range(5)),
    "precondition": f"!({_ROUNDS})",
    "tag": "causal",
    "share": 0.05,
}
"""Several tiles of queries and of keys at once, of which a kernel may skip some."""
ROUTINES = [
    routine("flash_attn_ext", _ATTENTION, _build_attention, **_FLASH),
    routine(
        "flash_attn_ext",
        _ATTENTION,
        _build_attention,
        dtypes="input1=f16",
        for_gpu=is_not_adreno,
        large_cases=models.ATTENTION,
        **_FLASH,
    ),
    routine(
        "flash_attn_ext",
        _ATTENTION,
        _build_attention,
        dtypes="input1=f16",
        for_gpu=is_adreno,
        precondition=f"!({_ROUNDS})",
        **_FLASH,
    ),
    routine("flash_attn_ext", _ATTENTION, _build_attention, dtypes="input1=f32|f16", **_FLASH | _CAUSAL),
    _on_a_cache("input1=f16", for_gpu=is_adreno, share=0.3, large_cases=models.ATTENTION),
    _on_a_cache("input1=f16", for_gpu=is_adreno, op_parameters=_PROMPT, tag="prompt", share=0.15),
    _on_a_cache("input1=f16|q8_0|q4_0", for_gpu=is_adreno, op_parameters=_NEXT_TOKEN, tag="next_token", share=0.05),
    _on_a_cache("input1=q8_0|q4_0", share=0.2, large_cases=models.ATTENTION),
    *(
        _on_a_cache(f"input1={keys} input2={values}", op_parameters="head_size=64", share=0.05)
        for keys, values in (("q8_0", "f16"), ("f32", "q4_0"))
    ),
    routine("lightning_indexer", lightning_indexer, dtypes="input1=f32|f16", share=0.4),
    routine("top_k_mask", top_k_mask, dtypes="input0=f32|f16", share=0.4),
    routine("soft_max", soft_max, _build_soft_max, large_cases=models.ROWS, **_SOFT_MAX),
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
            in_place="output=input0|none",
            # A frequency is a power, or a long product, of a rounded base.
            tolerance="16",
            # ggml takes only an even `n_dims`, which for vision is the number of pairs.
            precondition="pairs % 2 == 0" if tag == "vision" else "1",
            aliases=["rotary_embedding"],
            left_out="the base, the context's length and the betas never vary, and the sections follow from the pairs",
            tag=tag,
            share=0.6,
        )
        for tag, rotary in _ROTARY.items()
    ),
    routine(
        "timestep_embedding",
        timestep_embedding,
        lambda g, case, steps: g.timestep_embedding(steps, case["x"] + 1, case["period"]),
        tolerance="16",
        share=0.5,
    ),
]
