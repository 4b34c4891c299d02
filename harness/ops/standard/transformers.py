import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import SIZE
from pitchspec.reference.elements import Array

from .call import Call
from .common import Sizes, attributes, result, standard, table, tensor
from .hard import by_row
from .normalisation import scores
from .settings import FEW, broadcasts, optional, presence

_HAS_HEADS = "INPUT0_DIMS == 3 || INPUT0_DIMS == 4"


def _by_head(call: Call, heads: int, tokens: int, features: int) -> list[int]:
    return [call["b"], tokens, heads * features] if call.rank == 3 else [call["b"], heads, tokens, features]


def _turned(call: Call) -> int:
    return int(call["rotary_embedding_dim"] or 2 * call["pairs"])


def _rotary_shapes(call: Call) -> Sizes:
    x, ids = _by_head(call, call["num_heads"], call["tokens"], 2 * call["pairs"]), [call["b"], call["tokens"]]
    cache = [*([call["positions"]] if call["position_ids"] else ids), _turned(call) // 2]
    return {"input0": x, "input1": cache, "input2": cache, "input3": ids if call["position_ids"] else None, "output": x}


def _heads(call: Call) -> int:
    return int(call["kv_num_heads"] * call["heads_per_kv"])


def _total(call: Call) -> int:
    return int(call["keys"] + call["past_keys"] * call["past"])


def _attention_shapes(call: Call) -> Sizes:
    batch, shared, queries, widths = (
        call["b"],
        call["kv_num_heads"],
        call["queries"],
        (call["head_size"], call["v_head_size"]),
    )
    all_scores = [batch, _heads(call), queries, _total(call)]
    pasts = [[batch, shared, call["past_keys"], width] if call["past"] else None for width in widths]
    presents = [[batch, shared, _total(call), width] if call["present"] else None for width in widths]
    inputs = (
        _by_head(call, _heads(call), queries, widths[0]),
        *(_by_head(call, shared, call["keys"], width) for width in widths),
        call.broadcast(3, all_scores[:2]) + all_scores[2:] if call["attn_mask"] else None,
        *pasts,
        [batch] if call["nonpad_kv_seqlen"] else None,
    )
    outputs = (_by_head(call, _heads(call), queries, widths[1]), *presents, all_scores if call["qk_matmul"] else None)
    named = {f"output{place or ''}": shape for place, shape in enumerate(outputs)}
    return {f"input{place}": shape for place, shape in enumerate(inputs)} | named


def _far_scores(x: Array, uniform: Array, call: Call) -> Array:
    """Scores that would overflow exp, or all lie far below zero."""
    if call["data"] == "far" and not call["attn_mask"]:
        return np.asarray((8 + uniform) * np.where(by_row(uniform, 2, 3) < 0.5, -1, 1))
    return x * 3 if call["data"] == "wide" else x


def _sinks_rows(call: Call) -> bool:
    return bool(call["data"] == "far" and call["attn_mask"] and call["seed"] % 2 == 1)


def _queries(x: Array, uniform: Array, call: Call) -> Array:
    """Scores that would overflow exp, or all lie far below zero; and scores of 0, to which a mask adds exactly."""
    return np.zeros_like(x) if _sinks_rows(call) else _far_scores(x, uniform, call)


def _mask(x: Array, uniform: Array, call: Call) -> Array:
    """Masked scores (−∞), wholly masked rows, rows far from zero, and scores below −10⁶."""
    blind = (uniform < 0.3) | (by_row(uniform, 3) < 0.15)
    if x.dtype.kind != "f":
        return ~blind if x.dtype.kind == "b" else np.floor(uniform * 4)
    if _sinks_rows(call):
        return np.where(by_row(uniform, 3) < 0.7, -(2.0**21), 4 * uniform - 2)
    if call["data"] == "far" and call["seed"] % 4:
        return scores(x, uniform, call)
    return np.where(blind & (call["seed"] % 2 == 1), -np.inf, 4 * uniform - 2)


def _attention(formula: Callable[..., Any], call: Call, q: Array, k: Array, v: Array, mask: Any, *more: Any) -> Any:
    if mask is not None and mask.dtype.kind == "f" and not call["qk_matmul"] and not np.any(q != 0):
        # Scores of 0 take on a mask with no rounding, so a level row of it cancels. A bound would not see that.
        level = np.all(mask == mask[..., :1], axis=-1, keepdims=True) & np.isfinite(mask)
        mask = np.where(level, 0.0, mask)
    return formula(q, k, v, mask, *more, q_num_heads=_heads(call), scale=call["scale"] or None)


def _attention_macros(call: Call) -> dict[str, int | float]:
    scale = call["scale"] or 1 / math.sqrt(call["head_size"])
    return {"SCALE": scale, "Q_NUM_HEADS": _heads(call), "KV_NUM_HEADS": call["kv_num_heads"]}


OPS = [
    standard(
        "RotaryEmbedding",
        tensor(0),
        tensor(1, layout="bfyx", finite=True),
        tensor(2, layout="bfyx", finite=True),
        table(3, dtype="i32", between=(0, "positions"), absent=True),
        sizes={"b": FEW, "num_heads": FEW, "tokens": SIZE, "pairs": SIZE, "positions": SIZE} | presence("position_ids"),
        passed=attributes("RotaryEmbedding", interleaved=[1])
        | optional("rotary_embedding_dim", 0, 0, 2, 4, 6, unbounded=True),
        shapes=_rotary_shapes,
        macros=lambda call: {"ROTARY_EMBEDDING_DIM": _turned(call), "NUM_HEADS": call["num_heads"]},
        requires=[_HAS_HEADS, "rotary_embedding_dim % 2 == 0", "rotary_embedding_dim <= 2 * pairs"],
        about=(
            [
                "x, (b, num_heads, tokens, 2·pairs)",
                "cos_cache, (b, tokens, turned pairs), or with position_ids (positions, turned pairs)",
                "sin_cache, likewise",
                "position_ids, (b, tokens)",
            ],
            [],
        ),
    ),
    standard(
        "Attention",
        tensor(0, _queries, finite=True),
        tensor(1, _far_scores, finite=True),
        tensor(2, finite=True),
        tensor(3, _mask, layout="bfyx", absent=True),
        *(tensor(place, layout="bfyx", finite=True, absent=True) for place in (4, 5)),
        table(6, dtype="i32", between=(0, "keys + 1"), absent=True),
        outputs=[result(), *(result(place, layout="bfyx", absent=True) for place in (1, 2, 3))],
        sizes=dict.fromkeys(("b", "kv_num_heads", "heads_per_kv"), FEW)
        | dict.fromkeys(("queries", "keys", "head_size", "v_head_size", "past_keys"), SIZE)
        | presence("attn_mask", "past", "nonpad_kv_seqlen", "present", "qk_matmul")
        | broadcasts(3, sets=("b", "f")),
        passed=attributes("Attention", is_causal=[1], softcap=(0.0, 2.0, 30.0), qk_matmul_output_mode=(1, 2, 3))
        | optional("scale", 0.0, 0.0, 0.25, 1.0)
        | optional("left_window_size", -1, -1, 0, 1, 3, unbounded=True)
        | optional("right_window_size", -1, -1, 0, 1, 3, unbounded=True),
        shapes=_attention_shapes,
        compute=_attention,
        macros=_attention_macros,
        note="A scale of 0 stands for the default, which SCALE then gives: 1 / √head_size.",
        requires=[_HAS_HEADS, "!nonpad_kv_seqlen || !past", "!nonpad_kv_seqlen || !present"],
        terms=lambda call: _total(call) * (2 + call["head_size"] // call["v_head_size"]),
        about=(
            [
                "q, (b, kv_num_heads·heads_per_kv, queries, head_size)",
                "k, (b, kv_num_heads, keys, head_size)",
                "v, (b, kv_num_heads, keys, v_head_size)",
                "attn_mask, (b, heads, queries, all keys); a float is added, a bool selects",
                "past_key",
                "past_value",
                "nonpad_kv_seqlen",
            ],
            ["y", "present_key", "present_value", "qk_matmul_output"],
        ),
    ),
]
