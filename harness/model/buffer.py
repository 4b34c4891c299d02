"""An operand laid out in memory."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pitchspec.device.launch import Buffer, SparseBuffer
from pitchspec.reference import Tensor
from pitchspec.reference.elements import Array

from .op import Role


class OperandBuffer(NamedTuple):
    operand: str
    role: Role
    tensor: Tensor
    """The tensor, or one part of it if several lie end to end."""
    memory: Buffer | SparseBuffer
    regions: Array | None = None
    """The region of each element. It is None if all is data, and may be for an input."""
    launch: int | None = None
    """The launch that gets it, if not all do."""
    base: int = 0
    """The items that the kernel is given before the tensor's first."""
    holds: str | None = None
    """The input that an output starts as, if the two share it."""
    axis_names: Mapping[str, str] = {}
    """The op's name for each axis that it uses."""

    @property
    def is_output(self) -> bool:
        return self.role in ("output", "in_place")

    @property
    def guard(self) -> int:
        return self.memory.guard if isinstance(self.memory, Buffer) else 0

    @property
    def start(self) -> int:
        """The place of the tensor's start in the memory."""
        return self.guard + self.base

    def inside(self, content: Array) -> Array:
        return content[self.start : len(content) - self.guard]

    def logical(self, content: Array) -> Array:
        """The tensor's elements, out of the memory's content."""
        if isinstance(self.memory, SparseBuffer):
            return content[np.searchsorted(self.memory.places, self.tensor.offsets())]
        return self.tensor.unpack(self.inside(content))
