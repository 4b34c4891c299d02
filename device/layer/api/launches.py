"""Launches: whether the GPU would take one, and what it then touches."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pitchspec.device.launch import Argument, Buffer, Local
from pitchspec.device.ranges import Footprint
from pitchspec.device.sanitizer.signatures import CONSTANT, Signature

from ..driver import Driver
from ..executor import Enqueued
from ..mistakes import Mistake, Refused, Status, require, within_limit
from ..objects import Event, Kernel, Memory, Queue, SamplerObject
from ..ordering import Running
from .buffers import READ_ONLY, USES_HOST, WRITE_ONLY
from .calls import Uint, Waits, entry
from .devices import MAX_READ_IMAGES, MAX_SAMPLERS, MAX_WRITTEN_IMAGES
from .events import Command, enqueue
from .kernels import local_bytes

Sizes = tuple[int, ...]


@entry()
def enqueue_nd_range_kernel(
    cl: Driver, queue: Queue, kernel: Kernel, axes: Uint, offset: int, size: int, local: int, waits: Waits
) -> None:
    require(1 <= axes <= 3, Status.INVALID_WORK_DIMENSION, f"its grid has {axes} axes", "bad_grid")
    offsets, sizes, local_size = (cl.client.words(each, axes) if each else () for each in (offset, size, local))
    _launch(cl, queue, Command.ndrange_kernel, kernel, offsets, sizes or (0,) * axes, local_size, waits)


@entry()
def enqueue_task(cl: Driver, queue: Queue, kernel: Kernel, waits: Waits) -> None:
    _launch(cl, queue, Command.task, kernel, (), (1,), (1,), waits)


def _launch(
    cl: Driver, queue: Queue, command: Command, kernel: Kernel, offset: Sizes, size: Sizes, local: Sizes, waits: Waits
) -> None:
    executable, signature, memories = kernel.program.executable, kernel.signature, list[Memory]()
    assert executable
    arguments = [
        _passed(kernel.arguments.get(n), memories) for n in range(len(signature.parameters) if signature else 0)
    ]
    local = local or (signature.required_size[: len(size)] if signature else ())
    buffers = [_buffer(memory) for memory in memories]
    enqueued = Enqueued(executable.units, kernel.name, signature, arguments, buffers, offset, size, local or None)
    try:
        if signature:
            _check_arguments(cl, kernel, signature)
            _check_grid(cl, enqueued, signature, executable.non_uniform)
    except Refused as refusal:
        if refusal.text:
            text = f"{waits.function} fails with CL_{refusal.status.name}: {refusal.text}"
            cl.executor.found(Mistake(refusal.kind, text, kernel.name, enqueued.details))
        if not cl.executor.forgives_launches:
            raise Refused(refusal.status) from None
        size = (0,)

    def run(running: Running) -> None:
        for memory in memories:
            memory.allocation.settle(memory.start, memory.start + memory.size)
        traced = queue.context.is_concurrent or any(memory.root.all_maps for memory in memories)
        own = [_with_shadow(buffer, memory) for buffer, memory in zip(buffers, memories, strict=True)]
        footprints = cl.executor.launch(executable, enqueued._replace(buffers=own, traced=traced))
        running = running._replace(
            what=f"a launch of `{kernel.name}`", kernel=kernel.name, details=lambda: enqueued.details
        )
        for number, memory in enumerate(memories):
            if footprints is None:  # Anything may have been written.
                memory.allocation.settle(memory.start, memory.start + memory.size, overwritten=True)
            elif any(touched := footprints[number]):
                memory.allocation.is_defined &= not touched.written
                moved = Footprint(*(ranges.moved(memory.start) for ranges in touched))
                cl.touch(running, memory, moved, enqueued.name_of(number))
        _check_host_memory(cl, enqueued, memories, [n for n, each in (footprints or {}).items() if each.written])
        cl.period += cl.executor.counts_launches

    event = enqueue(cl, queue, command, waits, [kernel, *memories], run if min(size) else lambda _: None)
    if event in queue.waiting:
        cl.delayed[event] = kernel.name
        event.followers.append(partial(_forget, cl, event))


def _forget(cl: Driver, event: Event) -> None:
    del cl.delayed[event]


def _check_host_memory(cl: Driver, enqueued: Enqueued, memories: list[Memory], written: list[int]) -> None:
    """OpenCL leaves it undefined whether buffers that were made over the same host memory share it."""
    spans = {
        number: range(start := memory.root.mirror + memory.start, start + memory.size)
        for number, memory in enumerate(memories)
        if memory.flags & USES_HOST
    }
    for one, other in itertools.product(spans.keys() & written, spans):
        overlap = range(max(spans[one].start, spans[other].start), min(spans[one].stop, spans[other].stop))
        if overlap and memories[one].allocation is not memories[other].allocation:
            names = enqueued.name_of(one), enqueued.name_of(other)
            text = "it writes {}, which was made over the same host memory as {}".format(*names)
            cl.executor.found(Mistake("host_race", text, enqueued.entry, enqueued.details))


def _passed(given: object, memories: list[Memory]) -> Argument:
    if isinstance(given, Memory):
        memories += [] if given in memories else [given]
        return memories.index(given)
    if isinstance(given, SamplerObject):
        return given.sampler
    return np.void(given) if isinstance(given, bytes) else given if isinstance(given, Local) else None


def _buffer(memory: Memory) -> Buffer:
    data, place = (
        memory.allocation.storage.data[memory.start :][: memory.size],
        (memory.allocation.number, memory.start),
    )
    return Buffer(data, 0, memory.image, bool(memory.flags & READ_ONLY), bool(memory.flags & WRITE_ONLY), place)


def _with_shadow(buffer: Buffer, memory: Memory) -> Buffer:
    return buffer._replace(unwritten=memory.allocation.storage.shadow[memory.start :][: memory.size])


def _check_arguments(cl: Driver, kernel: Kernel, signature: Signature) -> None:
    gpu, status, parameters = cl.gpu, Status.OUT_OF_RESOURCES, signature.parameters
    for index, parameter in enumerate(parameters):
        if index not in kernel.arguments:
            words = "" if index in kernel.refused else f"`{parameter.name}` has not been set"
            raise Refused(Status.INVALID_KERNEL_ARGS, words, "bad_argument")
        given = kernel.arguments[index]
        if isinstance(given, Memory | SamplerObject) and not cl.is_alive(given):
            raise Refused(given.invalid, f"the {given.noun} of `{parameter.name}` has been released", "released_object")
        if isinstance(given, Memory) and parameter.space == CONSTANT:
            within_limit(given.size, gpu.max_constant_buffer, status, f"the size of the constant `{parameter.name}`")
    within_limit(local_bytes(kernel), gpu.local_memory, status, "the size of its local memory")
    within_limit(sum(each.size for each in parameters), gpu.max_parameters, status, "the size of its arguments")
    if len(parameters) > MAX_SAMPLERS:
        accesses = [each.access for each in parameters]
        within_limit(accesses.count("read_only"), MAX_READ_IMAGES, status, "the number of images to read")
        written = accesses.count("write_only") + accesses.count("read_write")
        within_limit(written, MAX_WRITTEN_IMAGES, status, "the number of images to write")
        samplers = sum(each.base_type == "sampler_t" for each in parameters)
        within_limit(samplers, MAX_SAMPLERS, status, "the number of samplers")


def _check_grid(cl: Driver, enqueued: Enqueued, signature: Signature, non_uniform: bool) -> None:
    size, local, invalid = enqueued.global_size, enqueued.local_size, Status.INVALID_WORK_GROUP_SIZE
    require(
        min(size) or cl.gpu.opencl >= (2, 1),
        Status.INVALID_GLOBAL_WORK_SIZE,
        "before OpenCL 2.1, no grid is empty",
        "bad_grid",
    )
    is_inside = all(first + count < 2**64 for first, count in zip(enqueued.offset, size, strict=False))
    require(is_inside, Status.INVALID_GLOBAL_OFFSET, "its offset and its size pass 2^64", "bad_grid")
    if not (local and min(size)):
        return
    require(min(local), invalid, "its local size is 0", "bad_grid")
    within_limit(math.prod(local), cl.gpu.max_group, invalid, "the size of its work-groups")
    required = signature.required_size
    require(
        required in ((), (*local, 1, 1)[:3]),
        invalid,
        f"the kernel requires a local size of {_spelt(required)}",
        "bad_grid",
    )
    if not non_uniform and any(extent % step for extent, step in zip(size, local, strict=True)):
        raise Refused(invalid, "its local size does not divide its global size", "bad_grid")


def _spelt(size: Sequence[int]) -> str:
    return " × ".join(map(str, size))
