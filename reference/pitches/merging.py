"""Merging the weights of several groups into one tensor."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError
from ..host import whole
from ..layouts.geometry import check_length
from ..tensor import Tensor
from ..upstream import api as upstream_api
from .api import ApiLayout
from .identity import true_tensor
from .steps import EVERY, Line, Piece, paired_pieces

Described = TypeVar("Described", Tensor, ApiLayout)


def merged(part: Described, count: int, upstream: bool = False) -> Described:
    """What holds `count` parts, one after another along o (or b): the same layout and type, without padding."""
    sizes, axis = (dict(part.size), "b") if isinstance(part, ApiLayout) else (dict(part.sizes), _merged_axis(part))
    sizes[axis] *= whole(count, 1, "pitch.merge", "number of parts")
    if upstream:
        sizes = upstream_api.merged_sizes(sizes)
    else:
        true_tensor(part)  # Refuses a padding that the layout cannot have.
    if isinstance(part, ApiLayout):
        return ApiLayout(part.format, sizes, dtype=part.dtype)
    return Tensor(part.layout, sizes, dtype=part.dtype)


def merge(buffers: Sequence[ArrayLike], part: Tensor | ApiLayout) -> Array:
    """The buffer of `merged(part, len(buffers))` that holds the values in the parts' buffers. Its tail is zero."""
    part = true_tensor(part)
    target = merged(part, len(buffers))
    check_length(target.span)
    values = [part.unpack(buffer) for buffer in buffers]
    return target.pack(np.concatenate(values, axis=part.axes.index(_merged_axis(part))))


def merges_bytewise(part: Tensor | ApiLayout, count: int) -> bool:
    """Whether copying the parts' buffers end to end fills the merged buffer exactly, every element in its place."""
    part = true_tensor(part)
    target, axis = merged(part, count), _merged_axis(part)
    if target.span != int(count) * part.span:
        return False
    place, copies = part.axes.index(axis), Line(int(count), {EVERY: part.span})
    for wanted, copied in paired_pieces(target, part):
        halves = wanted.lines[place].cut(part.sizes[axis])
        if halves is None:
            return False
        by_part = Piece(wanted.first, [*wanted.lines[:place], *halves, *wanted.lines[place + 1 :]])
        if not by_part.matches(Piece(copied.first, [*copied.lines[:place], copies, *copied.lines[place:]])):
            return False
    return True


def _merged_axis(part: Tensor) -> str:
    axis = "o" if "o" in part.axes else "b"
    if axis not in part.axes:
        raise SpecError("pitch.merge", f"{part.layout} has neither o nor b to merge along")
    return axis
