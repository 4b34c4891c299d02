"""Operands as strided arrays, for subjects that are called from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pitchspec.device.errors import Unfit
from pitchspec.device.launch import Buffer
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.geometry import MAX_ARRAY_ELEMENTS

_TOO_LARGE = "an operand is too large, or comes in parts"
_MOST_DRY = 2**31


@dataclass(frozen=True, eq=False)
class Strided:
    """An operand in its poisoned memory. Places and strides count items: elements, or blocks along the last axis."""

    memory: Array
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    """The place of the first element."""
    guard: int
    """The items at each end of the memory that belong to no tensor."""

    @property
    def array(self) -> Array:
        """A view of the memory."""
        items = self.memory[self.offset :].view(f"V{self.memory.itemsize}")
        view = as_strided(items, self.shape, [stride * items.itemsize for stride in self.strides])
        return view.view(np.bool_ if self.dtype == "bool" else self.memory.dtype)


class Blank(Strided):
    """An operand whose zeros are not sent to another process, but made there. They take memory only if touched."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _zeroed, (len(self.memory), self.memory.dtype, self.dtype, self.shape, self.strides, self.offset, 0)


def _zeroed(length: int, stored: np.dtype[Any], *others: Any) -> Strided:
    return Blank(np.zeros(length, stored), *others)


def _strided(plan: Plan, name: str, memory: Array, guard: int, kind: type[Strided] = Strided) -> Strided:
    (tensor, _, repeated, base), axes = plan.storage[name], plan.shapes[name]
    shape = tuple(size if axis in repeated else tensor.sizes.get(axis, 1) for axis, size in axes.items())
    strides = tuple(0 if axis in repeated else tensor.pitches.get(axis, 1) for axis in axes)
    return kind(memory, tensor.dtype, shape, strides, guard + base + (tensor.offset() if tensor.count else 0), guard)


def laid_out(plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool = True) -> dict[str, Strided]:
    """Gives the operands in copies of their buffers. Those that share a buffer are one object."""
    if not all(isinstance(buffer.memory, Buffer) and buffer.launch is None for buffer in buffers):
        raise Unfit(_TOO_LARGE)
    found = {}
    for buffer in buffers:
        memory, cut = buffer.memory.data, 0 if guarded else buffer.guard
        found[buffer.operand] = _strided(
            plan, buffer.operand, memory[cut : len(memory) - cut].copy(), buffer.guard - cut
        )
    return found | {source: found[output] for output, source in plan.shared.items()}


def blank(plan: Plan) -> dict[str, Strided]:
    """Gives the operands filled with zeros, which takes no time."""
    if plan.span > (_MOST_DRY if plan.is_dry else MAX_ARRAY_ELEMENTS):
        raise Unfit(_TOO_LARGE)
    found = {
        name: _strided(plan, name, np.zeros(base + tensor.span, tensor.element.stored), 0, Blank)
        for name, (tensor, _, _, base) in plan.storage.items()
    }
    return found | {source: found[output] for output, source in plan.shared.items()}
