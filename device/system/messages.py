"""What a parent and its child process share: messages, counters, and the meaning of an exit status."""

import mmap
import os
import pickle
import re
import signal
import socket
import struct
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from pitchspec.device.errors import Crash, Killed

MAX_LOG_BYTES = 2**24
_LONG_BYTES = 2**16
_SHARED_SIZES = range(2**14, 2**23)
"""Such messages go through shared memory, since a socket would hold the sender up until the other side reads."""
_FRAME, _MOST_FRAMES = re.compile(r"\[0x[0-9a-f]+\]$"), 200
"""A line of the C library's backtrace, which may follow the last words."""


def new_shared_file() -> int:
    descriptor = os.memfd_create("pitchspec")
    os.ftruncate(descriptor, mmap.PAGESIZE + _SHARED_SIZES.stop)
    return descriptor


class Connection:
    """One end of a socket, with memory that both ends share. They speak in turn, so one message is there at a time."""

    def __init__(self, end: socket.socket, shared_file: int) -> None:
        shared = memoryview(mmap.mmap(shared_file, 0))
        os.close(shared_file)
        self.socket, self._room = end, shared[mmap.PAGESIZE :]
        self.counters = shared[: mmap.PAGESIZE].cast("i")
        """A few numbers that both processes can read and write at any time."""

    def close(self) -> None:
        self.socket.close()
        self._room.release()
        self.counters.release()

    def send(self, message: object, waiting: Callable[[], None] = lambda: None) -> None:
        apart: list[memoryview] = []

        def is_short(array: pickle.PickleBuffer) -> bool:
            """A long one is sent from where it lies."""
            if len(content := array.raw()) >= _LONG_BYTES:
                apart.append(content)
            return len(content) < _LONG_BYTES

        parts = [memoryview(pickle.dumps(message, protocol=5, buffer_callback=is_short)), *apart]
        sizes = [len(part) for part in parts]
        head = struct.pack(f"{1 + len(sizes)}Q", len(sizes), *sizes)
        if sum(sizes) in _SHARED_SIZES:
            for place, part in zip(self._places(sizes), parts, strict=True):
                place[:] = part
            parts = []
        for piece in [memoryview(head + parts[0])] if sum(sizes) < _SHARED_SIZES.start else [memoryview(head), *parts]:
            _transfer(self.socket.send, piece, waiting)

    def receive(self, waiting: Callable[[], None] = lambda: None) -> Any:
        def read(size: int) -> memoryview:
            _transfer(self.socket.recv_into, content := memoryview(bytearray(size)), waiting)
            return content

        count, first = struct.unpack("2Q", read(16))
        sizes = [first, *struct.unpack(f"{count - 1}Q", read(8 * (count - 1)))]
        if sum(sizes) in _SHARED_SIZES:
            content, *apart = self._places(sizes)
            return pickle.loads(content, buffers=map(bytearray, apart))
        content, *apart = map(read, sizes)
        return pickle.loads(content, buffers=apart)

    def _places(self, sizes: list[int]) -> list[memoryview]:
        return [self._room[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def _transfer(move: Callable[[memoryview], int], rest: memoryview, waiting: Callable[[], None]) -> None:
    """Move all the bytes, and call `waiting` whenever the other side stalls in the middle of them."""
    while rest:
        try:
            count = move(rest)
        except TimeoutError:
            waiting()
            continue
        if not count:
            raise EOFError
        rest = rest[count:]


def loss_of(status: int, log: str) -> Killed | Crash:
    """Says what became of a process, given its exit status and what it printed."""
    if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        return Killed()
    cause = f"the worker died of {signal.Signals(-status).name}" if status < 0 else f"the worker exited ({status})"
    lines = [line[:300] for line in log.strip().rsplit("\n", _MOST_FRAMES)[-_MOST_FRAMES:] if not _FRAME.search(line)]
    last_words = lines[-1] if lines else ""
    # An assertion names its file and line, and the rest of its text may differ from case to case.
    place = re.search(r"[\w.+-]+\.[A-Za-z]\w*:\d+", last_words) if -status == signal.SIGABRT else None
    return Crash(
        f"{cause}: {last_words}" if last_words else cause, place[0] if place else "", -status == signal.SIGABRT
    )
