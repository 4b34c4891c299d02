"""A launch's buffers in the arena. One that lies there already is used in place, and any other is copied."""

import itertools
import mmap
from collections.abc import Iterator, Sequence

import numpy as np

from pitchspec.device.causes import Cause
from pitchspec.device.launch import Buffer, SparseBuffer
from pitchspec.device.ranges import NOTHING, Footprint, Ranges
from pitchspec.reference.elements import Array

from . import abi
from .abi import Space
from .arena import Lease

HUGE_PAGE_BYTES = 2**21
_COARSEST_GRAIN = 16


def origin_of(cause: Cause, number: int) -> int:
    return cause << abi.SITE_BITS | number % (1 << abi.SITE_BITS)


def _inside(buffer: Buffer) -> Array:
    """Gives the bytes between the guard bands."""
    content, guard = buffer.data.reshape(-1).view(np.uint8), buffer.guard * buffer.data.itemsize
    return content[guard : len(content) - guard]


class Placed:
    """One buffer or image. `record` is the object as the runtime knows it."""

    def __init__(self, lease: Lease, content: Buffer | SparseBuffer, start: int | None, traced: bool) -> None:
        """It gets room of its own, unless it is to lie at `start`."""
        self._arena, self.content = lease.arena, content
        self._filled: Array | None = None
        self.stray: int | None = None
        self.record = np.zeros((), abi.OBJECT)
        self.record["space"] = Space.global_memory
        self.is_resident = False
        if isinstance(content, SparseBuffer):
            self._size = content.length * content.data.itemsize
            self._start = (room := lease.allocate(max(self._size, abi.PAGE_BYTES))).start
            self._bytes = self._arena.data[self._start :][: self._size]
            self._fill_sparse(content, room)
        else:
            inside = _inside(content)
            self._size, self._start = len(inside), inside.ctypes.data - abi.ARENA
            self.is_resident = 0 <= self._start < abi.ARENA_BYTES
            if not self.is_resident:
                self._start = _room(lease, self._size) if start is None else start
                self._fill(content, inside)
            self._bytes = self._arena.data[self._start :][: self._size]
            self._describe(content)
        self.record["data"], self.record["size"] = abi.ARENA + self._start, self._size
        self._trace = np.zeros(self._size, np.uint8) if traced else None
        if self._trace is not None:
            self.record["trace"] = self._trace.ctypes.data

    def _describe(self, content: Buffer) -> None:
        self.record["read_only"], self.record["write_only"] = content.read_only, content.write_only
        if image := content.image:
            names = ["space", "width", "height", "depth", "row_pitch", "slice_pitch", "axes", "order", "format"]
            shape = *image.extents, *image.pitches[1:], image.type.axes
            self.record[names] = Space.image_memory, *shape, image.order, image.channel_type

    def _fill(self, content: Buffer, inside: Array) -> None:
        own = slice(self._start, self._start + self._size)
        self._arena.data[own], self._arena.shadow[own] = inside, 0 if content.unwritten is None else content.unwritten
        if content.unwritten is not None and content.part_of:
            self._arena.origins[own.start // 4 : -(-own.stop // 4)] = origin_of(Cause.unwritten, content.part_of[0])

    def _fill_sparse(self, content: SparseBuffer, room: slice) -> None:
        for advice in (mmap.MADV_NOHUGEPAGE, mmap.MADV_DONTNEED):  # They read as defined zeros afterwards.
            self._arena.advise(room, advice)
        self._filled = np.zeros(-(-self._size // abi.PAGE_BYTES), np.uint8)
        self.record["filled"], self.record["fill"] = self._filled.ctypes.data, content.fill
        self._filled[content.places.astype(np.int64) * content.data.itemsize // abi.PAGE_BYTES] = 1
        for start, stop in self._extents(0, self._size):
            self._bytes[start:stop] = content.fill
        self._bytes.view(content.data.dtype)[content.places] = content.data

    def _extents(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Says where each part that holds anything starts and stops. Of a dense buffer, only this range counts."""
        if self._filled is None:
            yield start, end
            return
        edges = np.flatnonzero(np.diff(self._filled, prepend=0, append=0)) * abi.PAGE_BYTES
        yield from zip(edges[::2].tolist(), np.minimum(edges[1::2], self._size).tolist(), strict=True)

    def stored_undefined(self, records: Array) -> tuple[Array, Array]:
        """Gives the offsets of the undefined bytes that the calls stored, and their origins. Each call has a record."""
        shadow, used = self._arena.shadow[self._start :], records[records["written_to"] > 0]
        extents = self._extents(used["written_from"].min(), used["written_to"].max()) if len(used) else ()
        found = [int(start) + np.flatnonzero(shadow[start:stop]) for start, stop in extents]
        offsets = np.concatenate([np.zeros(0, np.int64), *found])
        origins = self._arena.origins[(self._start + offsets) // 4]
        is_stored = origins >> (abi.SITE_BITS + abi.CAUSE_BITS) > 0
        return offsets[is_stored], origins[is_stored]

    def footprint(self, record: Array) -> Footprint:
        first, last, start, end = record[["read_from", "read_to", "written_from", "written_to"]].item()
        if self._trace is None:
            return Footprint(
                Ranges.between(0, self._size) if record["was_read"] else NOTHING, Ranges.between(start, end)
            )
        read, written = self._trace[first:last] & abi.TRACE_READ, self._trace[start:end] & abi.TRACE_WRITTEN
        return Footprint(Ranges.of_mask(read > 0, first), Ranges.of_mask(written > 0, start))

    def unwritten(self) -> Array:
        """Gives the shadow, without what is undefined for any other cause."""
        shadow = self._arena.shadow[self._start :][: self._size].copy()
        offsets = np.flatnonzero(shadow)
        causes = self._arena.origins[(self._start + offsets) // 4] >> abi.SITE_BITS & 2**abi.CAUSE_BITS - 1
        shadow[offsets[causes != Cause.unwritten]] = 0
        return shadow

    def spoil(self, offsets: Array) -> None:
        """Sets undefined results to all ones, a NaN in every float type, so that none can pass for a right one."""
        self._bytes[offsets] = 0xFF

    def read(self) -> Array | None:
        """Gives the content now, or None if it is unchanged. A sparse buffer can be read only once."""
        content = self.content
        if isinstance(content, Buffer):
            if np.array_equal(self._bytes, _inside(content)):
                return None
            _inside(after := content._replace(data=content.data.copy()))[:] = self._bytes
            return after.data
        values = self._bytes.view(content.data.dtype)[content.places]
        self._bytes.reshape(content.length, -1)[content.places] = content.fill
        changes = (a + np.flatnonzero(self._bytes[a:b] != content.fill) for a, b in self._extents(0, self._size))
        self.stray = next((int(found[0]) // content.data.itemsize for found in changes if len(found)), None)
        return None if values.tobytes() == content.data.tobytes() else values


def _room(lease: Lease, size: int) -> int:
    room = lease.allocate(size)
    if size > HUGE_PAGE_BYTES:  # Page faults would take longer than the kernel.
        lease.arena.advise(room, mmap.MADV_HUGEPAGE)
    return int(room.start)


def overlapping(buffers: Sequence[Buffer | SparseBuffer]) -> Iterator[tuple[range, dict[int, int]]]:
    """Gives each stretch of an allocation that several buffers share, and their offsets in it, by their numbers."""
    parts = sorted(
        (*buffer.part_of, len(_inside(buffer)), number)
        for number, buffer in enumerate(buffers)
        if isinstance(buffer, Buffer) and buffer.part_of
    )
    for _, own in itertools.groupby(parts, lambda part: part[0]):
        groups: list[tuple[range, dict[int, int]]] = []
        for _, offset, size, number in own:
            span, members = groups.pop() if groups and offset < groups[-1][0].stop else (range(offset, offset), {})
            groups.append((range(span.start, max(span.stop, offset + size)), members | {number: offset - span.start}))
        yield from (group for group in groups if len(group[1]) > 1)


def placed(lease: Lease, buffers: Sequence[Buffer | SparseBuffer], traced: bool) -> list[Placed]:
    """Buffers that overlap in their allocation do so here too, and are watched for races from the start."""
    made: dict[int, Placed] = {}
    for span, members in overlapping(buffers):
        start = _room(lease, len(span))
        for number, lead in members.items():
            made[number] = Placed(lease, buffers[number], start + lead, traced)
            made[number].record[["lead", "grain"]] = lead, _COARSEST_GRAIN
            made[number].record[["watched", "has_readers", "has_rare_cells"]] = True
    return [made.get(number) or Placed(lease, buffer, None, traced) for number, buffer in enumerate(buffers)]
