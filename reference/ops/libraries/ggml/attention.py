"""The masked softmax, rotary embeddings, and attention."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....elements import Array
from ...standard.normalisation import softmax
from .elementwise import tiled

BASE, CONTEXT, BETA_FAST, BETA_SLOW = 10_000.0, 512, 32.0, 1.0
"""The settings of a rotary embedding that no case varies."""


def _slopes(heads: int, max_bias: float) -> Array:
    """Gives ALiBi's slope for each head."""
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


def soft_max(x: Array, mask: Array | None, sinks: Array | None, scale: float, max_bias: float) -> Any:
    """The softmax of each row, scaled and then masked."""
    return _weights(x * scale, mask, sinks, max_bias)


def sections_of(case: Mapping[str, Any]) -> list[int]:
    """How many pairs follow each of a token's four positions."""
    first, second = -(-case["pairs"] // 3), case["pairs"] // 3
    return (
        [-(-case["pairs"] // 2), case["pairs"] // 2, 0, 0] if case["mode"] == "vision" else [first, second, second, 0]
    )


def _angles(positions: Any, factors: Any, case: Mapping[str, Any]) -> Any:
    """Gives the angles, in the shape (tokens, 1, pairs)."""
    pairs, mode, sections = case["pairs"], case["mode"], sections_of(case)
    pair = np.arange(pairs)
    sector, source, turn = pair % sum(sections), 0 * pair, pair
    if mode in ("mrope", "vision"):
        source = np.searchsorted(np.cumsum(sections), sector, side="right")
    if mode == "imrope":
        source = np.where(sector < 3 * np.array(sections)[sector % 3], sector % 3, 3)
    if mode == "vision":
        turn = 2 * (sector - np.cumsum([0, *sections])[source])
    angles = positions.reshape(-1, case["tokens"]).astype(np.float32)[source].T[:, None] * BASE ** (-turn / pairs)
    angles = angles if factors is None else angles / factors.reshape(-1)
    turned = n_dims(case)
    betas = BETA_FAST, BETA_SLOW
    low, high = (turned * math.log(CONTEXT / (2 * math.pi * beta)) / (2 * math.log(BASE)) for beta in betas)
    low, high = max(0, math.floor(low)), min(turned - 1, math.ceil(high))
    kept = (1 - np.clip((pair - low) / max(0.001, high - low), 0, 1)) * case["ext_factor"]
    return angles * (case["freq_scale"] * (1 - kept) + kept)


def n_dims(case: Mapping[str, Any]) -> int:
    """Gives the number of elements of a row that are turned, as ggml counts them."""
    return int(case["pairs"] * (1 if case["mode"] == "vision" else 2))


def timestep_embedding(steps: Array, x: int, period: int) -> Any:
    """The cosines and then the sines of each step, at falling frequencies; and a zero, if one is left over."""
    half = (x + 1) // 2
    angles = steps.reshape(-1, 1) * float(period) ** (-np.arange(half) / half)
    return np.pad(np.concatenate([np.cos(angles), np.sin(angles)], axis=1), [(0, 0), (0, (x + 1) % 2)])


def _scores(q: Array, k: Array, case: Mapping[str, Any]) -> Any:
    return q @ np.swapaxes(np.repeat(k, case["heads_per_kv"], axis=1), 2, 3) * (case["scale"] / 8)


def _attention_weights(q: Array, k: Array, mask: Array | None, sinks: Array | None, case: Mapping[str, Any]) -> Any:
    scores, cap = _scores(q, k, case), case["softcap"]
    return _weights(cap * np.tanh(scores / cap) if cap else scores, mask, sinks, case["max_bias"])


def flash_attn_ext(q: Array, k: Array, v: Array, mask: Array | None, sinks: Array | None, /, **case: Any) -> Any:
    return np.swapaxes(_attention_weights(q, k, mask, sinks, case) @ np.repeat(v, case["heads_per_kv"], axis=1), 1, 2)


def flash_attn_cache(q: Array, k: Array, v: Array, mask: Array | None, sinks: Array | None, /, **case: Any) -> Any:
    """Attention on tensors that have the heads of a token side by side, as a model's cache has."""
    return flash_attn_ext(np.swapaxes(q, 1, 2), np.swapaxes(k, 1, 2), np.swapaxes(v, 1, 2), mask, sinks, **case)


def eight_bit_attention_bound(q: Array, k: Array, v: Array, mask: Any, sinks: Any, /, **case: Any) -> Any:
    """The error of `flash_attn_cache` if each factor is rounded to eight bits of its row's greatest, to first order.

    The queries must have one size in each row, so that they lose nothing. Sums in half err far less than this allows.
    """
    q, k, v = (np.swapaxes(each, 1, 2) for each in (q, k, v))
    weights, step = _attention_weights(q, k, mask, sinks, case), 1 / 254
    greatest = np.broadcast_to(abs(k).max(axis=3, keepdims=True), k.shape)
    by_own_score = weights * step * (2 + _scores(abs(q), greatest, case))
    by_total = weights * by_own_score.sum(axis=3, keepdims=True)
    errors = by_own_score + by_total + (weights > 0) * step * weights.max(axis=3, keepdims=True)
    sizes = np.repeat(abs(v), case["heads_per_kv"], axis=1)
    return np.swapaxes(errors @ sizes + weights @ (step * sizes.max(axis=3, keepdims=True)), 1, 2)


def lightning_indexer(q: Array, k: Array, weights: Array, mask: Array) -> Any:
    """Each key's score for each token: the weighted sum over the heads of the products that are above 0."""
    products = q @ np.swapaxes(k[:, None, :, 0], 2, 3)
    scores = np.sum(np.maximum(products, 0) * weights[:, 0, :, :, None], axis=2)[:, None]
    return scores + tiled(mask, scores.shape)


def top_k_mask(mask: Array, picks: Array, scores: Array | None, blocks: Array | None, extra: Array | None) -> Any:
    """The mask at the cells of each row's live picks and at its extra cells, and −∞ elsewhere."""
    picks, columns = np.asarray(picks), np.arange(mask.shape[3])
    live = True if scores is None else np.take_along_axis(np.asarray(scores), picks, axis=3) > -np.inf
    cells = picks[..., None] if blocks is None else np.asarray(blocks)[0, 0][picks]
    kept = ((cells[..., None] == columns).any(axis=4) & np.asarray(live)[..., None]).any(axis=3)
    if extra is not None:
        kept = kept | (np.asarray(extra)[..., None] == columns).any(axis=3)
    return np.where(kept, tiled(mask, kept.shape), -np.inf)


def rope(x: Array, places: Array, factors: Array | None, /, **case: Any) -> Any:
    before, x = x[..., : 2 * case["skipped"]], x[..., 2 * case["skipped"] :]
    pairs, angles = case["pairs"], _angles(places, factors, case)
    gain = case["attn_factor"] * (1 + 0.1 * math.log(1 / case["freq_scale"]) * (case["ext_factor"] != 0))
    cos, sin, side_by_side = np.cos(angles) * gain, np.sin(angles) * gain, case["mode"] == "normal"
    if side_by_side:
        a, b = x[..., 0 : 2 * pairs : 2], x[..., 1 : 2 * pairs : 2]
    else:
        a, b = x[..., :pairs], x[..., pairs : 2 * pairs]
    turned = np.stack([a * cos - b * sin, a * sin + b * cos], axis=-1 if side_by_side else -2)
    return np.concatenate([before, turned.reshape(*x.shape[:3], -1), x[..., 2 * pairs :]], axis=-1)
