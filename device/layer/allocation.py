"""The memory behind a buffer or an image, and which of its bytes are defined."""

from typing import NamedTuple

import numpy as np

from pitchspec.device.causes import Cause
from pitchspec.device.ranges import Ranges
from pitchspec.device.sanitizer.buffers import origin_of
from pitchspec.reference.elements import Array

from .executor import Executor
from .ordering import History

_CHUNK_BYTES = 2**18


class Box(NamedTuple):
    """Rows of bytes, in slices."""

    start: int
    extents: tuple[int, ...]
    """The bytes of a row, the rows of a slice, and the slices."""
    pitches: tuple[int, ...] = (0, 0)

    @classmethod
    def row(cls, start: int, size: int) -> "Box":
        return cls(start, (size, 1, 1))

    @property
    def end(self) -> int:
        (size, rows, slices), (row_pitch, slice_pitch) = self.extents, self.pitches
        return self.start + (slices - 1) * slice_pitch + (rows - 1) * row_pitch + size

    @property
    def is_dense(self) -> bool:
        size, rows, slices = self.extents
        return self.end - self.start == size * rows * slices

    def moved(self, offset: int) -> "Box":
        return self._replace(start=self.start + offset)

    @property
    def ranges(self) -> Ranges:
        if self.is_dense:
            return Ranges.between(self.start, self.end)
        (size, rows, slices), (row_pitch, slice_pitch) = self.extents, self.pitches
        starts = (self.start + slice_pitch * np.arange(slices)[:, None] + row_pitch * np.arange(rows)).ravel()
        return Ranges(starts, starts + size)

    def of(self, memory: Array) -> Array:
        """Gives a view of its bytes in an array."""
        return np.ndarray(self.extents[::-1], np.uint8, memory.data, self.start, (*self.pitches[::-1], 1))

    def offsets(self, places: tuple[Array, ...]) -> Array:
        """Gives the offsets of bytes that have these places in its view."""
        offsets: Array = self.start + places[0] * self.pitches[1] + places[1] * self.pitches[0] + places[2]
        return offsets


class Allocation:
    """New memory is marked as unwritten only when it is used, so that a buffer costs no more than is used of it."""

    def __init__(self, executor: Executor, number: int, size: int) -> None:
        self._executor, self.number, self.size = executor, number, size
        self.storage, self.history = executor.allocate(size), History()
        self._untouched = set(range(-(-size // _CHUNK_BYTES)))
        self.is_defined = False
        """True only if every byte is."""

    def settle(self, start: int, end: int, overwritten: bool = False) -> None:
        """Makes the shadow of a range true. If it is about to be `overwritten`, makes it defined."""
        if not self._executor.moves_data:
            return
        shadow = self.storage.shadow
        if self._untouched or (overwritten and not self.is_defined):
            for chunk in range(start // _CHUNK_BYTES, -(-end // _CHUNK_BYTES)):
                part = slice(chunk * _CHUNK_BYTES, min(self.size, (chunk + 1) * _CHUNK_BYTES))
                if chunk in self._untouched:
                    self._untouched.remove(chunk)
                    if overwritten and start <= part.start and part.stop <= end:
                        continue
                    self.forget(part)
                if overwritten and (own := shadow[max(start, part.start) : min(end, part.stop)]).any():
                    own[:] = 0
        self.is_defined |= overwritten and end - start == self.size

    def forget(self, part: slice) -> None:
        """Makes bytes count as unwritten."""
        self._executor.unwritten(self.storage, part)
        self.is_defined, self.storage.shadow[part] = False, 0xFF
        if self.storage.origins is not None:
            self.storage.origins[part.start // 4 : -(-part.stop // 4)] = origin_of(Cause.unwritten, self.number)

    def to_write(self, box: Box) -> Array:
        """Gives a view of bytes that count as defined from now on."""
        self.settle(box.start, box.end, box.is_dense)
        if not (box.is_dense or self.is_defined):
            box.of(self.storage.shadow)[...] = 0
        return box.of(self.storage.data)

    def to_read(self, box: Box, by_host: bool) -> Array:
        self.settle(box.start, box.end)
        if not self.is_defined:
            self._executor.used(self.storage, box.ranges, by_host)
        return box.of(self.storage.data)

    def copy_from(self, source: "Allocation", there: Box, here: Box) -> None:
        content = source.to_read(there, by_host=False)
        shadow = None if source.is_defined else there.of(source.storage.shadow)
        self.to_write(here)[...] = content
        if shadow is not None and shadow.any():
            self.is_defined, here.of(self.storage.shadow)[...] = False, shadow
            self._copy_origins(source, there, here)

    def _copy_origins(self, source: "Allocation", there: Box, here: Box) -> None:
        ours, theirs = self.storage.origins, source.storage.origins
        if ours is None or theirs is None:
            return
        shadow = there.of(source.storage.shadow)
        for first in range(0, shadow.shape[2], _CHUNK_BYTES):  # The places take 24 bytes each.
            places = np.nonzero(shadow[..., first : first + _CHUNK_BYTES])
            ours[(first + here.offsets(places)) // 4] = theirs[(first + there.offsets(places)) // 4]
