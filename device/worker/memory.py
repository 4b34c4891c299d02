"""Buffers on the device. On a CPU they lie between protected pages, so a stray access crashes and spoils nothing."""

import ctypes
import mmap
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from pitchspec.device.errors import Unfit
from pitchspec.device.images import Image, ImageType
from pitchspec.device.launch import Buffer, Placement, SparseBuffer, same_bits
from pitchspec.reference.elements import Array

_PROTECTED_BYTES = 2**26
_SCAN_BYTES = 2**26
_KEPT_BYTES = 2**16
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _mapped(size: int) -> Array:
    """Whole pages of fresh memory, with protected pages before and after."""
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * _PROTECTED_BYTES, mmap.MAP_PRIVATE), np.uint8)
    for start in (0, _PROTECTED_BYTES + size):
        if _libc.mprotect(whole.ctypes.data + start, _PROTECTED_BYTES, 0):
            raise OSError(ctypes.get_errno(), "cannot protect the pages around a buffer")
    return whole[_PROTECTED_BYTES:-_PROTECTED_BYTES]


@lru_cache(64)
def _kept(size: int, _number: int) -> Array:
    return _mapped(size)


def _between_pages(size: int, number: int, placement: Placement, alignment: int) -> Array:
    """Room for the launch's buffer of this number, among zeros. Mapping a small one costs more than its kernel."""
    inner = size + -size % mmap.PAGESIZE
    whole = inner + (mmap.PAGESIZE if placement == "open_after" else 0)
    if whole > _KEPT_BYTES:
        room = _mapped(whole)
    else:
        (room := _kept(whole, number)).fill(0)
    start = 0 if placement in ("aligned", "page_before") else inner - size
    if placement == "page_after_aligned":
        start -= start % alignment
    return room[start : start + size]


class Memory(NamedTuple):
    """What the buffers of one device have in common."""

    context: Any
    queue: Any
    alignment: int
    is_cpu: bool
    is_shared: bool
    """Whether a kernel is known to work on the host's own bytes, so that no command need read them back."""


class Allocation:
    """One buffer or image, filled. `argument` is what the kernel is given."""

    def __init__(self, memory: Memory, number: int, content: Buffer | SparseBuffer, placement: Placement) -> None:
        self._memory, self._queue, self._content = memory, memory.queue, content
        self._shared: Array | None = None
        self.stray: int | None = None
        if isinstance(content, SparseBuffer):
            self._whole = self.argument = self._sparse(content, number)
        elif _own_image(content):
            self._whole = self.argument = self._image(content)
        else:
            self._dense(content, number, placement)

    def _dense(self, content: Buffer, number: int, placement: Placement) -> None:
        memory, host, guard = self._memory, content.data.view(np.uint8), content.guard * content.data.itemsize
        if not host.size:
            raise Unfit("OpenCL has no buffer of 0 bytes")
        length, flags = host.size - 2 * guard or 1, cl.mem_flags.COPY_HOST_PTR
        if memory.is_cpu:
            room = _between_pages(host.size, number, placement, memory.alignment)
            room[:], host, flags = host, room, cl.mem_flags.USE_HOST_PTR
        if memory.is_shared and not content.image:
            self._shared, self.argument = host, cl.Buffer(memory.context, flags, hostbuf=host[guard : guard + length])
            return
        self._whole = self.argument = cl.Buffer(memory.context, flags, hostbuf=host)
        if content.image:
            self.argument = self._image(content)
        elif guard:
            self.argument = self._whole.get_sub_region(guard, length)

    def _image(self, content: Buffer) -> Any:
        image = content.image
        assert image
        form, context = cl.ImageFormat(image.order, image.channel_type), self._memory.context
        is_array = image.type.is_array
        shape, device = image.extents[: image.type.axes + is_array], self._queue.device
        most = device.image2d_max_width, device.image2d_max_height
        if image.type.axes == 2 and (shape[0] > most[0] or shape[1] > most[1]):
            raise Unfit("an image would be past the device's limit of {} × {} pixels".format(*most))
        if not _own_image(content):
            return cl.create_image(context, cl.mem_flags.READ_WRITE, form, shape, buffer=self._whole)
        return cl.create_image(
            context, cl.mem_flags.COPY_HOST_PTR, form, shape, _pitches(image), content.data, is_array
        )

    def _sparse(self, content: SparseBuffer, number: int) -> Any:
        size, context = content.length * content.data.itemsize, self._memory.context
        if self._memory.is_cpu:
            buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=_between_pages(size, number, "aligned", 1))
        else:
            buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
        for start, chunk, inside in _chunks(content):
            chunk.view(np.uint8).fill(content.fill)
            chunk[content.places[inside] - start] = content.data[inside]
            cl.enqueue_copy(self._queue, buffer, chunk.view(np.uint8), dst_offset=start * chunk.itemsize)
        return buffer

    def start_reading(self) -> None:
        """Begins to read without waiting, since each wait on a CPU device is two thread switches."""
        content = self._content
        if isinstance(content, Buffer) and self._shared is None:
            self._after, region = np.empty_like(content.data), dict[str, Any]()
            if image := _own_image(content):
                self._after[...] = content.data  # Its rows may have gaps.
                region = {"origin": (0, 0, 0), "region": image.extents, "pitches": _pitches(image)}
            self._copy = cl.enqueue_copy(
                self._queue, self._after.view(np.uint8), self._whole, is_blocking=False, **region
            )

    def read(self) -> Array | None:
        """The content now, or None if it is unchanged."""
        before = self._content.data
        if self._shared is not None:
            return None if same_bits(self._shared, before) else self._shared.view(before.dtype).copy()
        if isinstance(self._content, SparseBuffer):
            self._after = np.empty_like(before)
            self._scan(self._content, self._after)
        else:
            self._copy.wait()
        return None if same_bits(self._after, before) else self._after

    def _scan(self, content: SparseBuffer, after: Array) -> None:
        for start, chunk, inside in _chunks(content):
            cl.enqueue_copy(self._queue, chunk.view(np.uint8), self._whole, src_offset=start * chunk.itemsize)
            after[inside] = chunk[content.places[inside] - start]
            as_bytes = chunk.view(np.uint8)
            as_bytes.reshape(len(chunk), -1)[content.places[inside] - start] = content.fill
            if self.stray is None and not as_bytes.min() == as_bytes.max() == content.fill:
                self.stray = start + int(np.argmax(as_bytes != content.fill)) // chunk.itemsize


def _own_image(content: Buffer) -> Image | None:
    """Gives its image, unless that is only a view of a buffer."""
    return content.image if content.image and content.image.type != ImageType.image1d_buffer_t else None


def _pitches(image: Image) -> tuple[int, int]:
    """Gives the row pitch and the slice pitch, as OpenCL takes them."""
    _, rows, slices = image.pitches
    return rows, rows if image.type == ImageType.image1d_array_t else slices if image.extents[2] > 1 else 0


def _chunks(content: SparseBuffer) -> list[tuple[int, Array, slice]]:
    """Gives each chunk of a sparse buffer: its start, room to hold it (shared by all), and the places within it."""
    room = np.empty(_SCAN_BYTES // content.data.itemsize, content.data.dtype)
    return [
        (start, room[: content.length - start], slice(*np.searchsorted(content.places, [start, start + len(room)])))
        for start in range(0, content.length, len(room))
    ]
