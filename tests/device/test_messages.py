"""A message arrives whole, whether it goes through the socket or through shared memory."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from pitchspec.device.system.messages import Connection, new_shared_file


@pytest.fixture
def passed():
    (one, other), shared = socket.socketpair(), new_shared_file()
    sender, receiver = Connection(one, os.dup(shared)), Connection(other, shared)

    def passed(message):
        received = thread.submit(receiver.receive)
        sender.send(message)
        return received.result(30)

    with ThreadPoolExecutor(1) as thread, closing(receiver), closing(sender):
        yield passed


@pytest.mark.parametrize("size", [0, 1, *(2**bits + step for bits in (14, 16, 23) for step in (-400, -1, 0))])
def test_an_array_is_the_receivers_own(passed, size):
    sent = np.random.default_rng(size).integers(1, 256, size, np.uint8)
    received = passed(("before", sent, "after"))
    assert not passed(np.zeros(size, np.uint8)).any()
    assert received[::2] == ("before", "after") and np.array_equal(received[1], sent)
    assert received[1].flags.writeable and not np.shares_memory(received[1], sent)


@pytest.mark.parametrize("side", [3, 300, 1200])
def test_arrays_keep_their_order_shapes_and_types(passed, side):
    square = np.arange(side * side, dtype=np.float32).reshape(side, side)
    sent = [square, square[:2, :2], square.T, square[::2], square.astype("u2"), square.view("V4")]
    for one, other in zip(sent, passed(sent), strict=True):
        assert one.dtype == other.dtype and np.array_equal(one, other)
