"""Spells PyTorch's basic operators in NumPy, so that their roundings can be traced.

The names are ATen's, into which PyTorch turns its other functions. An operator and its form in place share a rule.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pitchspec.reference.ops.standard import elementwise, normalisation, pooling
from pitchspec.reference.ops.tracing.account import Account, Untraceable
from pitchspec.reference.ops.tracing.arithmetic import contraction
from pitchspec.reference.ops.tracing.array import Traced, opened
from pitchspec.reference.ops.tracing.moves import accounts_in, mapped, move

from .step import Step

Rule = Callable[[Step], Any]

CONSTANTS = {f"{form}_like" for form in ("empty", "zeros", "ones", "full")} | {"zero"}
CONSTANTS |= {f"new_{form}" for form in ("empty", "empty_strided", "zeros", "ones", "full")}
"""The operators that take a tensor only for its shape and type."""


def _moved(name: str, step: Step, **changed: Any) -> Any:
    """An operator that only moves the elements of an operand moves their errors in the same way."""
    sources = opened(step.operands[name])
    others = opened({key: each for key, each in step.operands.items() if key != name} | changed)

    def call(*parts: Any, **indices: Any) -> Any:
        items = (part.astype(np.float32) if part.dtype == np.uint8 else part for part in parts)  # Some take no bytes.
        moved = step.again(**{name: mapped(sources, Account, lambda _: next(items))}, **indices)
        return moved.astype(np.result_type(*parts))

    return Traced(move(call, accounts_in(sources), **others))


def _padded(step: Step) -> Any:
    inside = step.again(x=step.x.account.flags * 0 + 1, value=0) != 0
    return np.where(inside, _moved("x", step, value=0), step.value)


def _scattered(step: Step) -> Any:
    """Each place of the result takes one element of the source, or keeps its own."""
    source = step.value if step.src is None else step.src
    if step.reduce:
        raise Untraceable("torch.scatter with a reduction")
    result = step.x.copy()
    result[_along(step)] = source[tuple(map(slice, step.index.shape))] if np.ndim(source) else source
    return result


def _along(step: Step) -> tuple[Any, ...]:
    """Gives the index with which NumPy does what `gather` and `scatter` do."""
    places = list(np.ix_(*map(range, step.index.shape)))
    places[step.dim] = step.index
    return tuple(places)


def _indices(step: Step) -> tuple[Any, ...]:
    return tuple(slice(None) if each is None else each for each in step.indices)


def _put(x: Any, index: tuple[Any, ...], values: Any, adds: bool) -> Any:
    result = x.copy()
    if adds:
        np.add.at(result, index, values)
    else:
        result[index] = values
    return result


def _times(factor: Any, x: Any) -> Any:
    """A factor of 1 is no step of the kernel's."""
    return x if factor is None or (not isinstance(factor, Traced) and factor == 1) else x * factor


def _affine(x: Any, step: Step, shape: Any) -> Any:
    x = x if step.weight is None else x * step.weight.reshape(shape)
    return x if step.bias is None else x + step.bias.reshape(shape)


def _by_channel(x: Any) -> tuple[int, ...]:
    return -1, *[1] * (x.ndim - 2)


def _accumulated(step: Step, first: Any, second: Any) -> Any:
    product = _times(step.alpha, first @ second)
    return product + _times(step.beta, step.x) if step.beta else product


def _divided(step: Step) -> Any:
    if not step.rounding_mode:
        return step.x / step.other
    if np.result_type(step.x, step.other).kind == "f":
        return (np.floor if step.rounding_mode == "floor" else np.trunc)(step.x / step.other)
    return (step.x - (np.mod if step.rounding_mode == "floor" else np.fmod)(step.x, step.other)) // step.other


def _clamped(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _extreme(pair: Callable[..., Any], value: Callable[..., Any], place: Callable[..., Any], step: Step) -> Any:
    if step.other is not None:
        return pair(step.x, step.other)
    return step.reduced(value) if step.dim is None else (step.reduced(value), step.reduced(place))


def _variance(step: Step) -> Any:
    return step.reduced(np.var, ddof=1 if step.correction is None else step.correction)


def _sorted(step: Step, descending: bool, count: int | None = None) -> Any:
    keys = -step.x if descending else step.x
    values, places = np.sort(keys, axis=step.dim), np.argsort(keys, axis=step.dim, kind="stable")
    first = (slice(None),) * (step.dim % keys.ndim) + (slice(count),)
    return (-values if descending else values)[first], places[first]


def _log_sum_exp(step: Step) -> Any:
    top = np.max(step.x, axis=tuple(step.dim), keepdims=True)
    return top + np.log(np.sum(np.exp(step.x - top), axis=tuple(step.dim), keepdims=True))


def _safe_softmax(step: Step) -> Any:
    masked = np.all(step.x == -np.inf, axis=step.dim, keepdims=True)
    return np.where(masked, 0, normalisation.softmax(step.x, axis=step.dim))


def _layer_norm(step: Step) -> Any:
    x, *statistics = normalisation.standardised(step.x, -len(step.normalized_shape), step.eps)
    return _affine(x, step, step.normalized_shape), *statistics


def _group_norm(step: Step) -> Any:
    x, *statistics = normalisation.standardised(step.x.reshape(step.N, step.group, -1), 2, step.eps)
    return _affine(x.reshape(step.x.shape), step, _by_channel(step.x)), *statistics


def _batch_norm(step: Step) -> Any:
    x, shape = step.x, _by_channel(step.x)
    if step.training:
        x = np.swapaxes(normalisation.standardised(np.swapaxes(x, 0, 1), 1, step.eps)[0], 0, 1)
    else:
        x = (x - step.running_mean.reshape(shape)) / np.sqrt(step.running_var.reshape(shape) + step.eps)
    return _affine(x, step, shape)


def _convolution(step: Step) -> Any:
    def convolved(x: Any, weight: Any) -> Any:
        return step.again(x=x, weight=weight.astype(x.dtype), bias=None)

    sums = Traced(contraction(convolved, opened([step.x, step.weight])))
    return sums if step.bias is None else sums + step.bias.reshape(_by_channel(sums))


def _average_pool(step: Step) -> Any:
    def summed(x: Any) -> Any:
        return step.again(x=x, divisor_override=1)

    ones = np.ones_like(step.x.account.value)
    return Traced(contraction(summed, [step.x.account])) / np.rint(summed(ones) / step.again(x=ones))


def _max_pool(rank: int, step: Step) -> Any:
    def each(numbers: Any) -> list[int]:
        return [*numbers] * (rank // len(numbers))

    window = {"kernel_shape": step.kernel_size, "strides": step.stride or step.kernel_size, "dilations": step.dilation}
    x = step.x.reshape(-1, 1, *step.x.shape[-rank:])
    listed: dict[str, Any] = {name: each(numbers) for name, numbers in window.items()}
    values, places = pooling.max_pool(x, **listed, pads=each(step.padding) * 2, ceil_mode=step.ceil_mode)
    return values, places % math.prod(x.shape[2:])


def _nll_loss(step: Step) -> Any:
    """The reduction is 0 for none, 1 for the mean and 2 for the sum."""
    counts = step.target != step.ignore_index
    classes = np.where(counts, step.target, 0)
    weights = counts if step.weight is None else counts * step.weight[classes]
    losses = np.where(counts, -np.take_along_axis(step.x, classes[..., None], -1)[..., 0], 0)
    losses = losses if step.weight is None else losses * weights
    return losses if not step.reduction else np.sum(losses) / (np.sum(weights) if step.reduction == 1 else 1)


def _glu(step: Step) -> Any:
    value, gate = np.split(step.x, 2, step.dim)
    return value * elementwise.sigmoid(gate)


def _of_one(function: Callable[..., Any], step: Step) -> Any:
    return function(step.x)


def _of_two(function: Callable[..., Any], step: Step) -> Any:
    return function(step.x, step.other)


_ALIKE = "abs exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
_UNARY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in f"{_ALIKE} floor ceil trunc sign isnan isinf logical_not".split()},
    **{name: getattr(elementwise, name) for name in ("neg", "erf", "sigmoid", "relu")},
    **dict.fromkeys(("clone", "_to_copy", "lift_fresh_copy"), lambda x: x),
    "sgn": np.sign,
    "bitwise_not": np.invert,
    "isneginf": lambda x: x == -np.inf,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "silu": lambda x: x * elementwise.sigmoid(x),
    "mish": lambda x: x * np.tanh(elementwise.softplus(x)),
    "log_sigmoid_forward": lambda x: -elementwise.softplus(-x),
    "hardswish": elementwise.hard_swish,
    "hardsigmoid": lambda x: _clamped(x / 6 + 0.5, 0, 1),
}
_BINARY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("maximum", "minimum", "fmax", "fmin", "atan2", "hypot", "logaddexp")},
    **{name: getattr(np, name) for name in ("remainder", "fmod", "floor_divide")},
    **{name: getattr(np, name) for kind in ("logical", "bitwise") for name in (f"{kind}_and", f"{kind}_or")},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "mul": np.multiply},
}
_REDUCTIONS = ("sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "any", "all")
_MOVES = (
    *("flip", "roll", "repeat", "tril", "triu", "diag_embed", "im2col", "take", "masked_select"),
    *("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"),
    *(f"{kind}{rank}d" for kind in ("reflection_pad", "replication_pad", "upsample_nearest") for rank in (1, 2, 3)),
)

RULES: dict[str, Rule] = {
    **{name: partial(_of_one, function) for name, function in _UNARY.items()},
    **{name: partial(_of_two, function) for name, function in _BINARY.items()},
    **{name: partial(Step.reduced, function=getattr(np, name)) for name in _REDUCTIONS},
    **dict.fromkeys(_MOVES, partial(_moved, "x")),
    **dict.fromkeys(("cat", "stack"), partial(_moved, "tensors")),
    "copy": lambda s: s.src,
    "fill": lambda s: s.value,
    "linspace": lambda s: np.linspace(s.start, s.end, s.steps),
    "_local_scalar_dense": lambda s: {"b": bool, "f": float}.get(s.x.dtype.kind, int)(s.x.reshape(())),
    "constant_pad_nd": _padded,
    "index": lambda s: s.x[_indices(s)],
    "index_select": lambda s: np.take(s.x, s.index, axis=s.dim),
    "embedding": lambda s: s.weight[s.indices],
    "gather": lambda s: s.x[_along(s)],
    "scatter": _scattered,
    "scatter_add": lambda s: _put(s.x, _along(s), s.src[tuple(map(slice, s.index.shape))], adds=True),
    "index_put": lambda s: _put(s.x, _indices(s), s.values, s.accumulate),
    "index_add": lambda s: _put(s.x, (slice(None),) * (s.dim % s.x.ndim) + (s.index,), _times(s.alpha, s.source), True),
    "where": lambda s: np.where(s.condition, s.x, s.other),
    "masked_fill": lambda s: np.where(s.mask, s.value, s.x),
    "add": lambda s: s.x + _times(s.alpha, s.other),
    "sub": lambda s: s.x - _times(s.alpha, s.other),
    "rsub": lambda s: s.other - _times(s.alpha, s.x),
    "div": _divided,
    "pow": lambda s: s.x**s.exponent,
    "round": lambda s: np.round(s.x, s.decimals or 0),
    "addcmul": lambda s: s.x + _times(s.value, s.tensor1 * s.tensor2),
    "addcdiv": lambda s: s.x + _times(s.value, s.tensor1 / s.tensor2),
    "lerp": lambda s: s.x + s.weight * (s.end - s.x),
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), lambda s: _clamped(s.x, s.min, s.max)),
    "hardtanh": lambda s: _clamped(s.x, s.min_val, s.max_val),
    "threshold": lambda s: np.where(s.x <= s.threshold, s.value, s.x),
    "leaky_relu": lambda s: elementwise.leaky_relu(s.x, alpha=s.negative_slope),
    "_prelu_kernel": lambda s: elementwise.leaky_relu(s.x, alpha=s.weight),
    "elu": lambda s: _times(s.scale, np.where(s.x < 0, s.alpha * (np.exp(_times(s.input_scale, s.x)) - 1), s.x)),
    "gelu": lambda s: elementwise.gelu(s.x, approximate=s.approximate),
    "softplus": lambda s: _times(1 / s.beta, elementwise.softplus(_times(s.beta, s.x))),
    "glu": _glu,
    "nll_loss_forward": _nll_loss,
    "max": partial(_extreme, np.maximum, np.max, np.argmax),
    "min": partial(_extreme, np.minimum, np.min, np.argmin),
    "var": _variance,
    "std": lambda s: np.sqrt(_variance(s)),
    "var_mean": lambda s: (_variance(s), s.reduced(np.mean)),
    "linalg_vector_norm": lambda s: s.reduced(np.linalg.vector_norm, ord=s.ord),
    "logsumexp": _log_sum_exp,
    "cumsum": lambda s: np.cumsum(s.typed, axis=s.dim),
    "cumprod": lambda s: np.cumprod(s.typed, axis=s.dim),
    "sort": lambda s: _sorted(s, s.descending),
    "topk": lambda s: _sorted(s, s.largest, s.k),
    "_softmax": lambda s: normalisation.softmax(s.x, axis=s.dim),
    "_safe_softmax": _safe_softmax,
    "_log_softmax": lambda s: normalisation.log_softmax(s.x, axis=s.dim),
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "native_batch_norm": _batch_norm,
    **dict.fromkeys(("mm", "bmm"), lambda s: s.x @ s.mat2),
    "mv": lambda s: s.x @ s.vec,
    "dot": lambda s: s.x @ s.tensor,
    "addmm": lambda s: _accumulated(s, s.mat1, s.mat2),
    "addmv": lambda s: _accumulated(s, s.mat, s.vec),
    "baddbmm": lambda s: _accumulated(s, s.batch1, s.batch2),
    "convolution": _convolution,
    **dict.fromkeys(("avg_pool2d", "avg_pool3d"), _average_pool),
    **{f"max_pool{rank}d_with_indices": partial(_max_pool, rank) for rank in (2, 3)},
}
