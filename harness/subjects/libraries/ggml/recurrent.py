"""The steps of state-space, delta-rule and multi-stream models."""

from typing import Any

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.reference.ops.libraries.ggml import recurrent as formulas

from ..operands import indices
from .common import TIMES, routine
from .graph import Graph, Tensor

_FEW_TOKENS = {"tokens": Setting((1, 1, 2, 3, 4, 7)), "b": TIMES, "heads": TIMES}
"""The bound widens with each step."""


ssm_conv = op("1, b, f, taps + tokens - 1", Operand("input1", "1, 1, f, taps", finite=True), output="1, b, tokens, f")(
    formulas.ssm_conv
)


ssm_scan = op(
    Operand("input0", "b, groups * heads, width, state", finite=True),
    Operand("input1", "b, tokens, groups * heads, width", finite=True),
    Operand("input2", "1, b, tokens, groups * heads", between=(-2.0, 2.0)),
    Operand("input3", "1, 1, groups * heads, per_state ? state : 1", between=(-2.0, 0.0)),
    Operand("input4", "b, tokens, groups, state", finite=True),
    Operand("input5", "b, tokens, groups, state", finite=True),
    indices("input6", "1, 1, 1, b", "b"),
    output="1, 1, 1, b * groups * heads * width * (tokens + state)",
    parameters=_FEW_TOKENS | {"groups": TIMES, "width": TIMES, "state": (4, 16, 16, 128, 256), "per_state": (0, 1)},
)(formulas.ssm_scan)
_BY_TOKEN = "b, tokens, heads, width"


gated_delta_net = op(
    *(Operand(f"input{place}", _BY_TOKEN, between=(-0.25, 0.25)) for place in range(2)),
    Operand("input2", _BY_TOKEN, finite=True),
    Operand("input3", "b, tokens, heads, per_channel ? width : 1", between=(-2.0, 0.0)),
    Operand("input4", "b, tokens, heads, 1", between=(0.0, 1.0)),
    Operand("input5", "b, heads, width, width", finite=True),
    output="1, 1, 1, b * heads * width * (tokens + width)",
    parameters=_FEW_TOKENS | {"width": (16, 16, 32, 64, 128), "per_channel": (0, 1)},
)(formulas.gated_delta_net)


_STREAMS = "1, tokens, streams, x"
hc_pre = op(
    _STREAMS,
    Operand("input1", "1, gated ? tokens : 1, gated ? streams : tokens, gated ? x : streams", between=(-4.0, 4.0)),
    output="1, 1, tokens, x",
    parameters={"gated": (0, 1), "scale": (1.0, 0.25)},
)(formulas.hc_pre)
hc_post = op(
    "1, 1, tokens, x",
    _STREAMS,
    Operand("input2", "1, 1, tokens, streams", finite=True),
    Operand("input3", "1, tokens, streams, streams", when="mixed", finite=True),
    output=_STREAMS,
    parameters={"mixed": (1, 0)},
)(formulas.hc_post)


def _build_hc_pre(graph: Graph, case: Values, x: Tensor, weights: Tensor) -> Any:
    return graph.dsv4_hc_pre_gated(x, weights, case["scale"]) if case["gated"] else graph.dsv4_hc_pre(x, weights)


def _scan(name: str) -> Any:
    def build(graph: Graph, case: Values, *tensors: Tensor) -> Any:
        return getattr(graph, name)(*tensors, *([1] if graph.takes(name, "K") else []))

    return build


_SCANS: Any = {"data": "integers reals", "left_out": "only the last state is asked for"}
ROUTINES = [
    routine("ssm_conv", ssm_conv),
    routine("ssm_scan", ssm_scan, _scan("ssm_scan"), **_SCANS, share=0.5),
    routine("gated_delta_net", gated_delta_net, _scan("gated_delta_net"), **_SCANS, share=0.4),
    routine("dsv4_hc_pre", hc_pre, _build_hc_pre, share=0.4),
    routine("dsv4_hc_post", hc_post, share=0.4),
]
