"""A child process that answers requests. It may crash or hang at no cost to its parent, and never outlives it."""

import math
import mmap
import os
import pickle
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, NoReturn

import psutil

from .activity import end_session, is_asleep, processor_seconds, started_by
from .errors import Crash, Hang
from .machine import require_linux

MAX_LOG_BYTES = 2**24
_IDLE_SECONDS = 10
"""For so long a child may do nothing, before that is taken for a deadlock."""
_IDLE_SECONDS_WITH_SUBPROCESS = 60
"""The same for a child whose subprocess does nothing either, which may be waiting for a server."""
_IDLE_SHARE = 0.05
"""The share of a processor below which a child only wakes to look at a clock or a flag."""
_STALL_SECONDS = 30
"""A child that sleeps while a GPU or a subprocess works gets this, and ten times its processor time."""
_FORK_SECONDS = 60
"""The processor time of a fork, which the parent's limits do not count."""
_POLL_SECONDS = 0.02
_SAMPLE_SECONDS = 0.5
_SIZE_BYTES = 8
_FIRST_BYTES = 2**14


class Killed(Exception):
    """The process was ended from outside, which is no fault of what it was running."""


class Limits(NamedTuple):
    seconds: float
    """Of processor time, so that a busy machine does not look like a hang."""
    memory: float = math.inf
    deadline: float = math.inf
    step: int = 0
    """The count starts afresh when this changes."""


_READING = Limits(60, step=-1)
"""For a child to start, and to take in a request."""


class Child:
    """Runs `python -m module`, which calls `serve`."""

    def __init__(self, module: str, environment: Callable[[str], Mapping[str, str]], logged: bool = True) -> None:
        """`environment` is given the child's private folder. Unless `logged`, it prints to our standard error."""
        require_linux()
        self._resources = resources = ExitStack()
        scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix="pitchspec-", ignore_cleanup_errors=True))
        self.log = resources.enter_context(open(os.path.join(scratch, "log"), "a+b", buffering=0))  # noqa: SIM115
        self.board = resources.enter_context(_board(scratch))
        """A few numbers that both processes can read and write at any time."""
        self.may_sleep = False
        """Whether its work may be done out of our sight, as on a GPU, so that sleep is no sign of a deadlock."""
        self._connection, theirs = socket.socketpair()
        self._connection.settimeout(_POLL_SECONDS)
        theirs.setblocking(True)
        self._poller = select.poll()
        self._poller.register(self._connection, select.POLLIN)
        self._counted_from: tuple[int, float, int] | None = None
        self._unsampled = self._slept = self._idled = self._used = self._looked = 0.0
        resources.callback(self._connection.close)
        # A fresh interpreter, since a child forked after OpenCL has started blocks at its first launch; and a
        # session of its own, so that Ctrl-C reaches the parent alone.
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL if logged else 2,  # A kernel's printf must not pass for a report.
                stderr=self.log if logged else None,
                pass_fds=[theirs.fileno()],
                env=environment(scratch),
                start_new_session=True,
            )
        resources.enter_context(self.process)
        resources.callback(self._kill)
        self._usage = psutil.Process(self.process.pid)

    def _kill(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            end_session(self.process.pid)

    def close(self) -> None:
        self._resources.close()

    @property
    def resident_bytes(self) -> int:
        return self._usage.memory_info().rss

    def ask(self, request: object, seconds: float, deadline: float = math.inf) -> Any:
        """After any exception, such as `Crash`, `Hang` or `Killed`, the child must be closed."""
        self.send(request)
        return self.receive(lambda: Limits(seconds, deadline=deadline))

    def send(self, request: object) -> None:
        self._counted_from, self._looked = None, time.monotonic()
        with self._talking():
            _send(self._connection, request, lambda: self._hold_to(_READING, _POLL_SECONDS))

    def has_answered(self, limits: Callable[[], Limits], patience: float = 0) -> bool:
        """Raises `Hang` if it is past its limits."""
        if self._poller.poll(1000 * patience):
            return True
        if patience or time.monotonic() > self._looked + _POLL_SECONDS:
            with self._talking():
                self._hold_to(limits(), patience)
            self._looked = time.monotonic()
        return False

    def receive(self, limits: Callable[[], Limits], waiting: Callable[[], None] | None = None) -> Any:
        """`waiting` is called at each poll."""
        while not self.has_answered(limits, _POLL_SECONDS):
            if waiting:
                waiting()
        with self._talking():
            return _receive(self._connection, lambda: self._hold_to(limits(), _POLL_SECONDS))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
            return
        except (EOFError, OSError, psutil.Error):
            self._kill()  # One that has ended keeps its own status.
            status = self.process.wait()
        raise _ending(status, self.read_log())

    def _hold_to(self, limits: Limits, polled: float) -> None:
        if not self._counted_from or self._counted_from[0] != limits.step:
            self._counted_from = limits.step, self._processor_seconds(), self.resident_bytes
            self._unsampled = self._slept = self._idled = 0.0
            return
        _, used, resident = self._counted_from
        # Polls are counted in place of the clock, which runs on while this process is stopped.
        self._unsampled += polled
        if self._unsampled >= _SAMPLE_SECONDS:
            self._sample()
        if self._processor_seconds() - used > limits.seconds:
            raise Hang(f"it was still running after {limits.seconds:.3g} s of processor time")
        if self.resident_bytes - resident > limits.memory:
            raise Hang(f"it took more than {limits.memory / 2**30:.3g} GiB of memory")
        if self._slept > _STALL_SECONDS + 10 * limits.seconds:
            raise Hang(f"it gave no answer in {self._slept:.0f} s")
        if time.time() > limits.deadline:
            raise Hang("it was still running when the time budget ended")

    def _sample(self) -> None:
        """Count the time since the last sample as sleep, as idleness or as neither. Raises `Hang`."""
        if self._usage.status() == psutil.STATUS_ZOMBIE and not self._poller.poll(0):
            raise EOFError  # A process that it forked holds its end of the connection open.
        seconds, self._unsampled = self._unsampled, 0.0
        started, sleeps = started_by(self._usage), is_asleep(self._usage)
        before, self._used = self._used, processor_seconds([self._usage, *started])
        idles = sleeps and all(map(is_asleep, started)) and self._used - before < _IDLE_SHARE * seconds
        self._slept += seconds if sleeps else 0
        self._idled = self._idled + seconds if idles and not self.may_sleep else 0
        if self._idled > (limit := _IDLE_SECONDS_WITH_SUBPROCESS if started else _IDLE_SECONDS):
            raise Hang(f"it gave no answer, and did nothing for {limit} s")

    def _processor_seconds(self) -> float:
        return sum(self._usage.cpu_times()[:2])

    def read_log(self) -> str:
        size = min(os.fstat(self.log.fileno()).st_size, MAX_LOG_BYTES)
        return os.pread(self.log.fileno(), size, 0).decode(errors="replace")


def _ending(status: int, log: str) -> Killed | Crash:
    """What became of a process, given its exit status and what it printed."""
    if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        return Killed()
    cause = f"the worker died of {signal.Signals(-status).name}" if status < 0 else f"the worker exited ({status})"
    last_words = log.strip().rpartition("\n")[2][:300]
    # An assertion names its file and line, and the rest of its text may differ from case to case.
    place = re.search(r"[\w.+-]+\.[A-Za-z]\w*:\d+", last_words) if -status == signal.SIGABRT else None
    return Crash(f"{cause}: {last_words}" if last_words else cause, place[0] if place else "")


def in_a_fork(answer: Callable[[], object]) -> object:
    """The child's side: the answer of a copy of this process, or the `Crash` that it met and this one is spared."""
    import resource  # Windows has none, and imports this module too.

    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            if not (copy := os.fork()):
                try:
                    resource.setrlimit(resource.RLIMIT_CPU, (_FORK_SECONDS, _FORK_SECONDS + 1))
                    _send(theirs, answer())
                    os._exit(0)
                except BaseException:
                    die_of_error()
        with suppress(EOFError):
            reply = _receive(ours)
    status = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    return _ending(status, take_log()) if status else reply


def serve(answer: Callable[[Any], object]) -> None:
    """The child's side: it answers each request until its parent goes."""
    import resource  # Windows has none, and imports this module too.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are routine here.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    connection, lifeline = _to_parent(), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_leave_with_parent, args=[lifeline, sys.argv[2]], daemon=True).start()
    try:
        while True:
            with _parent_may_go():
                request = _receive(connection)
            reply = answer(request)
            with _parent_may_go():
                _send(connection, reply)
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


def _send(connection: socket.socket, message: object, waiting: Callable[[], None] = lambda: None) -> None:
    content = memoryview(pickle.dumps(message, protocol=5))  # The default protocol copies each array twice.
    # A small message goes in one piece, and a large one is not copied.
    for part in (len(content).to_bytes(_SIZE_BYTES) + content[:_FIRST_BYTES], content[_FIRST_BYTES:]):
        _transfer(connection.send, memoryview(part), waiting)


def _receive(connection: socket.socket, waiting: Callable[[], None] = lambda: None) -> Any:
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


def _board(scratch: str) -> memoryview:
    with open(os.path.join(scratch, "board"), "a+b") as file:
        file.truncate(mmap.PAGESIZE)
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("i")


@cache
def progress_board() -> memoryview:
    """The child's side of `Child.board`."""
    return _board(sys.argv[2])


def take_log() -> str:
    """What the child has printed since it last asked."""
    size = min(os.fstat(2).st_size, MAX_LOG_BYTES)
    if not size:
        return ""
    log = os.pread(2, size, 0).decode(errors="replace")
    os.ftruncate(2, 0)
    return log


def ask_parent(question: object) -> Any:
    """In the middle of an answer. The parent's `ask` returns the question, and its next request is the reply."""
    with _parent_may_go():
        _send(_to_parent(), question)
        return _receive(_to_parent())


def _leave_with_parent(lifeline: int, scratch: str) -> None:
    """The pipe closes however the parent ends, and this thread runs even while a kernel spins."""
    os.read(lifeline, 1)
    end_session(os.getpid())  # A linker would go on writing into the folder.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpgrp(), signal.SIGKILL)
