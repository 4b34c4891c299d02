"""OpenVINO's ops that are not among the standard ones."""

from typing import Any

import numpy as np

from ....elements import Array
from ...standard.elementwise import sigmoid


def broadcast(row: Array, b: int, y: int) -> Any:
    return np.tile(row, (b, 1, y, 1))


def roll(x: Array, axis: int, shift: int) -> Any:
    return np.roll(x, shift, axis)


def space_to_depth(image: Array, b: int, f: int, y: int, x: int, block: int) -> Any:
    return image.reshape(b, f, y, block, x, block).transpose(0, 3, 5, 1, 2, 4).reshape(b, -1, y, x)


def shuffle_channels(x: Array, b: int, f: int, groups: int) -> Any:
    return np.swapaxes(x.reshape(b, groups, f, -1), 1, 2).reshape(x.shape)


def one_hot(places: Array, x: int) -> Any:
    return np.where(places == np.arange(x), 1.0, 0.0)


def normalize_l2(x: Array, spatial: int = 0) -> Any:
    return x / np.sqrt(np.sum(x * x, axis=(1, 2, 3) if spatial else 1, keepdims=True) + 0.25)


def grn(x: Array) -> Any:
    return normalize_l2(x)


def mvn(x: Array, axes: str) -> Any:
    along = tuple(map("bfyx".index, axes))
    centred = x - np.mean(x, axis=along, keepdims=True)
    return centred / np.sqrt(np.mean(centred * centred, axis=along, keepdims=True) + 0.25)


def lrn_within_channel(x: Array, size: int) -> Any:
    squares = np.pad(x * x, [(0, 0), (0, 0), *[(size // 2, size // 2)] * 2])
    sums = sum(squares[:, :, y:, z:][:, :, : x.shape[2], : x.shape[3]] for y in range(size) for z in range(size))
    return x / np.sqrt(1 + 0.5 / size**2 * sums)


def space_to_batch(image: Array, b: int, f: int, y: int, x: int, block: int) -> Any:
    return image.reshape(b, f, y, block, x, block).transpose(3, 5, 0, 1, 2, 4).reshape(-1, f, y, x)


def batch_to_space(image: Array, b: int, f: int, y: int, x: int, block: int) -> Any:
    return image.reshape(block, block, b, f, y, x).transpose(2, 3, 4, 0, 5, 1).reshape(b, f, y * block, x * block)


def extract_image_patches(image: Array, y: int, x: int, size: int, stride: int) -> Any:
    taps = [image[:, :, i::stride, j::stride][:, :, :y, :x] for i in range(size) for j in range(size)]
    return np.concatenate(taps, axis=1)


def adaptive_avg_pool(image: Array, rows: int, columns: int) -> Any:
    def along(x: Any, axis: int, count: int) -> Any:
        size = x.shape[axis]
        bins = (np.arange(n * size // count, -(-(n + 1) * size // count)) for n in range(count))
        return np.stack([np.mean(np.take(x, places, axis=axis), axis=axis) for places in bins], axis=axis)

    return along(along(image, 2, rows), 3, columns)


def bucketize(x: Array, edges: Array, right: int) -> Any:
    """The number of edges below each element. With `right`, a bucket includes its right edge."""
    return np.searchsorted(np.ravel(np.asarray(edges)), np.asarray(x), "left" if right else "right")


def search_sorted(x: Array, edges: Array, right: int) -> Any:
    return bucketize(x, edges, not right)


def reverse_sequence(x: Array, lengths: Array) -> Any:
    """Reverses the start of the second axis, by each batch's own length."""
    ends, places = np.asarray(lengths).reshape(-1, 1), np.arange(x.shape[1])
    return x[np.arange(len(ends))[:, None], np.where(places < ends, ends - 1 - places, places)]


def embedding_bag(table: Array, places: Array, weights: Array) -> Any:
    return np.sum(table[0, 0][places[0, 0]] * weights[0, 0, :, :, None], axis=1)


def scatter_update(x: Array, rows: Array, updates: Array) -> Any:
    """Replaces whole rows of the third axis."""
    sources = np.arange(x.shape[2])
    sources[np.ravel(np.asarray(rows))] = x.shape[2] + np.arange(updates.shape[2])
    return np.concatenate([x, updates], axis=2)[:, :, sources]


def scatter_elements_update(x: Array, places: Array, updates: Array) -> Any:
    sources = np.broadcast_to(np.arange(x.shape[3]), x.shape).copy()
    np.put_along_axis(sources, np.asarray(places), x.shape[3] + np.arange(updates.shape[3]), axis=3)
    return np.take_along_axis(np.concatenate([x, updates], axis=3), sources, axis=3)


def slice_scatter(x: Array, updates: Array, start: int, step: int) -> Any:
    return scatter_update(x, start + step * np.arange(updates.shape[2]), updates)


def gather_tree(steps: Array, parents: Array) -> Any:
    """Follows each beam back from its last step."""
    beams, found = np.broadcast_to(np.arange(steps.shape[3]), steps.shape[2:]), []
    for step, parent in zip(np.asarray(steps)[0, ::-1], np.asarray(parents)[0, ::-1], strict=True):
        found.append(np.take_along_axis(step, beams, axis=1))
        beams = np.take_along_axis(parent, beams, axis=1)
    return np.stack(found[::-1])


def dft(x: Array) -> Any:
    """The transform along the third axis. The last holds the real and the imaginary part."""
    turns = np.outer(places := np.arange(x.shape[2]), places) % len(places) * (2 * np.pi / len(places))
    real, imaginary, cos, sin = x[..., 0], x[..., 1], np.cos(turns), np.sin(turns)
    return np.stack([real @ cos + imaginary @ sin, imaginary @ cos - real @ sin], axis=-1)


def fake_quantize(x: Array, low: float) -> Any:
    """Rounds to the 256 quarters from `low` on."""
    return np.round(4 * np.clip(x, low, low + 255 / 4)) / 4


def swiglu(x: Array) -> Any:
    gate, up = np.split(x, 2, axis=3)
    return gate * sigmoid(gate) * up


def stft(signal: Array, window: Array, frames: int, step: int) -> Any:
    """The transform of each windowed frame, up to half the sampling rate."""
    places = np.arange(size := window.shape[3])
    windowed = signal[0, 0][:, step * np.arange(frames)[:, None] + places] * window[0, 0, 0]
    turns = np.outer(places, places[: size // 2 + 1]) % size * (2 * np.pi / size)
    return np.stack([windowed @ np.cos(turns), -(windowed @ np.sin(turns))], axis=-1)


def ctc_greedy_decoder(scores: Array) -> Any:
    """The best class of each step, without repeats and without the last class, and then −1."""
    best = np.argmax(scores[0], axis=2)
    is_kept = (best != scores.shape[3] - 1) & (best != np.pad(best, [(0, 0), (1, 0)], constant_values=-1)[:, :-1])
    return np.take_along_axis(np.where(is_kept, best, -1), np.argsort(~is_kept, axis=1, kind="stable"), axis=1)


def segment_max(x: Array, length: int) -> Any:
    """The greatest of each run of so many rows."""
    return np.max(x.reshape(-1, length, *x.shape[1:]), axis=1)
