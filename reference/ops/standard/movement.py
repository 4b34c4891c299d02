"""Ops that move elements to places that do not depend on the data."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np

from ...elements import Array
from .checks import Integers, axes_of, axis_of, check_size, integers, require, scalar
from .data_types import ANY
from .operators import standard


@standard("Transpose", "T -> T", T=ANY, moves=True)
def transpose(data: Array, *, perm: Sequence[int] | None = None) -> Any:
    """The axes in another order"""
    permutes = perm is None or sorted(perm) == list(range(data.ndim))
    require(permutes, "move.transpose", f"perm is {perm}, but must list each of {data.ndim} axes once")
    return np.transpose(data, perm)


@standard("Concat", "T -> T", T=ANY, moves=True)
def concat(*inputs: Array, axis: int) -> Any:
    """The inputs, joined along an axis"""
    at = axis_of(axis, inputs[0].ndim)
    alike = len({(x.ndim, x.shape[:at], x.shape[at + 1 :]) for x in inputs}) == 1
    require(alike, "move.concat", f"the shapes {[x.shape for x in inputs]} differ in more than axis {axis}")
    return np.concatenate(inputs, axis=at)


@standard("Split", "T index -> T", T=ANY, moves=True)
def split(
    data: Array, split: Integers | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> tuple[Any, ...]:
    """The input, cut into parts along an axis"""
    length = data.shape[axis_of(axis, data.ndim)]
    require((split is None) != (num_outputs is None), "move.split", "it needs either split or num_outputs")
    if split is not None:
        parts = integers("split", split)
    else:
        count = num_outputs or 0
        require(1 <= count <= length + 1, "move.split", f"{length} elements do not make {count} parts")
        each = -(-length // count)
        parts = [each] * (count - 1) + [length - each * (count - 1)]
    fits = parts and min(parts) >= 0 and sum(parts) == length
    require(fits, "move.split", f"{length} elements do not make parts of {parts}")
    return tuple(np.take(data, np.arange(*ends), axis=axis) for ends in pairwise(accumulate(parts, initial=0)))


@standard("Slice", "T index index index index -> T", T=ANY, moves=True)
def strided_slice(
    data: Array, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Any:
    """Evenly spaced elements along some axes"""
    firsts = integers("starts", starts)
    count = len(firsts)
    sliced = axes_of(range(count) if axes is None else integers("axes", axes, count), data.ndim)
    strides = [1] * count if steps is None else integers("steps", steps, count)
    require(all(strides), "move.slice", "a step is 0")
    index = [slice(None)] * data.ndim
    for axis, start, end, step in zip(sliced, firsts, integers("ends", ends, count), strides, strict=True):
        # Going backwards from before the first element, ONNX takes that element and Python takes none.
        index[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(index)]


@standard("Pad", "T index T index -> T", T=ANY, moves=True)
def pad(
    data: Array,
    pads: Integers,
    constant_value: Array | None = None,
    axes: Integers | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Any:
    """The input, with elements added or removed at the ends of its axes"""
    padded = axes_of(axes, data.ndim)
    amounts = integers("pads", pads, 2 * len(padded))
    filler = np.full((), "" if data.dtype.kind in "OSUT" else 0, data.dtype)
    if constant_value is not None:
        filler = scalar("constant_value", constant_value)
    for axis, before, after in zip(padded, amounts, amounts[len(padded) :], strict=False):
        size, outer, inner = data.shape[axis], data.shape[:axis], data.shape[axis + 1 :]
        require(before + size + after >= 0, "move.pad", f"pads of {before} and {after} remove more than {size}")
        check_size((*outer, before + size + after, *inner))
        at = np.arange(before + size + after) - before
        if mode == "constant":
            data = np.concatenate([data, np.broadcast_to(filler, (*outer, 1, *inner))], axis=axis)
            data = np.take(data, np.where((at >= 0) & (at < size), at, size), axis=axis)
        else:
            first = max(0, -before)
            data = np.take(data, first + _folded(at - first, size - first - max(0, -after), mode), axis=axis)
    return data


def _folded(at: Array, size: int, mode: str) -> Any:
    """The element that each position copies."""
    require(size >= 1 or not at.size, "move.pad", f"no element is left for the mode {mode} to copy")
    if mode == "reflect" and size > 1:
        return size - 1 - abs(at % (2 * size - 2) - (size - 1))
    return at % size if mode == "wrap" else np.clip(at, 0, size - 1)


@standard("Tile", "T index -> T", T=ANY, moves=True)
def tile(data: Array, repeats: Integers) -> Any:
    """The input, repeated along each axis"""
    counts = integers("repeats", repeats, data.ndim)
    require(all(count >= 0 for count in counts), "move.tile", f"the repeats {counts} must be at least 0")
    check_size(max(1, size) * count for size, count in zip(data.shape, counts, strict=True))
    return np.tile(data, counts)


@standard("DepthToSpace", "T -> T", T=ANY, moves=True)
def depth_to_space(data: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Any:
    """Channels, moved into blocks of the spatial axes"""
    rank = data.ndim - 2
    fits = rank >= 1 and 1 <= blocksize < 2**28 and data.shape[1] % blocksize**rank == 0
    require(fits, "move.depth_to_space", f"the shape {data.shape} does not make blocks of {blocksize}")
    batch, channels, sizes, block = data.shape[0], data.shape[1] // blocksize**rank, data.shape[2:], [blocksize] * rank
    check_size((batch, channels, *block, *sizes))
    if mode == "DCR":
        cut = np.moveaxis(data.reshape(batch, *block, channels, *sizes), 1 + rank, 1)
    else:
        cut = data.reshape(batch, channels, *block, *sizes)
    woven = np.transpose(cut, [0, 1, *(axis + step for axis in range(2, 2 + rank) for step in (rank, 0))])
    return woven.reshape(batch, channels, *(size * blocksize for size in sizes))
