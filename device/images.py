"""An image's format, and the places of its pixels in memory."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np


class Order(IntEnum):
    r = 0x10B0
    rg = 0x10B2
    rgba = 0x10B5
    bgra = 0x10B6


class ImageType(IntEnum):
    image2d_t = 0x10F1
    image3d_t = 0x10F2
    image2d_array_t = 0x10F3
    image1d_t = 0x10F4
    image1d_array_t = 0x10F5
    image1d_buffer_t = 0x10F6

    @property
    def axes(self) -> int:
        return int(self.name[len("image")])

    @property
    def is_array(self) -> bool:
        return "array" in self.name


NORMALIZED_TYPES = dict(enumerate(map(np.dtype, ("i1", "i2", "u1", "u2")), 0x10D0))
PLAIN_TYPES = dict(enumerate(map(np.dtype, ("i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4")), 0x10D7))
CHANNEL_TYPES = NORMALIZED_TYPES | PLAIN_TYPES
"""How a channel is stored, by OpenCL's code for its type."""
FORMATS = [
    (order, kind)
    for order in Order
    for kind, stored in CHANNEL_TYPES.items()
    if order != Order.bgra or stored.itemsize == 1
]


def pixel_bytes(order: Order, kind: int) -> int:
    return len(order.name) * CHANNEL_TYPES[kind].itemsize


class Image(NamedTuple):
    type: ImageType
    order: Order
    channel_type: int
    extents: tuple[int, int, int]
    """The layers of an array lie along the first axis that its images lack."""
    pitches: tuple[int, int, int]
    """The bytes from a pixel to the next, along each axis."""

    @classmethod
    def dense(cls, dtype: np.dtype, width: int, height: int, channels: int) -> Self:
        """A height of 0 makes it an image of a buffer."""
        kind = next(code for code, stored in PLAIN_TYPES.items() if stored == dtype)
        order, pixel = Order["rgba"[:channels]], channels * dtype.itemsize
        shape = ImageType.image2d_t if height else ImageType.image1d_buffer_t
        return cls(shape, order, kind, (width, height or 1, 1), (pixel, pixel * width, pixel * width * (height or 1)))
