"""Lays a case out: data in poisoned buffers, and what must come out."""

import math
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property, lru_cache, reduce

import numpy as np

from pitchspec.device.errors import Unfit
from pitchspec.device.images import Image
from pitchspec.device.launch import GUARD_BYTES, Buffer, SparseBuffer
from pitchspec.harness.generate import data
from pitchspec.harness.generate.listing import listing_key, read_listing
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.op import Operand, count_elements
from pitchspec.harness.model.plan import Plan
from pitchspec.reference import Region, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.geometry import MAX_ARRAY_ELEMENTS
from pitchspec.reference.ops.bounds import Arithmetic, Expected

_MOST_REMEMBERED = 2**16
"""The number of elements of a case whose expected outputs are kept for its variations."""
_MOST_BESIDE_BLOCKS = 2.0**98
"""A kernel may sum products with a block's whole numbers before it applies the scale, which must not overflow."""


def drawn_data(plan: Plan, operand: Operand) -> Array:
    """An operand's data, before the op makes it harder."""
    values, tensor = plan.values, plan.tensors[operand.name]
    if tensor.count > MAX_ARRAY_ELEMENTS:
        raise Unfit(f"{operand.name} has more than the limit of 2^28 elements")
    shape, seed = tuple(plan.shapes[operand.name].values()), (values["seed"], plan.operands.index(operand))
    if not tensor.count:
        return np.zeros(tensor.shape if tensor.element.block else shape, tensor.element.stored)
    if tensor.element.block:
        return data.blocks(tensor.shape, tensor.element.block, values["data"], seed)
    if between := operand.range_in(values):
        drawn = data.within(shape, tensor.dtype, values["data"], *between, seed)
    elif operand.finite:
        drawn = data.weights(shape, tensor.dtype, values["data"], seed)
    else:
        drawn = data.numbers(shape, tensor.dtype, values["data"], seed, plan.first_output.dtype)
        if tensor.element.limits[1] > _MOST_BESIDE_BLOCKS and any(each.element.block for each in plan.tensors.values()):
            drawn = np.where(np.isfinite(drawn) & (abs(drawn) > _MOST_BESIDE_BLOCKS), drawn * 2.0**-30, drawn).astype(
                drawn.dtype
            )
    if (listing := values.get(listing_key(operand.name), "")) != "":
        listed = read_listing(listing, tensor.element)[: drawn.size]
        drawn.flat[: listed.size] = listed
    return drawn


def _among(regions: Array, some: Sequence[Region]) -> Array | bool:
    return len(some) == len(Region) or reduce(np.logical_or, (regions == region.value for region in some))


@lru_cache(32)
def _remembered(*_key: Hashable) -> dict[str, Expected]:
    """Most variations of a failing case change only how it is stored or launched."""
    return {}


class Workload:
    def __init__(self, plan: Plan, arithmetic: Arithmetic, guarded: bool = True, clean: Collection[str] = ()) -> None:
        """The operands in `clean` get zeros in place of poison."""
        self.plan, self.arithmetic, self.guarded, self._clean = plan, arithmetic, guarded, clean
        self.arrays = {
            operand.name: self._array(operand, place)
            for place, operand in enumerate(plan.operands)
            if plan.roles[operand.name] in ("input", "in_place") and not plan.is_dry
        }
        """What the op reads."""

    def _array(self, operand: Operand, place: int) -> Array:
        values, tensor = self.plan.values, self.plan.tensors[operand.name]
        drawn, seed = drawn_data(self.plan, operand), (values["seed"], place)
        if tensor.element.block or not tensor.count:
            return drawn.reshape(tensor.shape)
        if harden := operand.data:
            drawn = data.hardened(drawn, tensor.dtype, lambda x, uniform: harden(x, uniform, values), seed)
        repeated = self.plan.storage[operand.name].repeated
        firsts = [slice(1 if axis in repeated else None) for axis in self.plan.shapes[operand.name]]
        return drawn[*firsts].reshape(tensor.shape)

    @cached_property
    def expected(self) -> dict[str, Expected]:
        return self.expected_of(self.arithmetic)

    def expected_of(self, arithmetic: Arithmetic) -> dict[str, Expected]:
        plan = self.plan
        if count_elements(plan.values, plan.shapes) > _MOST_REMEMBERED:
            return plan.expect(self.arrays, arithmetic)
        settings = repr([plan.values[key] for key in plan.contract.op.settings])  # As numbers, -0.0 would equal 0.0.
        data = tuple((name, array.shape, array.tobytes()) for name, array in self.arrays.items())
        if not (found := _remembered(plan.contract, settings, data, arithmetic)):
            found |= plan.expect(self.arrays, arithmetic)
        return found

    @cached_property
    def buffers(self) -> list[OperandBuffer]:
        buffers, presentation = [], self.plan.presentation
        for place, operand in enumerate(() if self.plan.is_dry else self.plan.operands):
            name, tensor = operand.name, self.plan.tensors[operand.name]
            if name in self.plan.shared.values():
                continue
            if name not in presentation.divided:
                content = self.arrays.get(self.plan.shared.get(name, name))
                buffers.append(self._buffer(name, place, tensor, [content]))
                continue
            part, axis = self.plan.view(name).tensor, presentation.divided[name]
            parts = np.split(self.arrays[name], tensor.sizes[axis] // part.sizes[axis], tensor.axes.index(axis))
            if presentation.apart:
                buffers += [
                    self._buffer(name, place, part, [array])._replace(launch=n) for n, array in enumerate(parts)
                ]
            else:
                buffers.append(self._buffer(name, place, part, parts))
        for place, (name, tensor) in enumerate(self.plan.scratch.items(), len(self.plan.operands)):
            buffers.append(self._buffer(name, place, tensor, [None]))
        return buffers

    def _buffer(self, name: str, place: int, tensor: Tensor, arrays: Sequence[Array | None]) -> OperandBuffer:
        plan, contract = self.plan, self.plan.contract
        role = "in_place" if name in plan.shared else plan.roles.get(name, "scratch")
        fill = "zero" if name in self._clean else plan.values["fill"]
        base, image = plan.storage[name].base if name in plan.storage else 0, plan.image(name)
        holds, axis_names = plan.shared.get(name), plan.axis_names(name)
        if name in contract.zeroed and role != "in_place":
            arrays = [np.zeros(tensor.shape, tensor.element.stored)]
        if base + tensor.span > MAX_ARRAY_ELEMENTS:
            if base or role == "scratch" or tensor.element.block:
                raise Unfit("a buffer past 2^28 elements can be no scratch, and have no offset and no blocks")
            sparse = self._sparse(name, tensor, arrays[0], fill, place)
            return OperandBuffer(name, role, tensor, sparse, holds=holds, axis_names=axis_names)
        # A guard band is a whole number of items, and keeps the buffer's start aligned.
        guard = GUARD_BYTES // math.gcd(GUARD_BYTES, tensor.element.bytes) if self.guarded and not image else 0
        content = data.poison(base + len(arrays) * tensor.span + 2 * guard, tensor.dtype, fill, place)
        zeros = [Region.TAIL] if contract.input_tail == "zero" and not tensor.definition.plain else []
        if contract.input_padding == "zero" and (role == "input" or name in plan.shared):
            zeros.append(Region.PADDING)
        is_viewed = tensor.definition.plain and not zeros
        regions = tensor.regions() if tensor.span > tensor.count and not (is_viewed and role == "input") else None
        rooms = content[guard + base : len(content) - guard].reshape(len(arrays), tensor.span)
        for room, array in zip(rooms, arrays, strict=True):
            if array is not None and is_viewed:
                tensor.view(room)[...] = array
            elif array is not None:
                np.copyto(room, tensor.pack(array), where=regions is None or _among(regions, [Region.DATA, *zeros]))
        memory = Buffer(content, guard, image and Image.dense(content.dtype, *image), read_only=role == "input")
        return OperandBuffer(name, role, tensor, memory, regions, None, base, holds, axis_names)

    def _sparse(self, name: str, tensor: Tensor, array: Array | None, fill: str, place: int) -> SparseBuffer:
        if not tensor.definition.plain and (name in self.plan.outputs or self.plan.contract.input_tail == "zero"):
            raise Unfit("a buffer past 2^28 elements must be in a layout that has no tail")
        offsets = tensor.offsets().ravel()
        order = np.argsort(offsets)
        content = data.poison(tensor.count, tensor.dtype, fill, place) if array is None else array.ravel()[order]
        zeros = self.plan.contract.input_padding == "zero" and name not in self.plan.outputs
        return SparseBuffer(content, offsets[order], tensor.span, 0 if zeros else 0x5B + place)
