"""The child's side of `Child`: it answers requests until its parent goes."""

import os
import shutil
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NoReturn

from .activity import end_session
from .messages import MAX_LOG_BYTES, loss_of, receive, send, shared_counters

_FORK_SECONDS = 60
"""The processor time of a fork, which the parent's limits do not count."""


def serve(answer: Callable[[Any], object]) -> None:
    import resource  # Windows has none, and imports this module too.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are routine here.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    connection, lifeline = _to_parent(), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_leave_with_parent, args=[lifeline, sys.argv[2]], daemon=True).start()
    try:
        while True:
            with _parent_may_go():
                request = receive(connection)
            reply = answer(request)
            with _parent_may_go():
                send(connection, reply)
            del request, reply  # They may be large.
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
def _to_parent() -> socket.socket:
    return socket.socket(fileno=int(sys.argv[1]))


def in_a_fork(answer: Callable[[], object]) -> object:
    """Gives the answer of a copy of this process, or the `Crash` that it met and this one is spared."""
    import resource  # Windows has none, and imports this module too.

    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            if not (copy := os.fork()):
                try:
                    resource.setrlimit(resource.RLIMIT_CPU, (_FORK_SECONDS, _FORK_SECONDS + 1))
                    send(theirs, answer())
                    os._exit(0)
                except BaseException:
                    die_of_error()
        with suppress(EOFError):
            reply = receive(ours)
    status = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    return loss_of(status, take_log()) if status else reply


@cache
def counters() -> memoryview:
    """Gives the numbers that the parent sees as `Child.counters`."""
    return shared_counters(sys.argv[2])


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
        send(_to_parent(), question)
        return receive(_to_parent())


def _leave_with_parent(lifeline: int, scratch: str) -> None:
    """The pipe closes however the parent ends, and this thread runs even while a kernel spins."""
    os.read(lifeline, 1)
    end_session(os.getpid())  # A linker would go on writing into the folder.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpgrp(), signal.SIGKILL)
