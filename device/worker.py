"""The handle on a worker process. OpenCL cannot stop a kernel, so a crash or a hang costs the worker, not the run."""

import dataclasses
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing import Pipe
from typing import Any, Self

import psutil

from . import quirks
from .devices import Device, choose
from .errors import BuildError, BuildLimit, CannotCheck, Crash, Hang, Unfit
from .launch import Launch, Outcome, Program, Signatures
from .self_test import require_sound

MAX_BUILD_SECONDS = 180
MAX_BUILD_BYTES = 2**31
"""The processor time that one build may take, and the memory that it may add to the worker's."""
_STALL_SECONDS = 30
"""Wall-clock grace for a launch that uses no processor time, as in a deadlock."""
_POLL_SECONDS = 0.02
_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_MAX_RESIDENT_BYTES = 450 * 2**20
_MIN_BUILDS = 16
"""A worker serves this many programs whatever its size, since some drivers start out large."""
MAX_LOG_BYTES = 2**24
_OUT_OF_MEMORY = re.compile(r"bad_alloc|out of (host )?memory|cannot allocate|allocation failed", re.IGNORECASE)
_OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_KILLED_AGAIN = "the worker was killed from outside three times running; is the machine out of memory?"


class _Killed(Exception):
    """The worker was ended from outside, which is no fault of the kernel's."""


class Worker:
    """Starts its process when first needed, and again after each loss."""

    def __init__(
        self, wanted: str | None = None, *, timing: bool = False, uninitialised: bool = True, retest: bool = False
    ) -> None:
        """`uninitialised` turns on Oclgrind's tracking of such values. `retest` ignores a remembered self-test."""
        self._wanted, self._timing, self._uninitialised, self._retest = wanted, timing, uninitialised, retest
        self._resources: ExitStack | None = None
        self._device: Device | None = None
        self._is_open = False
        self._built: dict[str, Signatures] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Begin starting the process, without waiting for it."""
        if self._resources:
            return
        self._resources = resources = ExitStack()
        scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix="pitchspec-", ignore_cleanup_errors=True))
        self._log = resources.enter_context(open(os.path.join(scratch, "log"), "a+b", buffering=0))  # noqa: SIM115
        self._connection, theirs = Pipe()
        resources.callback(self._connection.close)
        settings = quirks.environment(scratch, self._timing, self._uninitialised)
        if (self._wanted or "").strip().lower() == "oclgrind":
            quirks.show_oclgrind_alone(settings, scratch)
        # A fresh interpreter, since a child forked after OpenCL has started blocks at its first launch; and a
        # session of its own, so that Ctrl-C reaches the parent alone.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pitchspec.device.server", str(theirs.fileno()), scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,  # A kernel's printf must not pass for a report, or bury one.
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=settings,
                start_new_session=True,
            )
        resources.enter_context(self._process)
        resources.callback(self._kill)
        self._usage = psutil.Process(self._process.pid)

    def _kill(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        resources, self._resources, self._is_open, self._built = self._resources, None, False, {}
        if resources:
            resources.close()

    def devices(self) -> list[Device]:
        found: list[Device] = self._ask_outside_kernel("list")
        return found

    @property
    def device(self) -> Device:
        """Chosen and tested on first use."""
        if self._device is None:
            self._device = choose(self.devices(), self._wanted)
            try:
                self._open()
                require_sound(self._device, self.launch, self._retest)
            except BaseException:
                self._device = None
                self.close()
                raise
        return self._device

    def _open(self) -> None:
        device = self.device
        if not self._is_open:
            self._ask_outside_kernel("open", device)
            self._is_open = True

    def build(self, program: Program) -> Signatures:
        if program.key not in self._built:
            # Compilers leak; a new process costs less than unbounded memory.
            if len(self._built) >= _MIN_BUILDS and self._usage.memory_info().rss > _MAX_RESIDENT_BYTES:
                self.close()
            signatures = self._ask_outside_kernel("build", program)
            self._built[program.key] = signatures
        return self._built[program.key]

    def launch(self, launch: Launch, seconds: float, meanwhile: Callable[[], object] | None = None) -> Outcome:
        """Run within `seconds` of the worker's processor time, so that a busy machine does not look like a hang."""
        try:
            return self._launch(launch, seconds, meanwhile)
        except Crash as crash:
            # A driver that cannot allocate may die of it. Then it does so with no kernel as well.
            try:
                self._launch(dataclasses.replace(launch, calls=[], timed_runs=0), seconds)
            except (Crash, Hang):
                raise Unfit(f"the runtime cannot make its buffers: {crash}") from None
            raise

    def _launch(self, launch: Launch, seconds: float, meanwhile: Callable[[], object] | None = None) -> Outcome:
        request = dataclasses.replace(launch, program=Program(""))  # The worker has the text already.
        for _ in range(3):
            self.build(launch.program)
            self._log.truncate(0)
            try:
                outcome: Outcome = self._ask(seconds, "launch", launch.program.key, request, meanwhile=meanwhile)
            except _Killed:
                continue
            outcome.log = self._read_log()
            return outcome
        raise CannotCheck(_KILLED_AGAIN)

    def _ask_outside_kernel(self, request: str, *arguments: object) -> Any:
        for _ in range(3):
            if request == "build":
                self._open()
            try:
                return self._ask(MAX_BUILD_SECONDS, request, *arguments, memory=MAX_BUILD_BYTES)
            except _Killed:
                continue
            except Unfit as error:
                raise CannotCheck(str(error)) from None
            except (Crash, Hang) as error:
                if request == "build":
                    kind = BuildLimit if isinstance(error, Hang) else BuildError
                    raise kind(f"the compiler did not finish: {error}") from None
                raise CannotCheck(f"the OpenCL runtime did not start: {error}") from None
        raise CannotCheck(_KILLED_AGAIN)

    def _ask(
        self, seconds: float, *request: object, memory: float = math.inf, meanwhile: Callable[[], object] | None = None
    ) -> Any:
        self.start()
        try:
            self._connection.send(request)
            if meanwhile:
                meanwhile()
            self._wait(seconds, memory)
            answer = self._connection.recv()
        except (EOFError, OSError, psutil.Error):
            answer = self._cause_of_death()
        except BaseException:
            self.close()  # The worker is still busy, and its late answer must not be taken for the next one's.
            raise
        if isinstance(answer, Crash) or self._process.returncode is not None:
            self.close()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _wait(self, seconds: float, memory: float) -> None:
        if self._connection.poll(_POLL_SECONDS):
            return
        used, resident, waited = self._processor_seconds(), self._usage.memory_info().rss, 0.0
        while not self._connection.poll(_POLL_SECONDS):
            # Polls are counted in place of the clock, which runs on while either process is stopped.
            waited += _POLL_SECONDS * (self._usage.status() not in _STOPPED)
            if self._processor_seconds() - used > seconds:
                raise Hang(f"it was still running after {seconds:.3g} s of processor time")
            if self._usage.memory_info().rss - resident > memory:
                raise Hang(f"it took more than {memory / 2**30:.3g} GiB of memory")
            if waited > _STALL_SECONDS + 10 * seconds:
                raise Hang(f"it gave no answer in {waited:.0f} s")

    def _processor_seconds(self) -> float:
        return sum(self._usage.cpu_times()[:2])

    def _cause_of_death(self) -> Exception:
        status = self._process.wait()
        if -status in _OUTSIDE_SIGNALS:
            return _Killed()
        cause = f"the worker died of {signal.Signals(-status).name}" if status < 0 else f"the worker exited ({status})"
        log = self._read_log().strip()
        last_words = log.rpartition("\n")[2][:300]
        if _OUT_OF_MEMORY.search(log[-1000:]):
            return Unfit(f"the runtime ran out of memory: {last_words.strip()}")
        return Crash(f"{cause}: {last_words}" if last_words else cause)

    def _read_log(self) -> str:
        size = min(os.fstat(self._log.fileno()).st_size, MAX_LOG_BYTES)
        return os.pread(self._log.fileno(), size, 0).decode(errors="replace")
