"""The steps of state-space and delta-rule models. Each scan gives its outputs and then its last states, listed flat."""

import math
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array

from .declaring import TIMES, indices, routine
from .elementwise import softplus
from .graph import Graph, Tensor

_FEW_TOKENS = {"tokens": Setting((1, 1, 2, 3, 4, 7)), "b": TIMES, "heads": TIMES}
"""The bound widens with each step."""


def _flat(outputs: list[Any], state: Any) -> Any:
    return np.concatenate([np.stack(outputs, axis=1).reshape(-1), state.reshape(-1)])


@op("1, b, f, taps + tokens - 1", Operand("input1", "1, 1, f, taps", finite=True), output="1, b, tokens, f")
def ssm_conv(x: Array, weights: Array, taps: int, tokens: int) -> Any:
    """A convolution of each channel along the tokens."""
    windows = x[..., np.arange(tokens)[:, None] + np.arange(taps)]
    return np.swapaxes(np.sum(windows * weights[:, :, :, None], axis=-1), 2, 3)


@op(
    Operand("input0", "b, groups * heads, width, state", finite=True),
    Operand("input1", "b, tokens, groups * heads, width", finite=True),
    Operand("input2", "1, b, tokens, groups * heads", between=(-2.0, 2.0)),
    Operand("input3", "1, 1, groups * heads, per_state ? state : 1", between=(-2.0, 0.0)),
    Operand("input4", "b, tokens, groups, state", finite=True),
    Operand("input5", "b, tokens, groups, state", finite=True),
    indices("input6", "1, 1, 1, b", "b"),
    output="1, 1, 1, b * groups * heads * width * (tokens + state)",
    parameters=_FEW_TOKENS | {"groups": TIMES, "width": TIMES, "state": (4, 16, 16, 128, 256), "per_state": (0, 1)},
)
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


_BY_TOKEN = "b, tokens, heads, width"


@op(
    *(Operand(f"input{place}", _BY_TOKEN, between=(-0.25, 0.25)) for place in range(2)),
    Operand("input2", _BY_TOKEN, finite=True),
    Operand("input3", "b, tokens, heads, per_channel ? width : 1", between=(-2.0, 0.0)),
    Operand("input4", "b, tokens, heads, 1", between=(0.0, 1.0)),
    Operand("input5", "b, heads, width, width", finite=True),
    output="1, 1, 1, b * heads * width * (tokens + width)",
    parameters=_FEW_TOKENS | {"width": (16, 32), "per_channel": (0, 1)},
)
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


def _scan(name: str) -> Any:
    def build(graph: Graph, case: Values, *tensors: Tensor) -> Any:
        return getattr(graph, name)(*tensors, *([1] if graph.takes(name, "K") else []))

    return build


ROUTINES = [
    routine("ssm_conv", ssm_conv, tensor_views="input0=offset input1=offset"),
    routine("ssm_scan", ssm_scan, _scan("ssm_scan"), data="integers reals", share=0.5),
    routine("gated_delta_net", gated_delta_net, _scan("gated_delta_net"), data="integers reals", share=0.4),
]
