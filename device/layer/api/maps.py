"""Mapped memory. As on a GPU with memory of its own, the host gets a copy, which goes back when it is unmapped."""

from ..allocation import Box
from ..driver import Driver
from ..loans import checksum
from ..mistakes import Mistake, Status, require
from ..objects import Mapped, Memory, Queue
from ..ordering import Running
from .buffers import require_host_access
from .calls import Uint, Waits, entry
from .events import Command, enqueue
from .images import api_pitches, image_of, pixels_of
from .transfers import inside

_READ, _WRITE, _INVALIDATE = 1, 2, 4


def _map(
    cl: Driver, queue: Queue, command: Command, memory: Memory, box: Box, flags: int, blocks: int, waits: Waits
) -> int:
    require(flags <= _INVALIDATE and box.extents[0], Status.INVALID_VALUE, "its flags are unknown, or its size is 0")
    root, writes = memory.root, flags != _READ
    require_host_access(memory, flags & _READ, writes)
    others = (each for each in root.all_maps if each.writes and not each.is_ending)
    overlaps = writes and any(each.box.ranges.first_in(box.ranges) is not None for each in others)
    require(not overlaps, Status.INVALID_OPERATION, "its region is mapped for writing already")
    if not root.mirror:
        root.mirror, root.owns_mirror = cl.client.allocate(root.allocation.size), True
    mapped = Mapped(root.mirror + box.start, box, writes)

    def run(running: Running) -> None:
        cl.touch(running, memory, mapped.footprint)
        mapped.command = running
        if flags != _INVALIDATE:
            content = memory.allocation.to_read(box, by_host=flags != _WRITE)
            cl.loans.write(running, box.moved(root.mirror), content, bool(blocks))
            mapped.checksum = None if writes else checksum(content)
        if writes or any(each.writes for each in root.all_maps):
            for each in (mapped, *root.all_maps):
                each.checksum = None

    enqueue(cl, queue, command, waits, [memory], run, blocks)
    memory.maps.append(mapped)
    root.all_maps.append(mapped)
    return mapped.address


@entry(creates=True)
def enqueue_map_buffer(
    cl: Driver, queue: Queue, buffer: Memory, blocks: Uint, flags: int, start: int, size: int, waits: Waits
) -> int:
    return _map(cl, queue, Command.map_buffer, buffer, inside(buffer, Box.row(start, size)), flags, blocks, waits)


@entry(creates=True)
def enqueue_map_image(
    cl: Driver,
    queue: Queue,
    image: Memory,
    blocks: Uint,
    flags: int,
    origin: int,
    region: int,
    row_out: int,
    layer_out: int,
    waits: Waits,
) -> int:
    box, (row, layer) = pixels_of(cl, image, origin, region), api_pitches(image_of(image))
    require(row_out and (layer_out or not layer), Status.INVALID_VALUE, "it is given no room for a pitch")
    cl.client.store(row_out, "Q", row)
    cl.client.store(layer_out, "Q", layer)
    return _map(cl, queue, Command.map_image, image, box, flags, blocks, waits)


@entry()
def enqueue_unmap_mem_object(cl: Driver, queue: Queue, memory: Memory, address: int, waits: Waits) -> None:
    mapped = next((each for each in memory.maps if each.address == address), None)
    require(mapped, Status.INVALID_VALUE, "its pointer is none that a map of this object has given")
    assert mapped

    def run(running: Running) -> None:
        memory.root.all_maps.remove(mapped)
        cl.touch(running, memory, mapped.footprint)
        host = mapped.box.moved(memory.root.mirror)
        if mapped.writes:
            cl.loans.read(running, host, memory.allocation.to_write(mapped.box), watched=False)
        else:
            cl.loans.recall(running, host)
        if mapped.checksum is not None and cl.loans.checksum_at(host) not in (None, mapped.checksum):
            cl.executor.found(
                Mistake("invalid_write", "the host writes to a region that it has mapped only for reading")
            )

    enqueue(cl, queue, Command.unmap_mem_object, waits, [memory], run)
    memory.maps.remove(mapped)
    mapped.is_ending = True
