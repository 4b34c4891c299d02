"""What a parent and its child process share: messages, counters, and the meaning of an exit status."""

import mmap
import os
import pickle
import re
import signal
import socket
from collections.abc import Callable
from typing import Any

from pitchspec.device.errors import Crash, Killed

MAX_LOG_BYTES = 2**24
_SIZE_BYTES = 8
_FIRST_BYTES = 2**14
_FRAME, _MOST_FRAMES = re.compile(r"\[0x[0-9a-f]+\]$"), 200
"""A line of the C library's backtrace, which may follow the last words."""


def send(connection: socket.socket, message: object, waiting: Callable[[], None] = lambda: None) -> None:
    content = memoryview(pickle.dumps(message, protocol=5))  # The default protocol copies each array twice.
    # A small message goes in one piece, and a large one is not copied.
    for part in (len(content).to_bytes(_SIZE_BYTES) + content[:_FIRST_BYTES], content[_FIRST_BYTES:]):
        _transfer(connection.send, memoryview(part), waiting)


def receive(connection: socket.socket, waiting: Callable[[], None] = lambda: None) -> Any:
    _transfer(connection.recv_into, size := memoryview(bytearray(_SIZE_BYTES)), waiting)
    _transfer(connection.recv_into, content := memoryview(bytearray(int.from_bytes(size))), waiting)
    return pickle.loads(content)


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


def shared_counters(scratch: str) -> memoryview:
    with open(os.path.join(scratch, "counters"), "a+b") as file:
        file.truncate(mmap.PAGESIZE)
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("i")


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
