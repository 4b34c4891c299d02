"""RotaryEmbedding and Attention. Inside, every tensor is (batch, head, token, feature)."""

import math
from typing import Any, Literal

import numpy as np

from ...elements import Array
from .checks import check_size, check_stretches, require
from .data_types import BOOL, FLOATS, NUMBERS, DataType
from .operators import standard


@standard("RotaryEmbedding", "T T T index -> T", T=FLOATS)
def rotary_embedding(
    x: Array,
    cos_cache: Array,
    sin_cache: Array,
    position_ids: Array | None = None,
    *,
    interleaved: bool = False,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Any:
    """Pairs of each head's features, turned by the angles of the token's position"""
    heads = _by_head("x", x, num_heads)
    batch, _, tokens, features = heads.shape
    turned = rotary_embedding_dim or features
    even = 0 <= turned <= features and turned % 2 == 0
    require(even, "rotary.shapes", f"{turned} of a head's {features} features cannot be turned in pairs")
    caches = f"the caches have the shapes {cos_cache.shape} and {sin_cache.shape}"
    alike = cos_cache.shape == sin_cache.shape and cos_cache.ndim == (3 if position_ids is None else 2)
    require(alike and cos_cache.shape[-1] == turned // 2, "rotary.shapes", f"{caches}, for {turned // 2} pairs")
    if position_ids is not None:
        known = position_ids.ndim == 2 and np.all((position_ids >= 0) & (position_ids < len(cos_cache)))
        require(known, "rotary.shapes", f"position_ids must be a matrix of numbers from 0 to {len(cos_cache) - 1}")
        cos_cache, sin_cache = cos_cache[position_ids], sin_cache[position_ids]
    check_stretches("the table of angles", cos_cache, (batch, tokens, turned // 2))
    cos, sin = cos_cache[:, None], sin_cache[:, None]
    pairs = np.arange(turned).reshape(-1, 2).T if interleaved else np.arange(turned).reshape(2, -1)
    u, v = (np.take(heads, members, axis=-1) for members in pairs)
    rotated = np.concatenate([cos * u - sin * v, sin * u + cos * v], axis=-1)
    y = np.concatenate([np.take(rotated, np.argsort(pairs.ravel()), axis=-1), heads[..., turned:]], axis=-1)
    return y if x.ndim == 4 else _by_token(y)


@standard("Attention", "T T V M T V index -> T T V T", T=FLOATS, V=FLOATS, M=BOOL + NUMBERS, softmax_precision=FLOATS)
def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    nonpad_kv_seqlen: Array | None = None,
    *,
    is_causal: bool = False,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: DataType | None = None,
) -> tuple[Any, Any, Any, Any]:
    """softmax(scale·q·kᵀ + mask)·v; the keys and the values with their past; the scores"""
    require(q.ndim == k.ndim == v.ndim, "attention.shapes", "q, k and v differ in rank")
    queries, keys, values = (
        _by_head("q", q, q_num_heads),
        _by_head("k", k, kv_num_heads),
        _by_head("v", v, kv_num_heads),
    )
    require((past_key is None) == (past_value is None), "attention.cache", "past_key and past_value come together")
    require(past_key is None or nonpad_kv_seqlen is None, "attention.cache", "nonpad_kv_seqlen rules out a past")
    keys, values = _after(past_key, keys), _after(past_value, values)
    (batch, heads, tokens, features), shared, total = queries.shape, keys.shape[1], keys.shape[2]
    fits = keys.shape == (batch, shared, total, features) and values.shape[:3] == keys.shape[:3]
    shapes = f"by head, q is {queries.shape}, k is {keys.shape} and v is {values.shape}"
    require(fits and all(keys.shape[1:]) and heads % shared == 0, "attention.shapes", shapes)
    check_size(shape := (batch, heads, tokens, total))

    past = 0 if past_key is None else past_key.shape[2]
    visible = _visible(shape, past, nonpad_kv_seqlen, is_causal, left_window_size, right_window_size)
    bias = _bias(visible, attn_mask, shape)
    own = np.arange(heads) // max(1, heads // shared)
    scores = np.matmul(queries, np.swapaxes(keys[:, own], -1, -2)) * (
        1 / math.sqrt(features) if scale is None else scale
    )
    capped = softcap * np.tanh(scores / softcap) if softcap > 0 else scores
    biased = capped + bias
    blind = np.all(bias == -np.inf, axis=-1, keepdims=True)
    seen = np.where(blind, 0, biased)
    powers = np.exp(seen - np.max(seen, axis=-1, keepdims=True))
    weights = np.where(blind, 0, powers / np.sum(powers, axis=-1, keepdims=True))
    y = np.matmul(weights, values[:, own])
    return y if q.ndim == 4 else _by_token(y), keys, values, (scores, capped, biased, weights)[qk_matmul_output_mode]


def _visible(shape: tuple[int, ...], past: int, lengths: Array | None, is_causal: bool, left: int, right: int) -> Any:
    """Which keys each query may see, going by their positions."""
    batch, _, tokens, total = shape
    require(min(left, right) >= -1, "attention.mask", f"the window sizes {left} and {right} must be at least −1")
    key, query = np.arange(total), np.arange(tokens)[:, None] + past
    visible = np.ones((tokens, total), bool)
    if lengths is not None:
        fits = lengths.shape == (batch,) and np.all((lengths >= 0) & (lengths <= total))
        require(fits, "attention.cache", f"nonpad_kv_seqlen must be {batch} numbers from 0 to {total}")
        used = lengths.reshape(batch, 1, 1, 1)
        query, visible = query + used - tokens, visible & (key < used)
    if left >= 0:
        visible = visible & (query - key <= left)
    if is_causal or right >= 0:
        visible = visible & (key - query <= (0 if is_causal else right))
    return visible


def _bias(visible: Array, mask: Array | None, shape: tuple[int, ...]) -> Any:
    if mask is None:
        return np.where(visible, 0.0, -np.inf)
    added = np.where(mask, 0.0, -np.inf) if mask.dtype.kind == "b" else mask
    if added.dtype.kind != "f":
        added = added.astype(np.float64)
    if added.ndim and added.shape[-1] < shape[-1]:
        missing = [*[(0, 0)] * (added.ndim - 1), (0, shape[-1] - added.shape[-1])]
        added = np.pad(added, missing, constant_values=-np.inf)
    check_stretches("attn_mask", added, shape)
    return np.where(visible, added, -np.inf)


def _after(past: Array | None, new: Array) -> Any:
    if past is None:
        return new
    fits = past.ndim == 4 and past.shape[:2] == new.shape[:2] and past.shape[3] == new.shape[3]
    require(fits, "attention.cache", f"a past of shape {past.shape} does not fit tokens of shape {new.shape}")
    return np.concatenate([past, new], axis=2)


def _by_head(name: str, x: Array, heads: int | None) -> Any:
    if x.ndim == 4 and (not heads or heads == x.shape[1]):
        return x
    count = heads or 0
    fits = x.ndim == 3 and count >= 1 and x.shape[2] % count == 0
    require(fits, "attention.heads", f"{name} has shape {x.shape}, and its number of heads is {heads}")
    return np.swapaxes(x.reshape(*x.shape[:2], count, x.shape[2] // count), 1, 2)


def _by_token(x: Array) -> Any:
    batch, heads, tokens, features = x.shape
    return np.swapaxes(x, 1, 2).reshape(batch, tokens, heads * features)
