"""The backend for OpenCL. Nothing can stop a kernel, so a crash or a hang costs a worker process, not the run."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from . import quirks
from .devices import Device, choose
from .errors import BuildError, BuildLimit, CannotCheck, Crash, Hang, Unfit
from .launch import Launch, Outcome, Program, Signatures
from .process import Child, Killed
from .self_test import require_sound

MAX_BUILD_SECONDS = 180
MAX_BUILD_BYTES = 2**31
"""The processor time that one build may take, and the memory that it may add to the worker's."""
_MAX_RESIDENT_BYTES = 450 * 2**20
_MIN_BUILDS = 16
"""A worker serves this many programs whatever its size, since some drivers start out large."""
_OUT_OF_MEMORY = re.compile(r"bad_alloc|out of (host )?memory|cannot allocate|allocation failed", re.IGNORECASE)
_KILLED_AGAIN = "the worker was killed from outside three times running; is the machine out of memory?"


_watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching_builds(watcher: Callable[[], None]) -> Iterator[None]:
    """It is called again and again while any worker builds."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Worker:
    """Starts its process when first needed, and again after each loss."""

    def __init__(
        self, wanted: str | None = None, *, timing: bool = False, uninitialised: bool = True, retest: bool = False
    ) -> None:
        """`uninitialised` turns on Oclgrind's tracking of such values. `retest` ignores a remembered self-test."""
        self._wanted, self._timing, self._uninitialised, self._retest = wanted, timing, uninitialised, retest
        self._child: Child | None = None
        self._device: Device | None = None
        self._is_open = False
        self._built: dict[str, Signatures] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self._running()

    def _running(self) -> Child:
        self._child = self._child or Child("pitchspec.device.server", self._environment)
        return self._child

    def _environment(self, scratch: str) -> dict[str, str]:
        settings = quirks.environment(scratch, self._timing, self._uninitialised)
        if (self._wanted or "").strip().lower() == "oclgrind":
            quirks.show_oclgrind_alone(settings, scratch)
        return settings

    def close(self) -> None:
        child, self._child, self._is_open, self._built = self._child, None, False, {}
        if child:
            child.close()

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
            if len(self._built) >= _MIN_BUILDS and self._running().resident_bytes > _MAX_RESIDENT_BYTES:
                self.close()
            signatures = self._ask_outside_kernel("build", program)
            self._built[program.key] = signatures
        return self._built[program.key]

    def assembly(self, program: Program) -> str:
        text: str = self._ask_outside_kernel("assembly", program)
        return text

    def launch(self, launch: Launch, timeout: float, meanwhile: Callable[[], object] | None = None) -> Outcome:
        """`timeout` counts the worker's processor time."""
        try:
            return self._launch(launch, timeout, meanwhile)
        except Crash as crash:
            # A driver that cannot allocate may die of it. Then it does so with no kernel as well.
            try:
                self._launch(dataclasses.replace(launch, calls=[], timed_runs=0), timeout)
            except (Crash, Hang):
                raise Unfit(f"the runtime cannot make its buffers: {crash}") from None
            raise

    def _launch(self, launch: Launch, timeout: float, meanwhile: Callable[[], object] | None = None) -> Outcome:
        programs = {call.program.key: call.program for call in launch.calls}
        keys = [call.program.key for call in launch.calls]  # The worker has their text already.
        request = dataclasses.replace(launch, calls=[call._replace(program=Program("")) for call in launch.calls])
        for _ in range(3):
            while missing := [program for key, program in programs.items() if key not in self._built]:
                self.build(missing[0])
            self._open()
            child = self._running()
            child.log.truncate(0)
            try:
                outcome: Outcome = self._ask(timeout, "launch", keys, request, meanwhile=meanwhile)
            except Killed:
                continue
            outcome.log = child.read_log()
            return outcome
        raise CannotCheck(_KILLED_AGAIN)

    def _ask_outside_kernel(self, request: str, *arguments: object) -> Any:
        for _ in range(3):
            if request in ("build", "assembly"):
                self._open()
            try:
                return self._ask(MAX_BUILD_SECONDS, request, *arguments, memory=MAX_BUILD_BYTES)
            except Killed:
                continue
            except Unfit as error:
                raise CannotCheck(str(error)) from None
            except (Crash, Hang) as error:
                if request in ("build", "assembly"):
                    kind = BuildLimit if isinstance(error, Hang) else BuildError
                    raise kind(f"the compiler did not finish: {error}") from None
                raise CannotCheck(f"the OpenCL runtime did not start: {error}") from None
        raise CannotCheck(_KILLED_AGAIN)

    def _ask(
        self, seconds: float, *request: object, memory: float = math.inf, meanwhile: Callable[[], object] | None = None
    ) -> Any:
        child, waiting = self._running(), _watcher.get() if request[0] == "build" else None
        try:
            answer = child.ask(request, seconds, memory, meanwhile=meanwhile, waiting=waiting)
        except BaseException as error:
            log = child.read_log().strip()
            self.close()  # If it is still busy, its late answer must not be taken for the next one's.
            if isinstance(error, Crash) and _OUT_OF_MEMORY.search(log[-1000:]):
                raise Unfit(f"the runtime ran out of memory: {log.splitlines()[-1].strip()[:300]}") from None
            raise
        if isinstance(answer, Crash):
            self.close()
        if isinstance(answer, Exception):
            raise answer
        return answer
