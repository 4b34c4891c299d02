"""Lays a case out: data in poisoned buffers, the calls that launch it, and what must come out."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import Unfit
from pitchspec.device.launch import GUARD_BYTES, Argument, Buffer, Parameter, SparseBuffer
from pitchspec.harness.generate import data
from pitchspec.harness.model.op import Operand
from pitchspec.harness.subjects.kernel.arguments import bind
from pitchspec.harness.subjects.kernel.kernel import Mapped
from pitchspec.harness.subjects.kernel.plan import Plan
from pitchspec.reference import Region, Tensor
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.layouts.geometry import MAX_ARRAY_ELEMENTS
from pitchspec.reference.ops.bounds import Arithmetic, Expected

_Call = tuple[list[Argument], tuple[int, ...], tuple[int, ...] | None]


class OperandBuffer(NamedTuple):
    """One buffer of a launch."""

    operand: str
    tensor: Tensor
    """Of one part, if several lie end to end."""
    memory: Buffer | SparseBuffer
    regions: Array | None = None
    """None if all is data."""
    launch: int | None = None
    """The launch that gets it, if not all do."""

    @property
    def guard(self) -> int:
        return self.memory.guard if isinstance(self.memory, Buffer) else 0

    def inside(self, content: Array) -> Array:
        return content[self.guard : len(content) - self.guard]

    def logical(self, content: Array) -> Array:
        if isinstance(self.memory, SparseBuffer):
            return content[np.searchsorted(self.memory.places, self.tensor.offsets())]
        return self.tensor.unpack(self.inside(content))


class Workload:
    def __init__(self, plan: Plan, arithmetic: Arithmetic, guarded: bool = True, clean: Collection[str] = ()) -> None:
        """The operands in `clean` get zeros in place of poison."""
        self.plan, self.arithmetic, self._guarded, self._clean = plan, arithmetic, guarded, clean
        self._reads_output = plan.kernel.op.reads_output(plan.values)
        self.arrays = {
            operand.name: self._array(operand, place)
            for place, operand in enumerate(plan.operands)
            if operand.name != "output" or self._reads_output
        }

    def _array(self, operand: Operand, place: int) -> Array:
        values, tensor = self.plan.values, self.plan.tensors[operand.name]
        if tensor.count > MAX_ARRAY_ELEMENTS:
            raise Unfit(f"{operand.name} has more than the limit of 2^28 elements")
        seed = values["seed"], place
        if between := operand.between(values):
            return data.within(tensor.shape, tensor.dtype, values["data"], *between, seed)
        if operand.finite:
            return data.weights(tensor.shape, tensor.dtype, values["data"], seed)
        return data.numbers(tensor.shape, tensor.dtype, values["data"], seed, self.plan.tensors["output"].dtype)

    @cached_property
    def expected(self) -> Expected:
        return self.plan.kernel.op.expect(self.plan.values, self.arrays, self.arithmetic)

    @cached_property
    def buffers(self) -> list[OperandBuffer]:
        buffers, presentation = [], self.plan.presentation
        for place, operand in enumerate(self.plan.operands):
            name, tensor = operand.name, self.plan.tensors[operand.name]
            if name not in presentation.divided:
                buffers.append(self._buffer(name, place, tensor, [self.arrays.get(name)]))
                continue
            part, axis = self.plan.view(name).tensor, presentation.divided[name]
            parts = np.split(self.arrays[name], tensor.sizes[axis] // part.sizes[axis], tensor.axes.index(axis))
            if presentation.apart:
                buffers += [
                    self._buffer(name, place, part, [array])._replace(launch=n) for n, array in enumerate(parts)
                ]
            else:
                buffers.append(self._buffer(name, place, part, parts))
        return buffers

    def _buffer(self, name: str, place: int, tensor: Tensor, arrays: Sequence[Array | None]) -> OperandBuffer:
        kernel = self.plan.kernel
        fill = "zero" if name in self._clean else self.plan.values["fill"]
        if tensor.span > MAX_ARRAY_ELEMENTS:
            return OperandBuffer(name, tensor, self._sparse(name, tensor, arrays[0], fill, place))
        guard = GUARD_BYTES // element_type(tensor.dtype).bytes if self._guarded and not tensor.image else 0
        content = data.poison(len(arrays) * tensor.span + 2 * guard, tensor.dtype, fill, place)
        regions = tensor.regions() if tensor.span > tensor.count else None
        written: Array | bool = True
        if regions is not None:
            written = regions == Region.DATA
            written |= (regions == Region.TAIL) & (kernel.input_tail == "zero")
            written |= (regions == Region.PADDING) & (kernel.input_padding == "zero" and name != "output")
        for room, array in zip(content[guard : len(content) - guard].reshape(len(arrays), -1), arrays, strict=True):
            if array is not None:
                np.copyto(room, tensor.pack(array), where=written)
        return OperandBuffer(name, tensor, Buffer(content, guard, tensor.image), regions)

    def _sparse(self, name: str, tensor: Tensor, array: Array | None, fill: str, place: int) -> SparseBuffer:
        if not tensor.definition.plain and (name == "output" or self.plan.kernel.input_tail == "zero"):
            raise Unfit("a buffer past 2^28 elements must be in a layout that has no tail")
        offsets = tensor.offsets().ravel()
        order = np.argsort(offsets)
        content = data.poison(tensor.count, tensor.dtype, fill, place) if array is None else array.ravel()[order]
        zeros = self.plan.kernel.input_padding == "zero" and name != "output"
        return SparseBuffer(content, offsets[order], tensor.span, 0 if zeros else 0x5B + place)

    def calls(self, parameters: Sequence[Parameter], local_size: tuple[int, ...] | None) -> list[_Call]:
        plan, launches = self.plan, self.plan.presentation.launches
        size = plan.global_size
        if min(size) < 0 or (local_size and any(n < 1 or whole % n for whole, n in zip(size, local_size, strict=True))):
            raise BadGrid(f"the global size is {size}, which the local size {local_size} does not divide")
        mapped = plan.kernel.arguments or [Mapped(operand.name) for operand in plan.operands]
        calls = []
        for launch in range(launches or 1) if min(size) else ():
            buffers = {buffer.operand: n for n, buffer in enumerate(self.buffers) if buffer.launch in (None, launch)}
            numbered = [*mapped, Mapped(launch, "uint")] if launches else mapped
            arguments: list[Argument] = bind(numbered, parameters, buffers, plan.scalar)
            calls.append((arguments, size, local_size))
        return calls


class BadGrid(Exception):
    """OpenCL would refuse the launch."""
