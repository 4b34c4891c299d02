"""The standard ops against PyTorch, on random shapes and attributes.

Each function draws one call, and returns our result and PyTorch's.
"""

import math

import numpy as np
import pytest

from pitchspec.reference import evaluate
from pitchspec.reference.ops.standard import OPERATORS

torch = pytest.importorskip("torch", reason="PyTorch, the peer, comes with the `peers` extra")
F, tensor = torch.nn.functional, torch.tensor
PEERS = {}


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def one(self, *options):
        return options[self.int(0, len(options) - 1)]

    def shape(self, least=1, most=5):
        return self.ints(self.int(least, most), 1, 4)

    def reals(self, *shape):
        return np.asarray(3 * self.random.standard_normal(shape))

    def tied(self, *shape):
        return np.rint(self.reals(*shape) / 2)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        return [int(axis) - self.one(0, rank) for axis in self.random.permutation(rank)[: self.int(1, rank)]]

    def stretching_to(self, shape):
        return [self.one(1, size, size) for size in shape[self.int(0, len(shape)) :]]

    def bytes(self, dtype, *shape):
        return np.asarray(self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape), dtype)


def peer(*names):
    return lambda function: PEERS.update(dict.fromkeys(names, function))


UNARY = {
    name: getattr(torch, name.lower())
    for name in ["Abs", "Neg", "Exp", "Log", "Sqrt", "Erf", "Tanh", "Sigmoid", "Relu"]
}
UNARY |= {"HardSwish": F.hardswish, "Softplus": F.softplus}
BINARY = {name: getattr(torch, name.lower()) for name in ("Add", "Sub", "Mul", "Div", "Pow")}
BINARY |= {"Min": torch.minimum, "Max": torch.maximum, "Equal": torch.eq}
REDUCE = {"Sum": torch.sum, "Mean": torch.mean, "Max": torch.amax, "Min": torch.amin, "L2": torch.linalg.vector_norm}


@peer(*UNARY)
def unary(name, draw):
    x = draw.reals(*draw.shape(0)) * draw.one(1, 30)
    return evaluate(name, x), UNARY[name](tensor(x))


@peer("LeakyRelu", "Elu", "Gelu")
def activation(name, draw):
    x, alpha, approximate = draw.reals(*draw.shape(0)), draw.one(0.1, 2.0, -1.0), draw.one("none", "tanh")
    if name == "Gelu":
        return evaluate(name, x, approximate=approximate), F.gelu(tensor(x), approximate=approximate)
    return evaluate(name, x, alpha=alpha), (F.elu if name == "Elu" else F.leaky_relu)(tensor(x), alpha)


@peer("Clip")
def clip(name, draw):
    x, (low, high) = draw.reals(*draw.shape()), draw.reals(2).tolist()
    ends = draw.one((low, high), (None, high), (low, None))
    return evaluate(name, x, *ends), torch.clamp(tensor(x), *ends)


@peer("Cast")
def cast(name, draw):
    to = draw.one("float16", "bfloat16", "float64", "int32", "int16", "bool", "float8_e5m2")
    x = (draw.reals(50) * 100).astype(draw.one(np.float32, np.int64))
    return evaluate(name, x, to=to).astype(float), tensor(x).to(getattr(torch, to)).double()


@peer(*BINARY)
def binary(name, draw):
    shape, whole = draw.shape(0), draw.one(False, True)
    a, b = (draw.one(draw.reals, draw.tied)(*draw.stretching_to(shape)) for _ in range(2))
    if whole:
        a, b = (np.asarray(np.where(abs(x) < 1, 1, x) * draw.one(1, 20), np.int32) for x in (a, b))
    options = {"rounding_mode": "trunc"} if whole and name == "Div" else {}
    return evaluate(name, a, b), BINARY[name](tensor(a), tensor(b), **options)


@peer("Where")
def where(name, draw):
    shape = draw.shape()
    condition, x, y = (draw.reals(*draw.stretching_to(shape)) for _ in range(3))
    return evaluate(name, condition > 0, x, y), torch.where(tensor(condition) > 0, tensor(x), tensor(y))


@peer(*(f"Reduce{name}" for name in REDUCE))
def reduce(name, draw):
    x, keep = draw.reals(*draw.shape()), draw.int(0, 1)
    axes = draw.one(None, draw.axes(x.ndim), draw.axes(x.ndim))
    theirs = REDUCE[name[6:]](tensor(x), dim=axes or list(range(x.ndim)), keepdim=bool(keep))
    return evaluate(name, x, axes, keepdims=keep), theirs


@peer("ArgMax")
def arg_max(name, draw):
    x, keep, last = draw.tied(*draw.shape()), draw.int(0, 1), draw.int(0, 1)
    axis = draw.axis(x.ndim)
    theirs = tensor(x).argmax(axis, bool(keep))
    if last:
        theirs = x.shape[axis] - 1 - tensor(x).flip(axis).argmax(axis, bool(keep))
    return evaluate(name, x, axis=axis, keepdims=keep, select_last_index=last), theirs


@peer("CumSum")
def cum_sum(name, draw):
    x, exclusive, reverse = draw.reals(*draw.shape()), draw.int(0, 1), draw.int(0, 1)
    axis, t = draw.axis(x.ndim), tensor(x)
    inclusive = t.sum(axis, True) - t.cumsum(axis) + t if reverse else t.cumsum(axis)
    return evaluate(name, x, axis, exclusive=exclusive, reverse=reverse), inclusive - exclusive * t


@peer("TopK")
def top_k(name, draw):
    x, largest = draw.tied(*draw.shape()).astype(draw.one(np.float64, np.int8)), draw.int(0, 1)
    axis = draw.axis(x.ndim)
    k, ranked = draw.int(1, x.shape[axis]), tensor(x).sort(dim=axis, descending=bool(largest), stable=True)
    return evaluate(name, x, [k], axis=axis, largest=largest), tuple(part.narrow(axis, 0, k) for part in ranked)


@peer("Softmax", "LogSoftmax")
def softmax(name, draw):
    x = draw.reals(*draw.shape()) + draw.one(0, -1e7)
    x[draw.reals(*x.shape) > 3] = -np.inf
    axis = draw.axis(x.ndim)
    return evaluate(name, x, axis=axis), (F.softmax if name == "Softmax" else F.log_softmax)(tensor(x), axis)


@peer("LayerNormalization", "RMSNormalization")
def layer_normalization(name, draw):
    x, epsilon = draw.reals(*draw.shape()), draw.one(1e-5, 0.5)
    axis = draw.axis(x.ndim)
    scale, bias = draw.reals(2, *x.shape[axis:])
    if name == "RMSNormalization":
        theirs = F.rms_norm(tensor(x), scale.shape, tensor(scale), epsilon)
        return evaluate(name, x, scale, axis=axis, epsilon=epsilon), theirs
    theirs = torch.native_layer_norm(tensor(x), scale.shape, tensor(scale), tensor(bias), epsilon)
    return evaluate(name, x, scale, bias, axis=axis, epsilon=epsilon, stash_type=11), theirs


@peer("GroupNormalization")
def group_normalization(name, draw):
    groups, epsilon = draw.int(1, 3), draw.one(1e-5, 0.5)
    x = draw.reals(2, groups * draw.int(1, 3), *draw.shape(0, 3))
    scale, bias = draw.reals(2, x.shape[1])
    theirs = F.group_norm(tensor(x), groups, tensor(scale), tensor(bias), epsilon)
    return evaluate(name, x, scale, bias, num_groups=groups, epsilon=epsilon), theirs


@peer("LRN")
def lrn(name, draw):
    x, size = draw.reals(2, draw.int(1, 7), *draw.shape(1, 3)), draw.int(1, 6)
    alpha, beta, bias = draw.one(1e-4, 0.5), draw.one(0.75, 2.0), draw.one(1.0, 3.0)
    # PyTorch puts the larger half of an even window before the channel, and ONNX after it.
    theirs = F.local_response_norm(tensor(x).flip(1), size, alpha, beta, bias).flip(1)
    return evaluate(name, x, size=size, alpha=alpha, beta=beta, bias=bias), theirs


@peer("MatMul")
def mat_mul(name, draw):
    batch, (m, k, n) = draw.shape(0, 3), draw.ints(3, 1, 5)
    a = draw.reals(*draw.one([k], [*draw.stretching_to(batch), m, k]))
    b = draw.reals(*draw.one([k], [*draw.stretching_to(batch), k, n]))
    return evaluate(name, a, b), tensor(a) @ tensor(b)


@peer("Gemm")
def gemm(name, draw):
    (m, k, n), (turn_a, turn_b), alpha, beta = draw.ints(3, 1, 5), draw.ints(2, 0, 1), *draw.tied(2).tolist()
    a, b, c = draw.reals(m, k), draw.reals(k, n), draw.reals(*draw.stretching_to([m, n]))
    given = a.T if turn_a else a, b.T if turn_b else b, c
    ours = evaluate(name, *given, alpha=alpha, beta=beta, transA=turn_a, transB=turn_b)
    return ours, torch.addmm(tensor(c), tensor(a), tensor(b), alpha=alpha, beta=beta)


def torch_pads(pads):
    """From ONNX's order to PyTorch's."""
    rank = len(pads) // 2
    return [pads[axis + side] for axis in reversed(range(rank)) for side in (0, rank)]


def convolution_call(draw):
    rank, group = draw.int(1, 3), draw.int(1, 3)
    shapes = [2, group * draw.int(1, 2), *draw.ints(rank, 5, 7)], draw.int(1, 2), draw.ints(rank, 1, 3)
    window = {"strides": draw.ints(rank, 1, 3), "dilations": draw.ints(rank, 1, 2), "pads": draw.ints(2 * rank, 0, 2)}
    return *shapes, window | {"group": group}


def torch_conv(x, w, bias, strides, dilations, pads, group):
    convolve = getattr(F, f"conv{x.ndim - 2}d")
    return convolve(F.pad(tensor(x), torch_pads(pads)), tensor(w), tensor(bias), strides, 0, dilations, group)


@peer("Conv")
def conv(name, draw):
    shape, each, taps, options = convolution_call(draw)
    group = options["group"]
    x, w, bias = draw.reals(*shape), draw.reals(group * each, shape[1] // group, *taps), draw.reals(group * each)
    return evaluate(name, x, w, bias, **options), torch_conv(x, w, bias, **options)


@peer("ConvTranspose")
def conv_transpose(name, draw):
    shape, each, taps, options = convolution_call(draw)
    strides, dilations, pads, group = options.values()
    x, w, bias = draw.reals(*shape), draw.reals(shape[1], each, *taps), draw.reals(group * each)
    extra = [draw.int(0, max(steps) - 1) for steps in zip(strides, dilations, strict=True)]
    convolve = getattr(F, f"conv_transpose{len(taps)}d")
    whole = convolve(tensor(x), tensor(w), tensor(bias), strides, 0, extra, group, dilations)
    return evaluate(name, x, w, bias, output_padding=extra, **options), F.pad(whole, [-n for n in torch_pads(pads)])


@peer("MaxPool", "AveragePool")
def pool(name, draw):
    rank, ceil, include = draw.int(1, 3), draw.int(0, 1), draw.int(0, 1)
    x, taps, strides = draw.tied(2, 2, *draw.ints(rank, 7, 9)), draw.ints(rank, 1, 4), draw.ints(rank, 1, 4)
    pads, dilations = [draw.int(0, size // 2) for size in taps], draw.ints(rank, 1, 2)
    options = {"kernel_shape": taps, "strides": strides, "pads": pads * 2, "ceil_mode": ceil}
    if name == "AveragePool":
        theirs = getattr(F, f"avg_pool{rank}d")(tensor(x), taps, strides, pads, bool(ceil), bool(include))
        return evaluate(name, x, count_include_pad=include, **options), theirs
    x[x < draw.one(-9, 1)] = -np.inf
    values, within = getattr(F, f"max_pool{rank}d")(tensor(x), taps, strides, pads, dilations, bool(ceil), True)
    channels = torch.arange(4).reshape(2, 2, *[1] * rank) * x[0, 0].size
    return evaluate(name, x, dilations=dilations, **options), (values, channels + within)


@peer("Resize")
def resize(name, draw):
    mode, theirs, options, flags = draw.one(
        ("nearest", "nearest", {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}, {}),
        ("nearest", "nearest-exact", {"nearest_mode": "round_prefer_ceil"}, {}),
        *((mode, f"bi{mode}", {}, {}) for mode in ("linear", "cubic")),
        *(
            (mode, f"bi{mode}", {"coordinate_transformation_mode": "align_corners"}, {"align_corners": True})
            for mode in ("linear", "cubic")
        ),
        *(
            (mode, f"bi{mode}", {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}, {"antialias": True})
            for mode in ("linear", "cubic")
        ),
    )
    x = draw.reals(2, 2, *draw.ints(2, 3, 9))
    if draw.int(0, 1):
        scales = [draw.one(0.5, 0.75, 1.5, 2.0) for _ in range(2)]
        ours = evaluate(name, x, None, scales, axes=[2, 3], mode=mode, **options)
        return ours, F.interpolate(tensor(x), scale_factor=scales, mode=theirs, **flags)
    sizes = draw.ints(2, 2, 12)
    ours = evaluate(name, x, None, None, [2, 2, *sizes], mode=mode, **options)
    return ours, F.interpolate(tensor(x), sizes, mode=theirs, **flags)


@peer("Transpose", "Tile")
def transpose(name, draw):
    x = draw.reals(*draw.shape())
    order = draw.random.permutation(x.ndim).tolist()
    if name == "Tile":
        return evaluate(name, x, order), tensor(x).repeat(order)
    return evaluate(name, x, perm=order), tensor(x).permute(order)


@peer("Concat", "Split")
def concat(name, draw):
    shape, parts = draw.shape(), draw.ints(draw.int(1, 4), 0, 3)
    axis = draw.axis(len(shape))
    shape[axis] = sum(parts)
    x = draw.reals(*shape)
    pieces = tensor(x).split(parts, axis)
    if name == "Split":
        return evaluate(name, x, parts, axis=axis), pieces
    return evaluate(name, *(piece.numpy() for piece in pieces[::-1]), axis=axis), torch.cat(pieces[::-1], axis)


@peer("Slice")
def strided_slice(name, draw):
    x = draw.reals(*draw.shape())
    axes, theirs = draw.axes(x.ndim), tensor(x)
    starts, ends, steps = draw.ints(len(axes), -5, 2), draw.ints(len(axes), -2, 6), draw.ints(len(axes), 1, 3)
    for bounds in zip(axes, starts, ends, steps, strict=True):
        theirs = torch.ops.aten.slice(theirs, *bounds)
    return evaluate(name, x, starts, ends, axes, steps), theirs


@peer("Pad")
def pad(name, draw):
    rank, mode = draw.int(1, 3), draw.one("constant", "reflect", "edge", "wrap")
    x, value = draw.reals(2, 2, *draw.ints(rank, 4, 5)), 7.0 if mode == "constant" else None
    pads = draw.ints(2 * rank, -2 if mode == "constant" else 0, 3)
    theirs = F.pad(tensor(x), torch_pads(pads), {"edge": "replicate", "wrap": "circular"}.get(mode, mode), value)
    return evaluate(name, x, pads, value, range(-rank, 0), mode=mode), theirs


@peer("DepthToSpace")
def depth_to_space(name, draw):
    block, channels, mode = draw.int(1, 3), draw.int(1, 3), draw.one("DCR", "CRD")
    x = draw.reals(2, channels * block**2, *draw.ints(2, 1, 3))
    ordered = tensor(x) if mode == "CRD" else F.channel_shuffle(tensor(x), block**2)
    return evaluate(name, x, blocksize=block, mode=mode), F.pixel_shuffle(ordered, block)


@peer("Gather", "GatherElements")
def gather(name, draw):
    x = draw.reals(*draw.shape())
    axis = draw.int(0, x.ndim - 1)
    size, signed = x.shape[axis], axis - draw.one(0, x.ndim)
    if name == "Gather":
        indices = draw.random.integers(-size, size, draw.shape(0, 2))
        return evaluate(name, x, indices, axis=signed), tensor(x)[(*[slice(None)] * axis, tensor(indices))]
    indices = draw.random.integers(-size, size, [draw.int(1, 6 if n == axis else s) for n, s in enumerate(x.shape)])
    return evaluate(name, x, indices, axis=signed), tensor(x).gather(axis, tensor(indices % size))


@peer("GatherND")
def gather_nd(name, draw):
    batch, named = draw.shape(0, 2), draw.shape(1, 3)
    x = draw.reals(*batch, *named, *draw.shape(0, 2))
    indices = draw.random.integers(np.negative(named), named, [*batch, *draw.shape(0, 2), len(named)])

    def look_up(data, tuples):
        return data[tuples.unbind(-1)]

    for _ in batch:
        look_up = torch.vmap(look_up)
    return evaluate(name, x, indices, batch_dims=len(batch)), look_up(tensor(x), tensor(indices))


@peer("ScatterND")
def scatter_nd(name, draw):
    named, rest = draw.shape(1, 3), draw.shape(0, 2)
    reductions = {"none": None, "add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}
    reduction, rows = draw.one(*reductions), math.prod(named)
    targets = draw.random.choice(rows, draw.int(1, rows), replace=reduction != "none")
    x, updates = draw.reals(*named, *rest), draw.reals(len(targets), *rest)
    indices = np.stack(np.unravel_index(targets, named), -1) - draw.one(0, np.array(named))
    flat, news = tensor(x).reshape(rows, -1), tensor(updates).reshape(len(targets), -1)
    places = tensor(targets)[:, None].expand(news.shape)
    how = reductions[reduction]
    theirs = flat.scatter_reduce(0, places, news, how) if how else flat.scatter(0, places, news)
    return evaluate(name, x, indices, updates, reduction=reduction), theirs.reshape(x.shape)


@peer("QuantizeLinear", "DequantizeLinear")
def quantize(name, draw):
    x, dtype = (draw.tied(*draw.shape()) * 12.5).astype(np.float32), draw.one(np.int8, np.uint8)
    axis, limits = draw.int(0, x.ndim - 1), np.iinfo(dtype)
    # PyTorch multiplies by the reciprocal, which is the same for powers of two.
    scale, zero = np.float32(2) ** np.float32(draw.ints(x.shape[axis], -2, 2)), draw.bytes(dtype, x.shape[axis])
    common = tensor(scale), tensor(zero).int(), axis, limits.min, limits.max
    ours = evaluate("DequantizeLinear", evaluate("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)
    return ours, torch.fake_quantize_per_channel_affine(tensor(x), *common)


@peer("MatMulInteger")
def mat_mul_integer(name, draw):
    (m, k, n), first, second = draw.ints(3, 1, 5), draw.one(np.int8, np.uint8), draw.one(np.int8, np.uint8)
    a, a_zero = draw.bytes(first, m, k), draw.bytes(first, *draw.one([], [m]))
    b, b_zero = draw.bytes(second, k, n), draw.bytes(second, *draw.one([], [n]))
    theirs = (tensor(a).int() - tensor(a_zero).int().reshape(-1, 1)) @ (tensor(b).int() - tensor(b_zero).int())
    return evaluate(name, a, b, a_zero, b_zero), theirs


@peer("QLinearConv")
def q_linear_conv(name, draw):
    shape, each, taps, options = convolution_call(draw)
    filters, by_filter = options["group"] * each, [-1, *[1] * (len(taps) + 1)]
    x, w = draw.bytes(np.uint8, *shape), draw.bytes(np.int8, filters, shape[1] // options["group"], *taps)
    x_zero, w_zero, y_zero = draw.bytes(np.uint8), draw.bytes(np.int8, filters), draw.bytes(np.uint8)
    w_scale, bias = 2.0 ** np.array(draw.ints(filters, -6, -4)), draw.bytes(np.int16, filters).astype(np.int32)
    real_w = (w.astype(float) - w_zero.reshape(by_filter)) * w_scale.reshape(by_filter)
    real = torch_conv((x.astype(float) - x_zero) * 0.5, real_w, bias * 0.5 * w_scale, **options)
    theirs = (torch.round(real / 4) + int(y_zero)).clamp(0, 255).to(torch.uint8)
    return evaluate(name, x, 0.5, x_zero, w, w_scale, w_zero, 4.0, y_zero, bias, **options), theirs


@peer("RotaryEmbedding")
def rotary_embedding(name, draw):
    (batch, heads, tokens, pairs), interleaved = draw.ints(4, 1, 3), draw.int(0, 1)
    x, angles = draw.reals(batch, heads, tokens, 2 * pairs + draw.one(0, 2)), draw.reals(5, pairs)
    positions, theirs = draw.random.integers(0, 5, (batch, tokens)), tensor(x)
    halves = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)) if interleaved else (slice(pairs), slice(pairs, 2 * pairs))
    )
    turned = torch.complex(*(theirs[..., half] for half in halves)) * torch.exp(1j * tensor(angles[positions]))[:, None]
    theirs[..., halves[0]], theirs[..., halves[1]] = turned.real, turned.imag
    options = {"interleaved": interleaved, "rotary_embedding_dim": 2 * pairs}
    return evaluate(name, x, np.cos(angles), np.sin(angles), positions, **options), theirs


@peer("Attention")
def attention(name, draw):
    batch, shared, each, tokens, total, width, out = draw.ints(7, 1, 4)
    q = draw.reals(batch, shared * each, tokens, width)
    k, v = draw.reals(batch, shared, total, width), draw.reals(batch, shared, total, out)
    scores = draw.reals(*draw.stretching_to([batch, shared * each]), tokens, total)
    mask, scale = draw.one(None, scores > 0, np.where(scores > 0, scores, -np.inf)), draw.one(None, 0.3)
    causal = mask is None and draw.one(False, True)
    given = (tensor(x) if x is not None else None for x in (q, k, v, mask))
    theirs = F.scaled_dot_product_attention(*given, is_causal=causal, scale=scale, enable_gqa=True)
    return evaluate(name, q, k, v, mask, is_causal=causal, scale=scale)[0], theirs


@pytest.mark.parametrize("name", OPERATORS)
def test_it_agrees_with_pytorch(name):
    for seed in range(60):
        ours, theirs = (x if isinstance(x, tuple) else (x,) for x in PEERS[name](name, Draw(seed)))
        for found, peer_result in zip(ours, theirs, strict=True):
            # PyTorch's Softplus is x itself beyond 20.
            np.testing.assert_allclose(found, peer_result.numpy(), 1e-9, 1e-8, err_msg=f"seed {seed}", strict=True)
