"""Buffers on the device. On a CPU they lie between protected pages, so a stray access crashes and spoils nothing."""

import ctypes
import math
import mmap
from typing import Any

import numpy as np
import pyopencl as cl

from pitchspec.device.errors import Unfit
from pitchspec.device.images import Image, ImageType
from pitchspec.device.launch import Buffer, Placement, SparseBuffer
from pitchspec.reference.elements import Array

_PROTECTED_BYTES = 2**26
_SCAN_BYTES = 2**26
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _between_pages(size: int, placement: Placement, alignment: int) -> Array:
    """`size` bytes of fresh memory, with protected pages before and after."""
    inner = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    slack = mmap.PAGESIZE if placement == "open_after" else 0
    whole = np.frombuffer(mmap.mmap(-1, inner + slack + 2 * _PROTECTED_BYTES, mmap.MAP_PRIVATE), np.uint8)
    base = whole.ctypes.data
    if _libc.mprotect(base, _PROTECTED_BYTES, 0) or _libc.mprotect(
        base + len(whole) - _PROTECTED_BYTES, _PROTECTED_BYTES, 0
    ):
        raise OSError(ctypes.get_errno(), "cannot protect the pages around a buffer")
    start = 0 if placement in ("aligned", "page_before") else inner - size
    if placement == "page_after_aligned":
        start -= start % alignment
    return whole[_PROTECTED_BYTES + start :][:size]


class Allocation:
    """One buffer or image, filled. `argument` is what the kernel is given."""

    def __init__(self, queue: Any, content: Buffer | SparseBuffer, placement: Placement | None) -> None:
        self._queue, self._content = queue, content
        self._after = np.empty_like(content.data)
        self.stray: int | None = None
        if isinstance(content, SparseBuffer):
            self._whole = self.argument = self._sparse(content, placement)
        elif _own_image(content):
            self._whole = self.argument = self._image(content)
        else:
            self._whole = self.argument = self._dense(content.data, placement)
            if content.image:
                self.argument = self._image(content)
            elif content.guard:
                guard = content.guard * content.data.itemsize
                self.argument = self._whole.get_sub_region(guard, content.data.nbytes - 2 * guard or 1)

    def _dense(self, data: Array, placement: Placement | None) -> Any:
        if not data.size:
            raise Unfit("OpenCL has no buffer of 0 bytes")
        if placement is None:
            return cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data.view(np.uint8))
        host = _between_pages(data.nbytes, placement, self._queue.device.mem_base_addr_align // 8)
        host[:] = data.view(np.uint8)
        return cl.Buffer(self._queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)

    def _image(self, content: Buffer) -> Any:
        image = content.image
        assert image
        form, context, is_array = (
            cl.ImageFormat(image.order, image.channel_type),
            self._queue.context,
            image.type.is_array,
        )
        shape, device = image.extents[: image.type.axes + is_array], self._queue.device
        most = device.image2d_max_width, device.image2d_max_height
        if image.type.axes == 2 and (shape[0] > most[0] or shape[1] > most[1]):
            raise Unfit("an image would be past the device's limit of {} × {} pixels".format(*most))
        if not _own_image(content):
            return cl.create_image(context, cl.mem_flags.READ_WRITE, form, shape, buffer=self._whole)
        return cl.create_image(
            context, cl.mem_flags.COPY_HOST_PTR, form, shape, _pitches(image), content.data, is_array
        )

    def _sparse(self, content: SparseBuffer, placement: Placement | None) -> Any:
        size = content.length * content.data.itemsize
        if placement is None:
            buffer = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
        else:
            buffer = cl.Buffer(
                self._queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=_between_pages(size, "aligned", 1)
            )
        for start, chunk, inside in _chunks(content):
            chunk.view(np.uint8).fill(content.fill)
            chunk[content.places[inside] - start] = content.data[inside]
            cl.enqueue_copy(self._queue, buffer, chunk.view(np.uint8), dst_offset=start * chunk.itemsize)
        return buffer

    def start_reading(self) -> None:
        """Begins to read without waiting, since each wait on a CPU device is two thread switches."""
        content = self._content
        if not isinstance(content, SparseBuffer):
            region: dict[str, Any] = {}
            if image := _own_image(content):
                self._after[...] = content.data  # Its rows may have gaps.
                region = {"origin": (0, 0, 0), "region": image.extents, "pitches": _pitches(image)}
            self._copy = cl.enqueue_copy(
                self._queue, self._after.view(np.uint8), self._whole, is_blocking=False, **region
            )

    def read(self) -> Array | None:
        """The content now, or None if it is unchanged."""
        if isinstance(self._content, SparseBuffer):
            self._scan(self._content, self._after)
        else:
            self._copy.wait()
        return None if _same_bits(self._after, self._content.data) else self._after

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


def _same_bits(one: Array, other: Array) -> bool:
    word = f"u{math.gcd(8, one.nbytes)}"
    return bool((one.view(np.uint8).view(word) == other.view(np.uint8).view(word)).all())


def _chunks(content: SparseBuffer) -> list[tuple[int, Array, slice]]:
    """Gives each chunk of a sparse buffer: its start, room to hold it (shared by all), and the places within it."""
    room = np.empty(_SCAN_BYTES // content.data.itemsize, content.data.dtype)
    return [
        (start, room[: content.length - start], slice(*np.searchsorted(content.places, [start, start + len(room)])))
        for start in range(0, content.length, len(room))
    ]
