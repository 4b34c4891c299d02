"""Ops of OpenVINO's that are not among the standard ones."""

import importlib
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Operand, Setting
from pitchspec.harness.ops.declared import op
from pitchspec.harness.ops.standard.call import Call
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries.openvino import others as formulas

from ..operands import indices
from .common import routines

_ANY = "b, f, y, x"
_AXIS = {"axis": range(4)}


broadcast = op("1, f, 1, x", output=_ANY)(formulas.broadcast)
roll = op(_ANY, output=_ANY, parameters=_AXIS | {"shift": (1, -2, 19)})(formulas.roll)
space_to_depth = op("b, f, y * block, x * block", output="b, f * block * block, y, x", parameters={"block": (2, 3)})(
    formulas.space_to_depth
)


shuffle_channels = op("b, f * groups, y, x", output="b, f * groups, y, x", parameters={"groups": (2, 3)})(
    formulas.shuffle_channels
)


one_hot = op(Operand("input0", "b, f, y, 1", dtype="i32", between=(0, "x")), output=_ANY, dtypes={"output": "f32"})(
    formulas.one_hot
)


normalize_l2 = op(_ANY, output=_ANY, parameters={"spatial": (0, 1)})(formulas.normalize_l2)
grn = op(_ANY, output=_ANY)(formulas.grn)
mvn = op(_ANY, output=_ANY, parameters={"axes": ("yx", "fyx", "f", "y")})(formulas.mvn)
lrn_within_channel = op(_ANY, output=_ANY, parameters={"size": (3, 5, 1)})(formulas.lrn_within_channel)
_IN_SPACE, _IN_BATCH, _BLOCK = "b, f, y * block, x * block", "b * block * block, f, y, x", {"block": (2, 3)}
space_to_batch = op(_IN_SPACE, output=_IN_BATCH, parameters=_BLOCK)(formulas.space_to_batch)
batch_to_space = op(_IN_BATCH, output=_IN_SPACE, parameters=_BLOCK)(formulas.batch_to_space)
extract_image_patches = op(
    "b, f, (y - 1) * stride + size, (x - 1) * stride + size",
    output="b, f * size * size, y, x",
    parameters={"size": (2, 3), "stride": (1, 2)},
)(formulas.extract_image_patches)
adaptive_avg_pool = op(_ANY, output="b, f, rows, columns")(formulas.adaptive_avg_pool)
_EDGES = Operand("input1", "1, 1, 1, edges", data=lambda x, uniform, case: np.sort(x))
_SEARCH: Any = {"output": _ANY, "dtypes": {"output": "i32"}, "parameters": {"right": (0, 1)}}
bucketize = op(_ANY, _EDGES, **_SEARCH)(formulas.bucketize)
search_sorted = op(_ANY, _EDGES, **_SEARCH)(formulas.search_sorted)


def _between_quarters(x: Array, uniform: Array, case: Values) -> Array:
    return np.asarray(np.round(4 * (100 * uniform - 40)) / 4 + (np.floor(uniform * 2**16 % 3) - 1) / 16)


reverse_sequence = op(_ANY, Operand("input1", "1, 1, 1, b", dtype="i32", between=(1, "f + 1")), output=_ANY)(
    formulas.reverse_sequence
)
embedding_bag = op(
    "1, 1, rows, x", indices("input1", "1, 1, bags, n", "rows"), "1, 1, bags, n", output="1, 1, bags, x"
)(formulas.embedding_bag)
_SPARE = {"spare": Setting((0, 1, 2, 5), open=True)}
_TALLER, _WIDER = "b, f, y + spare, x", "b, f, y, x + spare"
scatter_update = op(
    _TALLER, indices("input1", "1, 1, 1, y", "y + spare", distinct=True), _ANY, output=_TALLER, parameters=_SPARE
)(formulas.scatter_update)
scatter_elements_update = op(
    _WIDER, indices("input1", _ANY, "x + spare", distinct=True), _ANY, output=_WIDER, parameters=_SPARE
)(formulas.scatter_elements_update)
_SLICED = "b, f, start + y * step, x"
slice_scatter = op(_SLICED, _ANY, output=_SLICED, parameters={"start": (0, 1, 3), "step": (1, 2)})(
    formulas.slice_scatter
)
_BEAMS = "1, steps, b, beams"
gather_tree = op(indices("input0", _BEAMS, "100"), indices("input1", _BEAMS, "beams"), output=_BEAMS)(
    formulas.gather_tree
)
dft = op(Operand("input0", "b, f, y, 2", finite=True), output="b, f, y, 2", requires="y <= 16")(formulas.dft)
fake_quantize = op(Operand("input0", _ANY, data=_between_quarters), output=_ANY, parameters={"low": (0.0, -32.0)})(
    formulas.fake_quantize
)
swiglu = op("b, f, y, 2 * x", output=_ANY)(formulas.swiglu)
stft = op(
    Operand("input0", "1, 1, b, (frames - 1) * step + size", finite=True),
    Operand("input1", "1, 1, 1, size", finite=True),
    output="b, frames, size / 2 + 1, 2",
    parameters={"size": (4, 5, 16), "step": (1, 2, 4)},
)(formulas.stft)
ctc_greedy_decoder = op(
    Operand("input0", "1, b, steps, classes + 1", data=lambda x, uniform, case: np.argsort(uniform)),
    output="1, 1, b, steps",
    dtypes={"output": "i32"},
)(formulas.ctc_greedy_decoder)
segment_max = op("b * length, f, y, x", output=_ANY)(formulas.segment_max)


def _blocks(name: str) -> Any:
    return lambda o, call, x: getattr(o, name)(x, np.array([1, 1, *[call["block"]] * 2]), *np.zeros((2, 4), int))


def _flat(o: Any, node: Any, *shape: int) -> Any:
    return o.reshape(node, shape or [-1], False)


def _embedding_bag(o: Any, call: Call, *nodes: Any) -> Any:
    return o.embedding_bag_packed(*(o.squeeze(node, np.array([0, 1])) for node in nodes))


def _gather_tree(o: Any, call: Call, steps: Any, parents: Any) -> Any:
    lengths, unused = np.full(call["b"], call["steps"], "i4"), np.array(-1, "i4")
    return o.gather_tree(o.squeeze(steps, 0), o.squeeze(parents, 0), lengths, unused)


def _slice_scatter(o: Any, call: Call, x: Any, updates: Any) -> Any:
    bounds = call["start"], call["start"] + call["y"] * call["step"], call["step"], 2
    return o.slice_scatter(x, updates, *np.array(bounds)[:, None])


def _swiglu(o: Any, call: Call, x: Any) -> Any:
    """Spelt as the plugin looks for it."""
    gate, up = o.variadic_split(x, -1, np.array([call["x"], -1])).outputs()
    return o.multiply(o.swish(gate), up)


def _stft(o: Any, call: Call, signal: Any, window: Any) -> Any:
    return o.stft(o.squeeze(signal, np.array([0, 1])), _flat(o, window), call["size"], call["step"], False)


def _ctc_greedy_decoder(o: Any, call: Call, scores: Any) -> Any:
    return o.ctc_greedy_decoder_seq_len(o.squeeze(scores, 0), np.full(call["b"], call["steps"], "i4")).output(0)


def _segment_max(o: Any, call: Call, x: Any) -> Any:
    segments = np.arange(call["b"], dtype="i4").repeat(call["length"])
    return importlib.import_module("openvino.opset16").segment_max(x, segments, fill_mode="LOWEST")


_FEW: Any = {"share": 0.5}
_DECLARED = [
    routines(broadcast, lambda o, call, x: o.broadcast(x, np.array(call.shape)), **_FEW),
    routines(roll, lambda o, call, x: o.roll(x, call["shift"], call["axis"]), **_FEW),
    routines(space_to_depth, lambda o, call, x: o.space_to_depth(x, "blocks_first", call["block"]), **_FEW),
    routines(shuffle_channels, lambda o, call, x: o.shuffle_channels(x, 1, call["groups"]), **_FEW),
    routines(
        one_hot,
        lambda o, call, x: o.one_hot(o.squeeze(x, 3), call["x"], np.array(1, "f4"), np.array(0, "f4"), -1),
        dtypes="input0=i32",
        **_FEW,
    ),
    routines(
        normalize_l2,
        lambda o, call, x: o.normalize_l2(x, np.arange(1, 4 if call["spatial"] else 2), 0.25, "add"),
        **_FEW,
    ),
    routines(grn, lambda o, call, x: o.grn(x, 0.25), **_FEW),
    routines(mvn, lambda o, call, x: o.mvn(x, np.array(call.named("axes")), True, 0.25, "inside_sqrt"), **_FEW),
    routines(lrn_within_channel, lambda o, call, x: o.lrn(x, np.array([2, 3]), 0.5, 0.5, 1.0, call["size"]), **_FEW),
    routines(space_to_batch, _blocks("space_to_batch"), **_FEW),
    routines(batch_to_space, _blocks("batch_to_space"), **_FEW),
    routines(
        extract_image_patches,
        lambda o, call, x: o.extract_image_patches(x, [call["size"]] * 2, [call["stride"]] * 2, [1, 1], "valid"),
        **_FEW,
    ),
    routines(
        adaptive_avg_pool, lambda o, call, x: o.adaptive_avg_pool(x, np.array([call["rows"], call["columns"]])), **_FEW
    ),
    routines(bucketize, lambda o, call, x, edges: o.bucketize(x, _flat(o, edges), "i32", bool(call["right"])), **_FEW),
    routines(search_sorted, lambda o, call, x, edges: o.search_sorted(_flat(o, edges), x, bool(call["right"])), **_FEW),
    routines(reverse_sequence, lambda o, call, x, lengths: o.reverse_sequence(x, _flat(o, lengths), 0, 1), **_FEW),
    routines(embedding_bag, _embedding_bag, **_FEW),
    routines(scatter_update, lambda o, call, x, rows, new: o.scatter_update(x, _flat(o, rows), new, 2), **_FEW),
    routines(scatter_elements_update, lambda o, call, *nodes: o.scatter_elements_update(*nodes, 3), **_FEW),
    routines(slice_scatter, _slice_scatter, **_FEW),
    routines(gather_tree, _gather_tree, dtypes="input0=i32", **_FEW),
    # An angle grows with the square of the length, and so does the error of its sine.
    routines(dft, lambda o, call, x: o.dft(x, np.array([2])), tolerance="64", **_FEW),
    routines(
        fake_quantize,
        lambda o, call, x: o.fake_quantize(x, *np.array([call["low"], call["low"] + 255 / 4] * 2, "f4"), 256),
        **_FEW,
    ),
    routines(swiglu, _swiglu, "f32 dynamic", **_FEW),
    routines(stft, _stft, tolerance="64", **_FEW),
    routines(ctc_greedy_decoder, _ctc_greedy_decoder, **_FEW),
    routines(segment_max, _segment_max, **_FEW),
]
ROUTINES = [routine for declared in _DECLARED for routine in declared]
