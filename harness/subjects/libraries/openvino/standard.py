"""Models of one standard op each."""

from typing import Any

import numpy as np

from pitchspec.harness.ops.standard.call import Call
from pitchspec.harness.ops.standard.movement import permutation, slice_ends

from .common import routines
from .session import Build

_ANY_WINDOW = "strides=any dilations=any pads=any"
_UNARY = {name: name for name in ("abs", "exp", "log", "sqrt", "erf", "tanh", "sigmoid", "relu", "softplus")}
_UNARY |= {"neg": "negative", "hard_swish": "hswish"}
_BINARY = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "equal": "equal"}
_REDUCTIONS = ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_l2")


def _plain(name: str) -> Build:
    return lambda o, call, *nodes: getattr(o, name)(*(node for node in nodes if node is not None))


def _like(o: Any, node: Any, value: Any) -> Any:
    return o.constant(np.asarray(value, node.get_element_type().to_dtype()))


def _reduction(name: str) -> Build:
    return lambda o, call, x: getattr(o, name)(
        x, np.array(call.named("axes") or range(call.rank)), bool(call["keepdims"])
    )


def _window(call: Call) -> dict[str, list[int]]:
    lists = {"strides": "strides", "pads_begin": "pads_before", "pads_end": "pads_after", "dilations": "dilations"}
    return {key: call.each(name) for key, name in lists.items()}


def _biased(o: Any, call: Call, result: Any, bias: Any) -> Any:
    return result if bias is None else o.add(result, _by_channel(o, call, bias))


def _by_channel(o: Any, call: Call, row: Any) -> Any:
    return o.reshape(row, [1, -1, *[1] * len(call.spatial)], False)


def _grouped(o: Any, call: Call, weights: Any) -> Any:
    return o.reshape(weights, [call["group"], -1, *list(weights.shape)[1:]], False)


def _conv(o: Any, call: Call, x: Any, weights: Any, bias: Any) -> Any:
    if call["group"] == 1:
        return _biased(o, call, o.convolution(x, weights, **_window(call)), bias)
    return _biased(o, call, o.group_convolution(x, _grouped(o, call, weights), **_window(call)), bias)


def _conv_transpose(o: Any, call: Call, x: Any, weights: Any, bias: Any) -> Any:
    return _biased(o, call, o.convolution_backprop_data(x, weights, **_window(call)), bias)


def _max_pool(o: Any, call: Call, x: Any) -> Any:
    return o.max_pool(x, kernel_shape=call.each("kernel_shape"), **_window(call)).output(0)


def _average_pool(o: Any, call: Call, x: Any) -> Any:
    window = {key: value for key, value in _window(call).items() if key != "dilations"}
    return o.avg_pool(x, kernel_shape=call.each("kernel_shape"), exclude_pad=not call["count_include_pad"], **window)


def _resize(o: Any, call: Call, x: Any) -> Any:
    mode = {"nearest": "nearest", "linear": "linear_onnx", "cubic": "cubic"}[call["mode"]]
    manner = {key: call[key] for key in ("coordinate_transformation_mode", "nearest_mode")}
    return o.interpolate(x, np.array(call.each("sizes")), mode, "sizes", axes=np.arange(2, call.rank), **manner)


def _row(o: Any, call: Call, row: Any) -> Any:
    return o.reshape(row, call.shape[call.axis :], False)


def _layer_normalization(o: Any, call: Call, x: Any, scale: Any, bias: Any) -> Any:
    normal = o.mvn(x, np.arange(call.axis, call.rank), True, call["epsilon"], "inside_sqrt")
    scaled = o.multiply(normal, _row(o, call, scale))
    return scaled if bias is None else o.add(scaled, _row(o, call, bias))


def _rms_normalization(o: Any, call: Call, x: Any, scale: Any) -> Any:
    """Spelt as the plugin looks for it."""
    mean = o.reduce_mean(o.power(x, _like(o, x, 2)), np.array([-1]), True)
    inverse = o.power(o.sqrt(o.add(mean, _like(o, x, call["epsilon"]))), _like(o, x, -1))
    return o.multiply(_row(o, call, scale), o.multiply(x, inverse))


def _top_k(o: Any, call: Call, x: Any) -> Any:
    found = o.topk(x, call["k"], call.axis, "max" if call["largest"] else "min", "value", "i32", stable=True)
    return found.outputs()


def _split(o: Any, call: Call, x: Any) -> Any:
    parts = o.variadic_split(x, call.axis, np.array([call[f"split_{place}"] for place in range(call["outputs"])]))
    return parts.outputs()


def _slice(o: Any, call: Call, x: Any) -> Any:
    return o.slice(x, *map(np.array, (call.each("starts"), slice_ends(call), call.each("steps"))))


def _pad(o: Any, call: Call, x: Any) -> Any:
    filler = [_like(o, x, call["constant_value"])] if call["mode"] == "constant" else []
    return o.pad(x, np.array(call.each("pads_before")), np.array(call.each("pads_after")), call["mode"], *filler)


def _gemm(o: Any, call: Call, a: Any, b: Any, c: Any) -> Any:
    product = o.matmul(a, b, bool(call["transA"]), bool(call["transB"]))
    return product if c is None else o.add(product, c)


def _attention(o: Any, call: Call, q: Any, k: Any, v: Any, mask: Any, *_: Any) -> Any:
    return o.scaled_dot_product_attention(q, k, v, mask, causal=bool(call["is_causal"]))


def _on_axis(name: str) -> Build:
    return lambda o, call, *nodes: getattr(o, name)(*nodes, call.axis)


_PLAIN_ATTENTION = "attn_mask=0 past=0 nonpad_kv_seqlen=0 present=0 qk_matmul=0 heads_per_kv=1"
_DECLARED = [
    routines("conv", _conv, "f32 f16 dynamic", constants=(1, 2), op_parameters=f"{_ANY_WINDOW} group=any", share=0.8),
    routines("conv", _conv, constants=(1, 2), op_parameters=_ANY_WINDOW, layouts="input0=bfzyx", tag="3d"),
    routines("conv_transpose", _conv_transpose, "f32 f16", constants=(1, 2), op_parameters="strides=any pads=any"),
    routines("mat_mul", lambda o, call, a, b: o.matmul(a, b, False, False), "f32 f16 dynamic"),
    routines("gemm", _gemm, "f32 f16 dynamic", constants=(1, 2), op_parameters="transB=any"),
    routines("max_pool", _max_pool, "f32 dynamic", op_parameters="strides=any pads=any indices=0"),
    routines("average_pool", _average_pool, op_parameters="strides=any pads=any count_include_pad=any"),
    routines(
        "resize",
        _resize,
        op_parameters="mode=any coordinate_transformation_mode=half_pixel|asymmetric|align_corners nearest_mode=any",
    ),
    routines("attention", _attention, op_parameters=_PLAIN_ATTENTION, precondition="INPUT0_SIZE_X == INPUT2_SIZE_X"),
    routines("softmax", _on_axis("softmax"), "f32 f16 dynamic", op_parameters="axis=any"),
    routines("log_softmax", _on_axis("log_softmax"), op_parameters="axis=any"),
    routines(
        "layer_normalization",
        _layer_normalization,
        "f32 dynamic",
        constants=(1, 2),
        op_parameters="axis=1|2|3 epsilon=any outputs=1",
    ),
    routines("rms_normalization", _rms_normalization, constants=(1,), op_parameters="epsilon=any"),
    routines(
        "group_normalization",
        lambda o, call, *nodes: o.group_normalization(*nodes, call["num_groups"], call["epsilon"]),
        constants=(1, 2),
        op_parameters="epsilon=any",
    ),
    routines(
        "lrn",
        lambda o, call, x: o.lrn(x, np.array([1]), call["alpha"], call["beta"], call["bias"], call["size"]),
        op_parameters="size=1|3|5 alpha=any beta=any bias=any",
    ),
    *(routines(name, _reduction(name), op_parameters="axes=any keepdims=any", share=0.6) for name in _REDUCTIONS),
    routines(
        "cum_sum",
        lambda o, call, x: o.cum_sum(x, call.axis, bool(call["exclusive"]), bool(call["reverse"])),
        op_parameters="exclusive=any reverse=any",
    ),
    routines("top_k", _top_k, op_parameters="axis=any largest=any", dtypes="output1=i32"),
    routines(
        "transpose",
        lambda o, call, x: o.transpose(x, np.array(permutation(call))),
        "f32 dynamic",
        op_parameters="perm=any",
    ),
    routines(
        "concat",
        lambda o, call, *nodes: o.concat([each for each in nodes if each is not None], call.axis),
        "f32 dynamic",
    ),
    routines("split", _split, op_parameters="axis=any"),
    routines("slice", _slice, "f32 dynamic", op_parameters="steps=any"),
    routines("pad", _pad, op_parameters="mode=constant|reflect|edge constant_value=any"),
    routines("tile", lambda o, call, x: o.tile(x, np.array(call.each("repeats")))),
    routines(
        "depth_to_space",
        lambda o, call, x: o.depth_to_space(
            x, "blocks_first" if call["mode"] == "DCR" else "depth_first", call["blocksize"]
        ),
        op_parameters="mode=any",
    ),
    routines("gather", _on_axis("gather"), "f32 dynamic", op_parameters="axis=any"),
    routines("gather_elements", _on_axis("gather_elements"), op_parameters="axis=any narrower=0 negative_indices=0"),
    routines(
        "gather_nd",
        lambda o, call, x, indices: o.gather_nd(x, indices, call["batch_dims"]),
        op_parameters="batch_dims=any negative_indices=0",
    ),
    routines("scatter_nd", _plain("scatter_nd_update"), op_parameters="negative_indices=0"),
    routines("add", _plain("add"), "f32 f16 dynamic"),
    routines("where", _plain("select"), dtypes="input0=bool"),
    routines("cast", lambda o, call, x: o.convert(x, np.float16), dtypes="output=f16", share=0.4),
    routines("clip", lambda o, call, x: o.clamp(x, call["min"], call["max"]), precondition="MIN <= MAX", share=0.3),
    routines("elu", lambda o, call, x: o.elu(x, call["alpha"]), op_parameters="alpha=any", share=0.3),
    routines(
        "leaky_relu", lambda o, call, x: o.prelu(x, _like(o, x, [call["alpha"]])), op_parameters="alpha=any", share=0.3
    ),
    routines(
        "gelu",
        lambda o, call, x: o.gelu(x, "tanh" if call["approximate"] == "tanh" else "erf"),
        op_parameters="approximate=any",
        share=0.3,
    ),
    *(routines(name, _plain(own), share=0.3) for name, own in (_BINARY | _UNARY).items()),
    *(routines(name, _plain(f"{name}imum"), op_parameters="inputs=2", share=0.3) for name in ("min", "max")),
]
ROUTINES = [routine for declared in _DECLARED for routine in declared]
