"""The launches that stand for one of the user's, where sub-groups or non-uniform work-groups are emulated."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .emulation import Emulation
from .launch import Argument, Buffer, Launch, Local, Outcome, SparseBuffer
from .notes import Notes, blank_words, notes_in
from .source import Source

POISONS = (0xFFFFFFFF, 0x7B7B7B7B, 0xFBFBFBFB, 0)
"""Words for an undefined result. As floats and as halves they are NaN, huge, hugely negative and zero."""
_SLOT_BYTES = 64


class Grid(Buffer):
    """The contents of `pitchspec_grid`."""


class NoteBook(Buffer):
    """The contents of `pitchspec_notes`."""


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
    simulated: bool,
    global_size: Sequence[int],
    local_size: Sequence[int],
    buffers: list[Buffer | SparseBuffer],
) -> Iterator[Part]:
    """One for each size of work-group. The buffers of the added parameters are appended to `buffers`."""

    def appended(buffer: Buffer) -> int:
        buffers.append(buffer)
        return len(buffers) - 1

    notes = appended(NoteBook(blank_words())) if emulation.scratch else None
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
            added: list[Argument] = [appended(Grid(np.array([*grid, POISONS[0]], np.uint64)))]
            total = math.prod(groups) * pieces * width
            # Two slots for each work-item, and under Oclgrind two more for who waits for what.
            if emulation.scratch == "__global":
                added += [notes, appended(Buffer(np.zeros(4 * _SLOT_BYTES * total, np.uint8)))]
            elif emulation.scratch:
                added += [notes, Local((4 if simulated else 2) * _SLOT_BYTES * width)]
            yield Part(added, (total,), (width,))


def _runs(extent: int, size: int) -> list[tuple[int, int, int]]:
    """The whole pieces of an extent, and the short one: the number of the first, how many, and their size."""
    whole, rest = divmod(extent, size)
    return [run for run in ((0, whole, size), (whole, 1, rest)) if run[1] and run[2]]


def with_poison(launch: Launch, word: int) -> Launch:
    if word == POISONS[0]:
        return launch
    buffers = [
        Grid(np.append(buffer.data[:-1], np.uint64(word))) if isinstance(buffer, Grid) else buffer
        for buffer in launch.buffers
    ]
    return dataclasses.replace(launch, buffers=buffers)


def read_notes(launch: Launch, outcome: Outcome, source: Source) -> Notes:
    pairs = zip(launch.buffers, outcome.buffers, strict=True)
    written = [after for before, after in pairs if isinstance(before, NoteBook) and after is not None]
    return notes_in(np.concatenate(written), source) if written else Notes()
