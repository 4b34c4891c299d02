"""The memory that kernels can reach."""

import bisect
import ctypes
import mmap

import numpy as np

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.reference.elements import Array

from . import abi

_KEPT_BYTES = 2**22
"""The pages of a larger allocation go back to the system when it is freed."""


def bytes_at(address: int, size: int = abi.ARENA_BYTES) -> Array:
    """This process's own memory, with no copy."""
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


class Arena:
    """Places in it are offsets from its start."""

    def __init__(self, runtime: ctypes.CDLL) -> None:
        runtime.pitchspec_open.restype = ctypes.c_bool
        if not runtime.pitchspec_open():
            raise CannotCheck("the sanitizer could not reserve its address space; is virtual memory limited?")
        self._madvise = ctypes.CDLL(None).madvise
        self._advise = runtime.pitchspec_advise
        self._advise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
        self.data, self.shadow = bytes_at(abi.ARENA), bytes_at(abi.ARENA ^ abi.SHADOW_MASK)
        self.origins = bytes_at((abi.ARENA ^ abi.SHADOW_MASK) + abi.ORIGIN_OFFSET).view(np.uint32)
        self._gaps = [(abi.HEAP - abi.ARENA, abi.ARENA_BYTES - abi.PAGE_BYTES)]
        """The start and the end of each free stretch, in order."""
        self._sites = 0

    def provide_sites(self, count: int) -> None:
        """Makes an undefined value for each."""
        if count > self._sites:
            start, self._sites = abi.UNDEFINED - abi.ARENA, count
            self.shadow[start : start + 8 * count] = 0xFF
            self.origins[start // 4 :][: 2 * count] = np.arange(2 * count) // 2

    def allocate(self, size: int) -> slice:
        """What fills a page or more has its pages to itself."""
        unit = abi.PAGE_BYTES if size >= abi.PAGE_BYTES else abi.VALUE_BYTES
        room = max(unit, size + -size % unit)
        for index, (first, end) in enumerate(self._gaps):
            if (start := first + -first % unit) + room <= end:
                self._gaps[index : index + 1] = [(a, b) for a, b in ((first, start), (start + room, end)) if a < b]
                return slice(start, start + room)
        raise Unfit("its buffers are larger than the sanitizer's memory")

    def free(self, room: slice) -> None:
        start, end = room.start, room.stop
        if end - start > _KEPT_BYTES:
            self.advise(room, mmap.MADV_DONTNEED)
        first = last = bisect.bisect(self._gaps, (start, end))
        if first and self._gaps[first - 1][1] == start:
            first, start = first - 1, self._gaps[first - 1][0]
        if last < len(self._gaps) and self._gaps[last][0] == end:
            last, end = last + 1, self._gaps[last][1]
        self._gaps[first:last] = [(start, end)]

    def drop_defined_shadow(self, start: int, end: int) -> None:
        """Gives back the pages that only say that a long stretch is defined, as they do when they are gone."""
        for first in range(start + -start % _KEPT_BYTES, end - _KEPT_BYTES + 1, _KEPT_BYTES):
            if not (shadow := self.shadow[first : first + _KEPT_BYTES]).view(np.uint64).any():
                for address in (shadow.ctypes.data, shadow.ctypes.data + abi.ORIGIN_OFFSET):
                    self._madvise(ctypes.c_void_p(address), _KEPT_BYTES, mmap.MADV_DONTNEED)

    def advise(self, room: slice, advice: int) -> None:
        """Advises the system on whole pages, and on all that is kept about them."""
        self._advise(abi.ARENA + room.start, room.stop - room.start, advice)


class Lease:
    """Allocations that are freed together."""

    def __init__(self, arena: Arena) -> None:
        self.arena, self._rooms = arena, list[slice]()

    def allocate(self, size: int) -> slice:
        self._rooms.append(room := self.arena.allocate(size))
        return room

    def holding(self, content: Array) -> int:
        """Gives the address of a new copy of these bytes."""
        start: int = self.allocate(len(content)).start
        self.arena.data[start : start + len(content)], self.arena.shadow[start : start + len(content)] = content, 0
        return abi.ARENA + start

    def close(self) -> None:
        while self._rooms:
            self.arena.free(self._rooms.pop())
