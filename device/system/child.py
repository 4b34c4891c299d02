"""A child process that answers requests. It may crash or hang at no cost to its parent, and never outlives it."""

import math
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

import psutil

from pitchspec.device.errors import Hang

from .activity import end_session, is_asleep, processor_seconds, started_by
from .machine import require_linux
from .messages import MAX_LOG_BYTES, Connection, loss_of, new_shared_file

_IDLE_SECONDS = 10
"""A child that does nothing for this long is taken to be in a deadlock."""
_IDLE_SECONDS_WITH_SUBPROCESS = 60
"""A child with an idle subprocess gets longer, since that may be waiting for a server."""
_IDLE_SHARE = 0.05
"""The share of a processor below which a child only wakes to look at a clock or a flag."""
_STALL_SECONDS = 30
"""A child that sleeps while a GPU or a subprocess works gets this, and ten times its processor time."""
_POLL_SECONDS = 0.02
_SAMPLE_SECONDS = 0.5

Environment = Callable[[str], Mapping[str, str]]
"""Makes a child's environment, given its private folder."""


class Limits(NamedTuple):
    seconds: float
    """The limit is on processor time, so that a busy machine does not look like a hang."""
    memory: float = math.inf
    deadline: float = math.inf
    step: int = 0
    """The count starts afresh when this changes."""


_READING = Limits(60, step=-1)
"""The time in which a child must start and take in a request."""


class Child:
    """Runs `python -m module`, which calls `serve`."""

    def __init__(self, module: str, environment: Environment, logged: bool = True, shared: Sequence[int] = ()) -> None:
        """A child that is not `logged` prints to our standard error. It inherits the `shared` descriptors."""
        require_linux()
        self._resources = resources = ExitStack()
        scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix="pitchspec-", ignore_cleanup_errors=True))
        self.log = resources.enter_context(open(os.path.join(scratch, "log"), "a+b", buffering=0))  # noqa: SIM115
        self.may_sleep = False
        """Whether its work may be done out of our sight, as on a GPU, so that sleep is no sign of a deadlock."""
        (ours, theirs), shared_file = socket.socketpair(), new_shared_file()
        ours.settimeout(_POLL_SECONDS)
        theirs.setblocking(True)
        self._poller = select.poll()
        self._poller.register(ours, select.POLLIN)
        self._counted_from: tuple[int, float, int] | None = None
        self._unsampled = self._slept = self._idled = self._used = self._looked = 0.0
        self._had_subprocess = False
        self._connection = resources.enter_context(closing(Connection(ours, os.dup(shared_file))))
        self.counters = self._connection.counters
        # A fresh interpreter, since a child forked after OpenCL has started blocks at its first launch; and a
        # session of its own, so that Ctrl-C reaches the parent alone.
        with theirs, open(shared_file, "rb"):
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), scratch, str(shared_file)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL if logged else 2,  # A kernel's printf must not pass for a report.
                stderr=self.log if logged else None,
                pass_fds=[theirs.fileno(), shared_file, *shared],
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

    def fileno(self) -> int:
        """Gives the descriptor that becomes readable with an answer, for `select`."""
        return self._connection.socket.fileno()

    def ask(self, request: object, seconds: float, deadline: float = math.inf) -> Any:
        """After any exception, such as `Crash`, `Hang` or `Killed`, the child must be closed."""
        self.send(request)
        return self.receive(lambda: Limits(seconds, deadline=deadline))

    def send(self, request: object) -> None:
        self._counted_from, self._looked = None, time.monotonic()
        with self._talking():
            self._connection.send(request, lambda: self._hold_to(_READING, _POLL_SECONDS))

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
            return self._connection.receive(lambda: self._hold_to(limits(), _POLL_SECONDS))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
            return
        except (EOFError, OSError, psutil.Error):
            self._kill()  # One that has ended keeps its own status.
            status = self.process.wait()
        raise loss_of(status, self.read_log())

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
        if self._had_subprocess and not started:
            idles = False  # The time spent waiting for it does not count towards the shorter limit.
        self._had_subprocess = bool(started)
        self._idled = self._idled + seconds if idles and not self.may_sleep else 0
        if self._idled > (limit := _IDLE_SECONDS_WITH_SUBPROCESS if started else _IDLE_SECONDS):
            raise Hang(f"it gave no answer, and did nothing for {limit} s")

    def _processor_seconds(self) -> float:
        return sum(self._usage.cpu_times()[:2])

    def read_log(self) -> str:
        size = min(os.fstat(self.log.fileno()).st_size, MAX_LOG_BYTES)
        return os.pread(self.log.fileno(), size, 0).decode(errors="replace")


class RestartableChild:
    """A child that starts when it is first needed, and again after each loss."""

    def __init__(self, module: str, environment: Environment = lambda _: os.environ, logged: bool = True) -> None:
        self._arguments = module, environment, logged
        self._child: Child | None = None
        self.held: dict[str, Any] = {}
        """The caller's record of what the running process has been given. A loss empties it."""

    def start(self) -> Child:
        self._child = self._child or Child(*self._arguments)
        return self._child

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._child.process.poll() is None

    def close(self) -> None:
        child, self._child, self.held = self._child, None, {}
        if child:
            child.close()

    def ask(self, request: object, seconds: float, deadline: float = math.inf) -> Any:
        """Gives the answer, or raises `Crash`, `Hang` or `Killed`."""
        try:
            return self.start().ask(request, seconds, deadline)
        except BaseException:
            self.close()  # If it is still busy, its late answer must not be taken for the next one's.
            raise
