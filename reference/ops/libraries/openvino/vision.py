"""OpenVINO's ops for sampling images and detecting objects."""

from typing import Any

import numpy as np

from ....elements import Array
from ...standard.elementwise import sigmoid


def grid_sample(image: Array, grid: Array) -> Any:
    """Bilinear, with zeros outside, and with −1 and 1 at the outer edges of the image."""

    def weights(axis: int) -> Any:
        size = image.shape[3 - axis]
        places = ((np.asarray(grid)[..., axis, None] + 1) * size - 1) / 2
        return np.maximum(0, 1 - abs(places - np.arange(size)))

    both = weights(1)[..., None] * weights(0)[..., None, :]
    flat = image.reshape(*image.shape[:2], -1) @ np.swapaxes(both.reshape(len(grid), -1, image[0, 0].size), 1, 2)
    return flat.reshape(*image.shape[:2], *grid.shape[1:3])


def region_yolo(x: Array, regions: int) -> Any:
    """Each region has four coordinates, an object's score, and its classes. All but its sizes go through a sigmoid."""
    channel = np.arange(x.shape[1]) % (x.shape[1] // regions)
    return np.where(np.isin(channel, (2, 3))[:, None, None], x, sigmoid(x))


def reorg_yolo(x: Array) -> Any:
    """Darknet's move of pixels into channels, which reads the input as if it had a quarter of them."""
    b, f, height, width = x.shape
    return x.reshape(b, f // 4, height, 2, width, 2).transpose(0, 3, 5, 1, 2, 4).reshape(b, 4 * f, height // 2, -1)


def nv12_to_rgb(luma: Array, chroma: Array) -> Any:
    both = np.repeat(np.repeat(chroma, 2, axis=1), 2, axis=2) - 128
    y, u, v = 1.164 * (luma - 16), both[..., :1], both[..., 1:]
    return np.clip(np.concatenate([y + 1.596 * v, y - 0.391 * u - 0.813 * v, y + 2.018 * u], axis=3), 0, 255)


def _bins(image: Array, rows: int, columns: int, top: int, left: int) -> Any:
    """Cuts a region into bins of 2 × 2 pixels."""
    return image[:, :, top:, left:][:, :, : 2 * rows, : 2 * columns].reshape(*image.shape[:2], rows, 2, columns, 2)


def roi_pooling(image: Array, rows: int, columns: int, top: int, left: int) -> Any:
    """The greatest of each bin, for one region of each image."""
    return np.max(_bins(image, rows, columns, top, left), axis=(3, 5))


def roi_align(image: Array, rows: int, columns: int, top: int, left: int) -> Any:
    """The mean of each bin, for one region of each image, whose samples lie on the pixels."""
    return np.mean(_bins(image, rows, columns, top, left), axis=(3, 5))


def col2im(columns: Array, y: int, x: int, size: int) -> Any:
    """Adds each of the patches to its place in the image."""
    patches, rest = columns[0].reshape(len(columns[0]), -1, size, size, y, x), size - 1
    taps = [(i, j) for i in range(size) for j in range(size)]
    return sum(np.pad(patches[:, :, i, j], [(0, 0), (0, 0), (i, rest - i), (j, rest - j)]) for i, j in taps)


def deformable_convolution(image: Array, offsets: Array, weights: Array) -> Any:
    """A pointwise convolution, whose pixels are moved by whole steps. Outside the image they are 0."""
    batch, y, x = np.indices((len(image), *image.shape[2:]))
    steps = offsets.astype(np.int32)
    moved = np.pad(image, [(0, 0), (0, 0), (2, 2), (2, 2)])[batch, :, y + 2 + steps[:, 0], x + 2 + steps[:, 1]]
    return np.moveaxis(moved @ weights[:, :, 0, 0].T, 3, 1)
