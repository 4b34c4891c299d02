"""Guard bands for a host's own buffers. A case's buffers come with theirs, which `compare` judges."""

from collections.abc import Callable

import numpy as np

from pitchspec.device.launch import GUARD_BYTES, Buffer, SparseBuffer
from pitchspec.harness.model.host import BadLaunch
from pitchspec.reference.elements import Array

_BAND = np.tile(np.array([0xC5, 0xFF], np.uint8), GUARD_BYTES // 2)
"""A NaN as halves and as floats, and unlike the poison of a new buffer."""


def guarded(buffer: Buffer | SparseBuffer) -> Buffer | SparseBuffer:
    """Puts bands round a buffer that can have them and has none."""
    if isinstance(buffer, SparseBuffer) or buffer.guard or buffer.image:
        return buffer
    band = _BAND.view(buffer.data.dtype)
    return buffer._replace(data=np.concatenate([band, buffer.data, band]), guard=len(band))


def unguarded(after: Array, name: Callable[[], str]) -> Array:
    """Takes the bands off again. Raises `BadLaunch` if the kernel has written to one."""
    content = after.view(np.uint8)
    for side, band in (("before the start", content[:GUARD_BYTES]), ("past the end", content[-GUARD_BYTES:])):
        if count := np.count_nonzero(band != _BAND):
            raise BadLaunch("write_outside", f"it wrote {side} of the buffer of {name()}: {count} bytes changed")
    return content[GUARD_BYTES:-GUARD_BYTES].view(after.dtype)
