"""The child's side of `Child`: it answers requests until its parent goes."""

import gc
import math
import os
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from pitchspec.device.errors import Hang, Killed

from .activity import end_session
from .messages import MAX_LOG_BYTES, Connection, loss_of

_SPENT = 113
"""The exit status of a copy that owes no answer. A library may call `exit(0)` in the middle of a request."""


def serve(answer: Callable[[Any], object], between_requests: Callable[[], None] = lambda: None) -> None:
    import resource  # Windows has none, and imports this module too.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are routine here.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    connection, lifeline = _to_parent(), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_leave_with_parent, args=[lifeline, sys.argv[2]], daemon=True).start()
    try:
        while True:
            with _parent_may_go():
                request = connection.receive()
            reply = answer(request)
            with _parent_may_go():
                connection.send(reply)
            del request, reply  # They may be large.
            between_requests()
    except MemoryError:  # Half a message is in the pipe. End as the system ends a process that is out of memory.
        signal.raise_signal(signal.SIGKILL)
    except BaseException:
        die_of_error()


def die_of_error() -> NoReturn:
    """End the child at once with the error at hand. Python's own exit would wait for a library's threads."""
    with suppress(Exception):
        traceback.print_exc()
    os._exit(1)


@contextmanager
def _parent_may_go() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        threading.Event().wait()  # For `_leave_with_parent`, which tidies up.


@cache
def _to_parent() -> Connection:
    return Connection(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[3]))


class Forks:
    """Lets copies of a child answer in its place, one after another, so that a crash costs no new start."""

    def __init__(self, seconds: float, most_bytes: int) -> None:
        """The parent's limits do not count a copy, so it has these, on a request's processor time and on its memory."""
        self._seconds, self._most_bytes = seconds, most_bytes
        self._is_copy = False
        self.are_wanted = False
        self.is_spent = False
        """Whether this copy is to end once it has answered."""

    def between_requests(self) -> None:
        """Returns in the process that is to take the next request."""
        import resource  # Windows has none, and imports this module too.

        if not self.are_wanted:
            return
        if not self._is_copy:
            gc.freeze()  # A collection would copy every page that holds an object.
            while copy := os.fork():
                self._answer_for(os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]))
            self._is_copy = True
        elif self.is_spent or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 > self._most_bytes:
            os._exit(_SPENT)
        self.allow(self._seconds)

    def allow(self, seconds: float) -> None:
        """Limits the processor time that a copy may take from now on."""
        import resource

        if self._is_copy:
            limit = math.ceil(time.process_time() + seconds)
            resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.getrlimit(resource.RLIMIT_CPU)[1]))

    def _answer_for(self, status: int) -> None:
        """Tells the parent how a copy has ended."""
        if status == _SPENT:
            return
        loss: Exception = loss_of(status, take_log())
        if isinstance(loss, Killed):  # It may have been in the middle of a message, or have had no request.
            signal.raise_signal(signal.SIGKILL)
        if -status == signal.SIGXCPU:
            loss = Hang(f"it was still running after {self._seconds:.3g} s of processor time")
        with _parent_may_go():
            _to_parent().send(loss)


def private_folder() -> Path:
    """It goes with the child."""
    return Path(sys.argv[2])


def counters() -> memoryview:
    """Gives the numbers that the parent sees as `Child.counters`."""
    return _to_parent().counters


def take_log() -> str:
    """Gives what this process has printed since the last call."""
    size = min(os.fstat(2).st_size, MAX_LOG_BYTES)
    if not size:
        return ""
    log = os.pread(2, size, 0).decode(errors="replace")
    os.ftruncate(2, 0)
    return log


def ask_parent(question: object) -> Any:
    """Interrupts an answer. The parent's `ask` returns the question, and its next request is the reply."""
    with _parent_may_go():
        _to_parent().send(question)
        return _to_parent().receive()


def _leave_with_parent(lifeline: int, scratch: str) -> None:
    """The pipe closes however the parent ends, and this thread runs even while a kernel spins."""
    os.read(lifeline, 1)
    end_session(os.getpid())  # A linker would go on writing into the folder.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpgrp(), signal.SIGKILL)
