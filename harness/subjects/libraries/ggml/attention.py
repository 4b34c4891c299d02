"""The masked softmax, rotary embeddings, and attention."""

import ctypes
import math
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.standard.normalisation import softmax

from .declaring import TIMES, VIEW, routine, tiled
from .graph import Graph, Tensor

_SCORES = {"masked": (0, 1, 1), "sinks": (0, 0, 1), "scale": (1.0, 0.125, 0.3), "max_bias": (0.0, 0.0, 8.0)}
_BASE, _CONTEXT, _FAST, _SLOW = 10_000.0, 512, 32.0, 1.0


def _mask(x: Array, uniform: Array, case: Values) -> Array:
    """Small biases, and on every other seed −∞ in all but one place of a row."""
    hidden = (uniform * 2**16 % 1 < 0.4) & (uniform < uniform.max(axis=-1, keepdims=True))
    return np.where(hidden & (case["seed"] % 2 == 1), -np.inf, np.round(8 * uniform) / 2 - 2)


def _slopes(heads: int, max_bias: float) -> Array:
    """ALiBi's."""
    whole, head = 2 ** int(math.log2(heads)), np.arange(heads)
    return np.asarray(2 ** (-max_bias / whole * np.where(head < whole, head + 1, head - whole + 0.5))).reshape(-1, 1, 1)


def _weights(scores: Any, mask: Array | None, sinks: Array | None, max_bias: float) -> Any:
    """A sink is one more score, whose weight is dropped."""
    if mask is not None:
        whole = tiled(mask[:, :, : scores.shape[2]], scores.shape)
        scores = scores + (whole * _slopes(scores.shape[1], max_bias) if max_bias else whole)
    if sinks is None:
        return softmax(scores)
    column = np.broadcast_to(sinks.reshape(1, -1, 1, 1), (*scores.shape[:3], 1))
    return softmax(np.concatenate([scores, column], axis=-1))[..., :-1]


@op(
    "b * tiles_b, f * tiles_f, y, x",
    Operand("input1", "b, f, y + spare, x", when="masked", data=_mask),
    Operand("input2", "1, 1, 1, f * tiles_f", when="sinks", dtype="f32", finite=True),
    output="b * tiles_b, f * tiles_f, y, x",
    parameters={"tiles_b": TIMES, "tiles_f": TIMES, "spare": Setting((0, 0, 1, 3), open=True)} | _SCORES,
)
def soft_max(x: Array, mask: Array | None, sinks: Array | None, scale: float, max_bias: float) -> Any:
    """Of each row, scaled and then masked."""
    return _weights(x * scale, mask, sinks, max_bias)


def _build_soft_max(graph: Graph, case: Values, x: Tensor, mask: Tensor | None, sinks: Tensor | None) -> Any:
    result = graph.soft_max_ext(x, mask, case["scale"], case["max_bias"] if mask else 0)
    if sinks:
        graph.soft_max_add_sinks(result, sinks)
    return result


def _attention(name: str, head_sizes: tuple[int, ...]) -> Op:
    def function(q: Array, k: Array, v: Array, mask: Array | None, sinks: Array | None, /, **case: Any) -> Any:
        k, v = (np.repeat(each, case["heads_per_kv"], axis=1) for each in (k, v))
        scores = q @ np.swapaxes(k, 2, 3) * (case["scale"] / 8)
        if cap := case["softcap"]:
            scores = cap * np.tanh(scores / cap)
        return np.swapaxes(_weights(scores, mask, sinks, case["max_bias"]) @ v, 1, 2)

    heads = "kv_heads * heads_per_kv"
    return op(
        Operand("input0", f"b, {heads}, queries, head_size", finite=True),
        Operand("input1", "b, kv_heads, keys, head_size", finite=True),
        Operand("input2", "b, kv_heads, keys, head_size", finite=True, dtype="input1"),
        Operand("input3", "b, 1, queries, keys", when="masked", dtype="f16", data=_mask),
        Operand("input4", f"1, 1, 1, {heads}", when="sinks", dtype="f32", finite=True),
        output=Operand("output", f"b, queries, {heads}, head_size", dtype="f32"),
        name=name,
        parameters=dict.fromkeys(("b", "kv_heads", "heads_per_kv"), TIMES)
        | _SCORES
        | {"head_size": head_sizes, "softcap": (0.0, 0.0, 2.0)},
        work=lambda case, shapes: case["keys"] * math.prod(shapes["output"].values()) // 4,
    )(function)


def _build_attention(graph: Graph, case: Values, q: Tensor, k: Tensor, v: Tensor, mask: Any, sinks: Any) -> Any:
    result = graph.flash_attn_ext(q, k, v, mask, case["scale"] / 8, case["max_bias"] if mask else 0, case["softcap"])
    if sinks:
        graph.flash_attn_ext_add_sinks(result, sinks)
    return result


def _sections(case: Values) -> list[int]:
    """How many pairs follow each of a token's four positions."""
    first, second = -(-case["pairs"] // 3), case["pairs"] // 3
    return (
        [-(-case["pairs"] // 2), case["pairs"] // 2, 0, 0] if case["mode"] == "vision" else [first, second, second, 0]
    )


def _angles(positions: Any, factors: Any, case: Values) -> Any:
    """(tokens, 1, pairs)"""
    pairs, mode, sections = case["pairs"], case["mode"], _sections(case)
    pair = np.arange(pairs)
    sector, source, turn = pair % sum(sections), 0 * pair, pair
    if mode in ("mrope", "vision"):
        source = np.searchsorted(np.cumsum(sections), sector, side="right")
    if mode == "imrope":
        source = np.where(sector < 3 * np.array(sections)[sector % 3], sector % 3, 3)
    if mode == "vision":
        turn = 2 * (sector - np.cumsum([0, *sections])[source])
    angles = positions.reshape(-1, case["tokens"]).astype(np.float32)[source].T[:, None] * _BASE ** (-turn / pairs)
    angles = angles if factors is None else angles / factors.reshape(-1)
    turned = _turned(case)
    low, high = (turned * math.log(_CONTEXT / (2 * math.pi * beta)) / (2 * math.log(_BASE)) for beta in (_FAST, _SLOW))
    low, high = max(0, math.floor(low)), min(turned - 1, math.ceil(high))
    kept = (1 - np.clip((pair - low) / max(0.001, high - low), 0, 1)) * case["ext_factor"]
    return angles * (case["freq_scale"] * (1 - kept) + kept)


def _turned(case: Values) -> int:
    """ggml's `n_dims`."""
    return int(case["pairs"] * (1 if case["mode"] == "vision" else 2))


def _rotary(name: str, modes: tuple[str, ...], positions: int, rest: bool = True) -> Op:
    def function(x: Array, places: Array, factors: Array | None, /, **case: Any) -> Any:
        pairs, angles = case["pairs"], _angles(places, factors, case)
        gain = case["attn_factor"] * (1 + 0.1 * math.log(1 / case["freq_scale"]) * (case["ext_factor"] != 0))
        cos, sin, side_by_side = np.cos(angles) * gain, np.sin(angles) * gain, case["mode"] == "normal"
        a, b = (
            (x[..., 0 : 2 * pairs : 2], x[..., 1 : 2 * pairs : 2])
            if side_by_side
            else (x[..., :pairs], x[..., pairs : 2 * pairs])
        )
        turned = np.stack([a * cos - b * sin, a * sin + b * cos], axis=-1 if side_by_side else -2)
        return np.concatenate([turned.reshape(*x.shape[:3], -1), x[..., 2 * pairs :]], axis=-1)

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
    )(function)


def _build_rope(graph: Graph, case: Values, x: Tensor, places: Tensor, factors: Tensor | None) -> Any:
    mode = 0 if case["mode"] == "normal" else graph[f"ROPE_TYPE_{case['mode']}"]
    scaling = mode, _CONTEXT, _BASE, case["freq_scale"], case["ext_factor"], case["attn_factor"], _FAST, _SLOW
    if case["mode"] in ("normal", "neox"):
        return graph.rope_ext(x, places, factors, _turned(case), *scaling)
    return graph.rope_multi(x, places, factors, _turned(case), (ctypes.c_int * 4)(*_sections(case)), *scaling)


@op(
    Operand("input0", "1, 1, 1, n", between=(0.0, 100.0)), output="1, 1, n, x + 1", parameters={"period": (10_000, 100)}
)
def timestep_embedding(steps: Array, x: int, period: int) -> Any:
    """The cosines and then the sines of each step, at falling frequencies; and a zero, if one is left over."""
    half = (x + 1) // 2
    angles = steps.reshape(-1, 1) * float(period) ** (-np.arange(half) / half)
    return np.pad(np.concatenate([np.cos(angles), np.sin(angles)], axis=1), [(0, 0), (0, (x + 1) % 2)])


_ROTARY = {
    "": _rotary("rope", ("normal", "neox"), 1),
    "multi": _rotary("rope_multi", ("mrope", "imrope"), 4),
    "vision": _rotary("rope_vision", ("vision",), 4, rest=False),
}
_FLASH: Any = {
    "tensor_views": f"input0={VIEW}",
    "aliases": ["attention", "flash_attn"],
    "share": 0.4,
    "data": "integers reals",
}
_SOFT_MAX: Any = {"tensor_views": "input0=offset input1=offset input2=offset", "in_place": "output=input0|none"}
ROUTINES = [
    routine("flash_attn_ext", _attention("flash_attn_ext", (64,)), _build_attention, dtypes="input1=f32|f16", **_FLASH),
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
