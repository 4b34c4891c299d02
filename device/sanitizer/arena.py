"""The memory that kernels can reach, and the launch's buffers in it."""

import ctypes
import mmap
from collections.abc import Iterator

import numpy as np

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import IMAGE_TYPES, Buffer, SparseBuffer
from pitchspec.reference.elements import Array

from . import abi
from .abi import Space

_HUGE_PAGE_BYTES = 2**21
_KEPT_BYTES = 2**23
"""The memory that is kept after a launch. Any more pages go back to the system."""


def bytes_at(address: int, size: int = abi.ARENA_BYTES) -> Array:
    """This process's own memory, with no copy."""
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


class Arena:
    """Places in it are offsets from its start."""

    def __init__(self, runtime: ctypes.CDLL) -> None:
        runtime.pitchspec_open.restype = ctypes.c_bool
        if not runtime.pitchspec_open():
            raise CannotCheck("the sanitizer could not reserve its address space; is virtual memory limited?")
        self._advise = runtime.pitchspec_advise
        self._advise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
        self.data, self.shadow = bytes_at(abi.ARENA), bytes_at(abi.ARENA ^ abi.SHADOW_MASK)
        self.origins = bytes_at((abi.ARENA ^ abi.SHADOW_MASK) + abi.ORIGIN_OFFSET).view(np.uint32)
        self.used = abi.HEAP - abi.ARENA
        self._sites = 0

    def provide_sites(self, count: int) -> None:
        """Makes an undefined value for each."""
        if count > self._sites:
            start, self._sites = abi.UNDEFINED - abi.ARENA, count
            self.shadow[start : start + 8 * count] = 0xFF
            self.origins[start // 4 :][: 2 * count] = np.arange(2 * count) // 2

    def allocate(self, size: int, alignment: int = abi.VALUE_BYTES) -> int:
        start = self.used + -self.used % alignment
        if start + size > abi.ARENA_BYTES - abi.PAGE_BYTES:
            raise Unfit("its buffers are larger than the sanitizer's memory")
        self.used = start + size
        return start

    def holding(self, content: Array) -> int:
        """The place of a new copy of these bytes."""
        start = self.allocate(len(content))
        self.data[start : self.used], self.shadow[start : self.used] = content, 0
        return start

    def advise(self, start: int, end: int, advice: int) -> None:
        """About the pages that begin in this range."""
        start += -start % abi.PAGE_BYTES
        self._advise(abi.ARENA + start, max(0, end - start), advice)

    def release(self, start: int) -> None:
        """Frees all that was allocated from here on."""
        if self.used - start > _KEPT_BYTES:
            self.advise(start, self.used, mmap.MADV_DONTNEED)
        self.used = start


class Allocation:
    """One buffer or image of a launch."""

    def __init__(self, arena: Arena, content: Buffer | SparseBuffer) -> None:
        self._arena, self._content = arena, content
        self._filled: Array | None = None
        self.stray: int | None = None
        self.record = np.zeros((), abi.OBJECT)
        """The object as the runtime knows it."""
        self.record["space"] = Space.global_memory
        if isinstance(content, SparseBuffer):
            self._size = content.length * content.data.itemsize
            pages = -(-self._size // abi.PAGE_BYTES)
            self._start, self._filled = (
                arena.allocate(pages * abi.PAGE_BYTES, abi.PAGE_BYTES),
                np.zeros(pages, np.uint8),
            )
            self.record["filled"], self.record["fill"] = self._filled.ctypes.data, content.fill
        else:
            self._guard = content.guard * content.data.itemsize
            self._size = content.data.nbytes - 2 * self._guard
            self._start, self._before = arena.allocate(self._size), content.data.reshape(-1).view(np.uint8)
            self.record["read_only"] = content.read_only
            if content.image:
                width, height, channels = content.image
                form = IMAGE_TYPES[f"{content.data.dtype.kind}{8 * content.data.itemsize}"]
                self.record[["space", "width", "height", "channels", "format"]] = (
                    Space.image_memory,
                    width,
                    height or 1,
                    channels,
                    form,
                )
        self.record["data"], self.record["size"] = abi.ARENA + self._start, self._size
        self._bytes = arena.data[self._start : self._start + self._size]

    def fill(self) -> None:
        content, end = self._content, self._start + self._size
        if isinstance(content, Buffer):
            if self._size > _HUGE_PAGE_BYTES:  # Page faults would take longer than the kernel.
                self._arena.advise(self._start, end, mmap.MADV_HUGEPAGE)
            self._bytes[:] = self._before[self._guard : self._guard + self._size]
            self._arena.shadow[self._start : end] = 0
            return
        assert self._filled is not None
        for advice in (mmap.MADV_NOHUGEPAGE, mmap.MADV_DONTNEED):  # They read as defined zeros afterwards.
            self._arena.advise(self._start, end, advice)
        self._filled[:] = 0
        self._filled[content.places.astype(np.int64) * content.data.itemsize // abi.PAGE_BYTES] = 1
        for start, stop in self._extents():
            self._bytes[start:stop] = content.fill
        self._bytes.view(content.data.dtype)[content.places] = content.data

    def _extents(self) -> Iterator[tuple[int, int]]:
        """Says where each part that holds anything starts and stops."""
        if self._filled is None:
            yield 0, self._size
            return
        edges = np.flatnonzero(np.diff(self._filled, prepend=0, append=0)) * abi.PAGE_BYTES
        yield from zip(edges[::2].tolist(), np.minimum(edges[1::2], self._size).tolist(), strict=True)

    def undefined(self) -> tuple[Array, Array]:
        """The offsets of the bytes that are undefined, and their origins."""
        shadow = self._arena.shadow[self._start :]
        found = [start + np.flatnonzero(shadow[start:stop]) for start, stop in self._extents()]
        offsets = np.concatenate([np.zeros(0, np.int64), *found])
        return offsets, self._arena.origins[(self._start + offsets) // 4]

    def spoil(self, offsets: Array) -> None:
        """Sets undefined results to all ones, a NaN in every float type, so that none can pass for a right one."""
        self._bytes[offsets] = 0xFF

    def read(self) -> Array | None:
        """The content now, or None if it is unchanged. A sparse buffer can be read only once."""
        content = self._content
        if isinstance(content, Buffer):
            inner = slice(self._guard, self._guard + self._size)
            if np.array_equal(self._bytes, self._before[inner]):
                return None
            after = self._before.copy()
            after[inner] = self._bytes
            return after.view(content.data.dtype).reshape(content.data.shape)
        after = self._bytes.view(content.data.dtype)[content.places]
        self._bytes.reshape(content.length, -1)[content.places] = content.fill
        changes = (start + np.flatnonzero(self._bytes[start:stop] != content.fill) for start, stop in self._extents())
        self.stray = next((int(found[0]) // content.data.itemsize for found in changes if len(found)), None)
        return None if after.tobytes() == content.data.tobytes() else after
