"""The commands that read, write, copy and fill buffers and images."""

import math

import numpy as np

from pitchspec.device.images import CHANNEL_TYPES, NORMALIZED_TYPES, Image
from pitchspec.device.ranges import Footprint
from pitchspec.reference.elements import Array

from ..allocation import Box
from ..driver import Driver
from ..mistakes import Status, require
from ..objects import Memory, Queue
from ..ordering import Running
from .buffers import require_host_access
from .calls import Uint, Waits, entry
from .events import Command, enqueue
from .images import given_pitches, image_of, pixels_of

_CONTENT_UNDEFINED = 2


def inside(buffer: Memory, box: Box) -> Box:
    """Gives the place in its allocation of a part of a buffer."""
    require(not buffer.image, Status.INVALID_MEM_OBJECT, "it is given an image, where it takes a buffer")
    require(box.end <= buffer.size, Status.INVALID_VALUE, f"it ends at byte {box.end} of a buffer of {buffer.size}")
    return box.moved(buffer.start)


def _rectangle(cl: Driver, origin: int, region: int, row: int, layer: int) -> Box:
    require(origin and region, Status.INVALID_VALUE, "it is given no origin or no region")
    (x, y, z), extents = cl.client.words(origin, 3), cl.client.words(region, 3)
    row = row or extents[0]
    layer = layer or extents[1] * row
    is_whole = all(extents) and row >= extents[0] and layer >= extents[1] * row and not layer % row
    require(is_whole, Status.INVALID_VALUE, f"its region {[*extents]} is empty, or does not suit its pitches")
    return Box(x + y * row + z * layer, extents, (row, layer))


def _read(
    cl: Driver, queue: Queue, command: Command, memory: Memory, here: Box, host: Box, blocks: int, waits: Waits
) -> None:
    require_host_access(memory, True, False)

    def run(running: Running) -> None:
        cl.touch(running, memory, Footprint(read=here.ranges))
        cl.loans.write(running, host, memory.allocation.to_read(here, by_host=True), bool(blocks))

    enqueue(cl, queue, command, waits, [memory], run if here.extents[0] else lambda _: None, blocks)


def _write(
    cl: Driver, queue: Queue, command: Command, memory: Memory, here: Box, host: Box, blocks: int, waits: Waits
) -> None:
    require_host_access(memory, False, True)

    def run(running: Running) -> None:
        cl.touch(running, memory, Footprint(written=here.ranges))
        cl.loans.read(running, host, memory.allocation.to_write(here), watched=not blocks)

    enqueue(cl, queue, command, waits, [memory], run if here.extents[0] else lambda _: None, blocks)


def _at(host: int, box: Box) -> Box:
    require(host or not box.extents[0], Status.INVALID_VALUE, "its host pointer is NULL")
    return box.moved(host)


def _transfers(reads: bool) -> None:
    name, move = ("Read", _read) if reads else ("Write", _write)

    @entry(f"Enqueue{name}Buffer")
    def part(
        cl: Driver, queue: Queue, buffer: Memory, blocks: Uint, start: int, size: int, host: int, waits: Waits
    ) -> None:
        boxes = inside(buffer, Box.row(start, size)), _at(host, Box.row(0, size))
        move(cl, queue, Command[f"{name.lower()}_buffer"], buffer, *boxes, blocks, waits)

    @entry(f"Enqueue{name}BufferRect")
    def rectangle(
        cl: Driver,
        queue: Queue,
        buffer: Memory,
        blocks: Uint,
        origin: int,
        host_origin: int,
        region: int,
        row: int,
        layer: int,
        host_row: int,
        host_layer: int,
        host: int,
        waits: Waits,
    ) -> None:
        here = inside(buffer, _rectangle(cl, origin, region, row, layer))
        there = _at(host, _rectangle(cl, host_origin, region, host_row, host_layer))
        move(cl, queue, Command[f"{name.lower()}_buffer_rect"], buffer, here, there, blocks, waits)

    @entry(f"Enqueue{name}Image")
    def pixels(
        cl: Driver,
        queue: Queue,
        image: Memory,
        blocks: Uint,
        origin: int,
        region: int,
        row: int,
        layer: int,
        host: int,
        waits: Waits,
    ) -> None:
        here = pixels_of(cl, image, origin, region)
        pitches = given_pitches(image_of(image).type, here.extents, row, layer, Status.INVALID_VALUE)
        there = _at(host, Box(0, here.extents, pitches))
        move(cl, queue, Command[f"{name.lower()}_image"], image, here, there, blocks, waits)


_transfers(reads=True)
_transfers(reads=False)


def _copy(
    cl: Driver, queue: Queue, command: Command, source: Memory, there: Box, target: Memory, here: Box, waits: Waits
) -> None:
    overlaps = source.allocation is target.allocation and there.ranges.first_in(here.ranges) is not None
    require(not overlaps, Status.MEM_COPY_OVERLAP, "its source and its target overlap")

    def run(running: Running) -> None:
        cl.touch(running, source, Footprint(read=there.ranges))
        cl.touch(running, target, Footprint(written=here.ranges))
        target.allocation.copy_from(source.allocation, there, here)

    enqueue(cl, queue, command, waits, [source, target], run if here.extents[0] else lambda _: None)


@entry()
def enqueue_copy_buffer(
    cl: Driver, queue: Queue, source: Memory, target: Memory, start: int, target_start: int, size: int, waits: Waits
) -> None:
    there, here = inside(source, Box.row(start, size)), inside(target, Box.row(target_start, size))
    _copy(cl, queue, Command.copy_buffer, source, there, target, here, waits)


@entry()
def enqueue_copy_buffer_rect(
    cl: Driver,
    queue: Queue,
    source: Memory,
    target: Memory,
    origin: int,
    target_origin: int,
    region: int,
    row: int,
    layer: int,
    target_row: int,
    target_layer: int,
    waits: Waits,
) -> None:
    there = inside(source, _rectangle(cl, origin, region, row, layer))
    here = inside(target, _rectangle(cl, target_origin, region, target_row, target_layer))
    _copy(cl, queue, Command.copy_buffer_rect, source, there, target, here, waits)


@entry()
def enqueue_copy_image(
    cl: Driver, queue: Queue, source: Memory, target: Memory, origin: int, target_origin: int, region: int, waits: Waits
) -> None:
    require(image_of(source)[1:3] == image_of(target)[1:3], Status.IMAGE_FORMAT_MISMATCH, "its images differ in format")
    there, here = pixels_of(cl, source, origin, region), pixels_of(cl, target, target_origin, region)
    _copy(cl, queue, Command.copy_image, source, there, target, here, waits)


def _packed(buffer: Memory, start: int, pixels: Box) -> Box:
    return inside(buffer, Box(start, pixels.extents, (pixels.extents[0], math.prod(pixels.extents[:2]))))


@entry()
def enqueue_copy_image_to_buffer(
    cl: Driver, queue: Queue, image: Memory, buffer: Memory, origin: int, region: int, start: int, waits: Waits
) -> None:
    there = pixels_of(cl, image, origin, region)
    _copy(cl, queue, Command.copy_image_to_buffer, image, there, buffer, _packed(buffer, start, there), waits)


@entry()
def enqueue_copy_buffer_to_image(
    cl: Driver, queue: Queue, buffer: Memory, image: Memory, start: int, origin: int, region: int, waits: Waits
) -> None:
    here = pixels_of(cl, image, origin, region)
    _copy(cl, queue, Command.copy_buffer_to_image, buffer, _packed(buffer, start, here), image, here, waits)


def _fill(cl: Driver, queue: Queue, command: Command, memory: Memory, box: Box, pattern: Array, waits: Waits) -> None:
    def run(running: Running) -> None:
        cl.touch(running, memory, Footprint(written=box.ranges))
        memory.allocation.to_write(box).view(f"V{pattern.nbytes}")[...] = np.void(pattern.tobytes())

    enqueue(cl, queue, command, waits, [memory], run if box.extents[0] else lambda _: None)


@entry()
def enqueue_fill_buffer(
    cl: Driver, queue: Queue, buffer: Memory, pattern: int, step: int, start: int, size: int, waits: Waits
) -> None:
    is_whole = pattern and step.bit_count() == 1 and step <= 128 and not (start | size) % step
    require(is_whole, Status.INVALID_VALUE, f"a pattern of {step} bytes cannot fill {size} from byte {start} on")
    content = np.frombuffer(cl.client.read(pattern, step), np.uint8)
    _fill(cl, queue, Command.fill_buffer, buffer, inside(buffer, Box.row(start, size)), content, waits)


def _pixel(image: Image, colour: bytes) -> Array:
    stored, is_normalized = CHANNEL_TYPES[image.channel_type], image.channel_type in NORMALIZED_TYPES
    channels = np.frombuffer(colour, "f4" if is_normalized else f"{stored.kind}4")[
        [*map("rgba".index, image.order.name)]
    ]
    with np.errstate(all="ignore"):
        if stored.kind != "f":
            limits = np.iinfo(stored)
            whole = np.rint(np.nan_to_num(channels) * np.float32(limits.max)) if is_normalized else channels
            channels = np.clip(whole, limits.min, limits.max)
        return channels.astype(stored)


@entry()
def enqueue_fill_image(
    cl: Driver, queue: Queue, image: Memory, colour: int, origin: int, region: int, waits: Waits
) -> None:
    box = pixels_of(cl, image, origin, region)
    require(colour, Status.INVALID_VALUE, "it is given no colour")
    _fill(cl, queue, Command.fill_image, image, box, _pixel(image_of(image), cl.client.read(colour, 16)), waits)


@entry()
def enqueue_migrate_mem_objects(cl: Driver, queue: Queue, count: Uint, address: int, flags: int, waits: Waits) -> None:
    require(count and address and flags < 4, Status.INVALID_VALUE, "it is given no object, or unknown flags")
    memories = [cl.find(each, Memory) for each in cl.client.words(address, count)]

    def run(running: Running) -> None:
        for memory in memories if flags & _CONTENT_UNDEFINED else ():
            memory.allocation.forget(slice(memory.start, memory.start + memory.size))

    enqueue(cl, queue, Command.migrate_mem_objects, waits, memories, run)
