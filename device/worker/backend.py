"""The backend for OpenCL. Nothing can stop a kernel, so a crash or a hang costs a worker process, not the run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import pairwise
from typing import Any, Self

from pitchspec.device.backend import Device
from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck, Crash, Hang, Killed, Unfit
from pitchspec.device.launch import Launch, Outcome, Program, Signatures
from pitchspec.device.runtimes import quirks, self_test
from pitchspec.device.runtimes.choice import choose
from pitchspec.device.source.clang import MAX_BUILD_BYTES, MAX_BUILD_SECONDS
from pitchspec.device.system.channel import Channel, Ticket

_MAX_GROWTH_BYTES = 48 * 2**20
"""Compilers leak, and programs stay loaded. A process that has grown so much since its first build is replaced."""
_MIN_BUILDS = 16
_NO_PROGRAM = Program("")
_KILLED_AGAIN = "the worker was killed from outside three times running; is the machine out of memory?"


_watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching_builds(watcher: Callable[[], None]) -> Iterator[None]:
    """Has `watcher` called again and again while any worker builds."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Worker:
    """One process launches. It builds too, unless the runtime lets a second one do that."""

    _SERVER = "pitchspec.device.worker.server"

    def __init__(self, wanted: str | None = None, *, timing: bool = False, retest: bool = False) -> None:
        """`retest` ignores a remembered self-test."""
        self._wanted, self._timing, self._retest = wanted, timing, retest
        self._compiler = self._launcher = Channel(self._SERVER, partial(self._environment, True))
        self._device: Device | None = None
        self._listing = _limited("list")
        self._is_sound = False
        self._building: dict[str, Ticket] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self._compiler.start()
        if self._device is None and self._listing not in self._compiler and not self._listing.is_answered:
            self._compiler.enqueue(self._listing)
            self._compiler.flush()

    def _environment(self, compiles: bool, scratch: str) -> dict[str, str]:
        settings = quirks.environment(scratch, self._timing)
        if compiles:
            quirks.use_huge_pages(settings)
        return settings

    def close(self) -> None:
        self._building = {}
        for channel in self._channels:
            channel.close()

    def devices(self) -> list[Device]:
        found: list[Device] = self._outside_kernel(self._compiler, self._listing)
        return found

    @property
    def device(self) -> Device:
        """The device is chosen on first use, and the build of its self-test starts then too."""
        if self._device is None:
            self._device = choose(self.devices(), self._wanted)
            if quirks.builds_apart(self._device) and not self._timing:
                self._launcher = Channel(self._SERVER, partial(self._environment, False))
            if program := self_test.pending_test(self._device, self._retest):
                self.build_ahead(program)
            self._launcher.start()
        return self._device

    def require_sound(self) -> None:
        if not self._is_sound:
            self._is_sound = True  # For the test's own launch.
            try:
                self_test.require_sound(self.device, self.launch, self._retest)
            except BaseException:
                self._is_sound = False
                self.close()
                raise

    def _open(self, channel: Channel) -> None:
        if "open" not in channel.held:
            request = _limited("open", self.device, channel is not self._launcher)
            channel.held["open"] = self._outside_kernel(channel, request)
            channel.start().may_sleep = self.device.kind not in ("cpu", "sanitizer")

    @property
    def _builds_apart(self) -> bool:
        return self._compiler is not self._launcher

    def build_ahead(self, program: Program) -> None:
        if self.device and self._builds_apart and program.key not in self._launcher.held:
            ticket = self._compiling(program)
            if not ticket.is_answered and ticket not in self._compiler:
                self._open(self._compiler)
                self._compiler.enqueue(ticket)
            self._compiler.flush()

    def _compiling(self, program: Program) -> Ticket:
        if program.key not in self._building:
            if self._compiler.is_idle:
                _renew(self._compiler)
            self._building[program.key] = _limited("binary" if self._builds_apart else "build", program)
        return self._building[program.key]

    @property
    def is_building(self) -> bool:
        self._compiler.flush()
        return self._builds_apart and not self._compiler.is_idle

    def build(self, program: Program) -> Signatures:
        self.require_sound()
        return self._held_by(self._launcher, program)

    def _held_by(self, launcher: Channel, program: Program) -> Signatures:
        if program.key not in launcher.held:
            built = self._outside_kernel(self._compiler, self._compiling(program))
            del self._building[program.key]  # A failure stays, so that asking again costs nothing.
            if self._builds_apart:
                _renew(launcher)
                built = self._outside_kernel(launcher, _limited("build", program, built))
            launcher.held[program.key] = built
        signatures: Signatures = launcher.held[program.key]
        return signatures

    def launch(self, launch: Launch, timeout: float) -> Outcome:
        return self.enqueue(launch, timeout)()

    def enqueue(self, launch: Launch, timeout: float) -> Callable[[], Outcome]:
        """`timeout` counts the worker's processor time."""
        self.require_sound()
        ticket, launcher = _launching(launch, timeout), self._launcher_for(launch)
        self._load(launcher, launch)
        launcher.enqueue(ticket)
        return partial(self._outcome, launcher, launch, ticket)

    def _launcher_for(self, launch: Launch) -> Channel:
        return self._launcher

    @property
    def _channels(self) -> list[Channel]:
        return [self._launcher, self._compiler]

    def flush(self) -> None:
        for channel in self._channels:
            channel.flush()

    def cancel(self) -> None:
        for channel in self._channels:
            channel.cancel()
        self._building = {key: ticket for key, ticket in self._building.items() if ticket in self._compiler}

    def _load(self, launcher: Channel, launch: Launch) -> None:
        while missing := [call.program for call in launch.calls if call.program.key not in launcher.held]:
            self._held_by(launcher, missing[0])
        self._open(launcher)

    def _outcome(self, launcher: Channel, launch: Launch, ticket: Ticket) -> Outcome:
        try:
            return self._awaited(launcher, launch, ticket)
        except Crash as crash:
            # A driver that cannot allocate may die of it. Then it does so with no kernel as well, or only once.
            empty = launch._replace(calls=[], timed_runs=0)
            try:
                self._awaited(launcher, empty, _launching(empty, ticket.seconds))
            except (Crash, Hang):
                raise Unfit(f"the runtime cannot make its buffers: {crash}") from None
            if crash.aborted:
                self._awaited(launcher, launch, _launching(launch, ticket.seconds))
                raise Unfit(f"the runtime aborted, and did not do so again: {crash}") from None
            raise

    def _awaited(self, launcher: Channel, launch: Launch, ticket: Ticket) -> Outcome:
        for _ in range(3):
            if not ticket.is_answered:
                self._load(launcher, launch)
            with suppress(Killed):
                outcome: Outcome = launcher.wait(ticket)
                return outcome
        raise CannotCheck(_KILLED_AGAIN)

    def _outside_kernel(self, channel: Channel, ticket: Ticket) -> Any:
        compiles = ticket.request[0] not in ("list", "open")
        for _ in range(3):
            if compiles and not ticket.is_answered:
                self._open(channel)
            try:
                return channel.wait(ticket, _watcher.get() if compiles else None)
            except Killed:
                continue
            except Unfit as error:
                raise CannotCheck(str(error)) from None
            except (Crash, Hang) as error:
                if compiles:
                    kind = BuildLimit if isinstance(error, Hang) else BuildError
                    raise kind(f"the compiler did not finish: {error}") from None
                raise CannotCheck(f"the OpenCL runtime did not start: {error}") from None
        raise CannotCheck(_KILLED_AGAIN)


def _limited(*request: object) -> Ticket:
    return Ticket(request, MAX_BUILD_SECONDS, MAX_BUILD_BYTES)


def _launching(launch: Launch, timeout: float) -> Ticket:
    keys = [call.program.key for call in launch.calls]  # The worker has their text already.
    calls = [call._replace(program=_NO_PROGRAM) for call in launch.calls]
    return Ticket(("launch", keys, launch._replace(calls=calls)), timeout)


def _renew(channel: Channel) -> None:
    """Replaces a process that has grown. Its three greatest steps do not count, since a compiler sets itself up."""
    sizes = channel.held.setdefault("sizes", [])
    sizes.append(channel.start().resident_bytes)
    steps = sorted(after - before for before, after in pairwise(sizes))
    if len(sizes) > _MIN_BUILDS and sum(steps[:-3]) > _MAX_GROWTH_BYTES:
        channel.close()
