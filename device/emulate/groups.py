"""The launches that stand for one of the user's, where sub-groups or non-uniform work-groups are emulated."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pitchspec.device.launch import Argument, Buffer, Local, SparseBuffer

from .emulation import Emulation

_SCRATCH_BYTES = 2 * 64
"""The scratch memory of each work-item: two slots that hold a `uint16`."""


class Part(NamedTuple):
    """One launch of the runtime's."""

    added: list[Argument]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]


def is_uniform(global_size: Sequence[int], local_size: Sequence[int] | None) -> bool:
    return not any(extent % size for extent, size in zip(global_size, local_size or (), strict=False) if size > 0)


def parts(
    emulation: Emulation,
    lanes: int,
    global_size: Sequence[int],
    local_size: Sequence[int],
    buffers: list[Buffer | SparseBuffer],
) -> Iterator[Part]:
    """One for each size of work-group. The buffers of the added parameters are appended to `buffers`."""
    extents, enqueued = (*global_size, 1, 1)[:3], (*local_size, 1, 1)[:3]
    for box in itertools.product(*map(_runs, extents, enqueued)):
        first_group, groups, size = zip(*box, strict=True)
        items = math.prod(size)
        for first_piece, pieces, width in _runs(items, lanes if emulation.apart else items):
            grid = (
                len(global_size),
                *extents,
                *enqueued,
                *size,
                *first_group,
                *groups,
                pieces,
                first_piece * lanes,
                lanes,
            )
            added: list[Argument] = [len(buffers)]
            buffers.append(Buffer(np.array(grid, np.uint64)))
            if emulation.exchanges:
                added.append(Local(_SCRATCH_BYTES * width))
            yield Part(added, (math.prod(groups) * pieces * width,), (width,))


def _runs(extent: int, size: int) -> list[tuple[int, int, int]]:
    """The whole pieces of an extent, and the short one: the number of the first, how many, and their size."""
    whole, rest = divmod(extent, size)
    return [run for run in ((0, whole, size), (whole, 1, rest)) if run[1] and run[2]]
