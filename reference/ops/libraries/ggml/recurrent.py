"""State-space, delta-rule and multi-stream models. A scan gives its outputs and last states, listed flat."""

import math
from typing import Any

import numpy as np

from ....elements import Array
from ...standard.elementwise import sigmoid
from .elementwise import softplus


def _flat(outputs: list[Any], state: Any) -> Any:
    return np.concatenate([np.stack(outputs, axis=1).reshape(-1), state.reshape(-1)])


def ssm_conv(x: Array, weights: Array, taps: int, tokens: int) -> Any:
    """A convolution of each channel along the tokens."""
    windows = x[..., np.arange(tokens)[:, None] + np.arange(taps)]
    return np.swapaxes(np.sum(windows * weights[:, :, :, None], axis=-1), 2, 3)


def hc_pre(x: Array, weights: Array, gated: int, scale: float) -> Any:
    """The weighted sum of a token's streams. A gate has a weight for each element."""
    return np.sum(x * (scale * sigmoid(weights) if gated else weights[0, 0, :, :, None]), axis=2)


def hc_post(x: Array, streams: Array, weights: Array, mixture: Array | None) -> Any:
    """A token's streams, perhaps mixed, each with a share of x."""
    mixed = streams if mixture is None else np.swapaxes(mixture, 2, 3) @ streams
    return x[0, 0, :, None] * weights[0, 0, :, :, None] + mixed


def ssm_scan(
    states: Array, x: Array, dt: Array, a: Array, b: Array, c: Array, ids: Array, heads: int, tokens: int
) -> Any:
    """Mamba's selective scan."""
    state, outputs = states[ids[0, 0, 0]], []
    for token in range(tokens):
        step = softplus(dt[0, :, token])[:, :, None, None]
        into, out_of = (np.repeat(each[:, token], heads, axis=1)[:, :, None] for each in (b, c))
        state = state * np.exp(step * a[0, 0][:, None]) + into * (x[:, token][..., None] * step)
        outputs.append(np.sum(state * out_of, axis=-1))
    return _flat(outputs, state)


def gated_delta_net(
    q: Array, k: Array, v: Array, gate: Array, beta: Array, state: Array, tokens: int, width: int
) -> Any:
    """The gated delta rule. A state is held transposed."""
    outputs = []
    for token in range(tokens):
        key = k[:, token, :, None]
        state = state * np.exp(gate[:, token, :, None])
        state = state + key * ((v[:, token] - np.sum(state * key, axis=-1)) * beta[:, token])[..., None]
        outputs.append(np.sum(state * q[:, token, :, None], axis=-1) / math.sqrt(width))
    return _flat(outputs, state)
