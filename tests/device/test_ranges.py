"""Sets of bytes and of commands, against plain sets."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.device.layer.allocation import Box
from pitchspec.device.layer.ordering import WINDOW, Commands
from pitchspec.device.ranges import Ranges

masks = st.lists(st.booleans(), min_size=24, max_size=24).map(np.array)


@given(masks, masks)
def test_the_first_shared_byte(one, other):
    assert Ranges.of_mask(one).first_in(Ranges.of_mask(other)) == next(iter(np.flatnonzero(one & other)), None)


@given(st.lists(st.integers(1, 3), min_size=3, max_size=3), st.integers(0, 2), st.integers(0, 2))
def test_a_box_has_the_bytes_of_its_view(extents, row_gap, slice_gap):
    box = Box(2, tuple(extents), (row := extents[0] + row_gap, row * (extents[1] + slice_gap)))
    listed = [offset for start, end in zip(*box.ranges, strict=True) for offset in range(start, end)]
    assert listed == box.of(np.arange(box.end, dtype="u1")).ravel().tolist()


@given(st.sets(st.integers(1, WINDOW), max_size=8), st.integers(1, WINDOW))
def test_a_set_of_commands(numbers, asked):
    joined = Commands()
    for number in numbers:
        joined |= Commands(number, 1)
    assert [joined.has(each) for each in (*numbers, asked)] == [*[True] * len(numbers), asked in numbers]
