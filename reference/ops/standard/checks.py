"""Rules that many standard ops share."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from ...elements import Array
from ...errors import SpecError

Integers: TypeAlias = Array | Sequence[int]
"""An input that steers an op, such as its axes."""

_MOST_ELEMENTS = 2**28
_MOST_AXES = 32


def require(condition: object, label: str, message: str) -> None:
    if not condition:
        raise SpecError(label, message)


def check_size(shape: Iterable[int]) -> None:
    """Before an array that may be far larger than the inputs is built."""
    sizes = tuple(shape)
    small = math.prod(max(1, size) for size in sizes) <= _MOST_ELEMENTS and len(sizes) <= _MOST_AXES
    require(small, "standard.limit", f"it needs an array of shape {sizes}, which is too large")


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, "standard.axis", f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def axes_of(axes: Integers | None, rank: int) -> list[int]:
    """All axes, if none are given."""
    found = list(range(rank)) if axes is None else [axis_of(axis, rank) for axis in integers("axes", axes)]
    require(len(set(found)) == len(found), "standard.axis", f"the axes {found} repeat")
    return found


def integers(name: str, given: Integers, count: int | None = None) -> list[int]:
    require(np.ndim(given) <= 1, "standard.inputs", f"{name} has shape {np.shape(given)}, but must be a list")
    found = [int(item) for item in np.ravel(given)]
    require(count in (None, len(found)), "standard.inputs", f"{name} has {len(found)} entries, but must have {count}")
    return found


def scalar(name: str, x: Array) -> Array:
    require(x.size == 1, "standard.inputs", f"{name} has shape {x.shape}, but must be one number")
    return x.reshape(())


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    rank = max(map(len, shapes))
    sizes = [{shape[axis] for shape in shapes if len(shape) >= -axis} - {1} for axis in range(-rank, 0)]
    fits = all(len(options) <= 1 for options in sizes)
    require(fits, "standard.broadcast", f"the shapes {', '.join(map(str, shapes))} do not broadcast")
    shape = tuple(max(options, default=1) for options in sizes)
    check_size(shape)
    return shape


def check_stretches(name: str, x: Array, shape: Sequence[int]) -> None:
    """ONNX calls this unidirectional broadcasting."""
    fits = x.ndim <= len(shape) and all(own in (1, size) for own, size in zip(x.shape[::-1], shape[::-1], strict=False))
    require(fits, "standard.broadcast", f"{name} has shape {x.shape}, which does not broadcast to {tuple(shape)}")


def along(x: Array, axis: int, rank: int) -> Array:
    """A list of values, laid along one axis of `rank`."""
    return x.reshape([x.size if other == axis else 1 for other in range(rank)])
