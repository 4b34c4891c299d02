"""The process in which a library runs, so that its crash or abort costs one case."""

import atexit
import os
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck, Crash, Hang, Killed, Unfit
from pitchspec.device.layer import shim
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.layer.stand_in import DEFAULT, StandIn, find_gpu
from pitchspec.device.system.child import RestartableChild

from . import find_library, load_library, title_of
from .interface import HostFunction, Installation
from .messages import MAX_RESIDENT_BYTES, MAX_SECONDS, Built, Done, Invoke, Open, Survey


class Installed(NamedTuple):
    library: str
    installation: Installation
    gpu: str | None = None
    """The stand-in that the user has named."""
    watched: tuple[HostFunction, ...] = ()
    """If a call runs one of these, the function's place counts as a file behind each of that call's kernels."""

    @property
    def title(self) -> str:
        return title_of(self.library)


@cache
def stand_in_for(library: str, gpu: str | None) -> StandIn:
    """What a library says of its own kernels and probes holds for any GPU."""
    own = find_library(library).stand_in
    if gpu is None or (gpu.lower() == DEFAULT and own.name == find_gpu(DEFAULT).name):
        return own
    named = find_gpu(gpu)
    empty_buffers = own.empty_buffers or named.empty_buffers
    return replace(named, answers=own.answers, macros=own.macros, refused=own.refused, empty_buffers=empty_buffers)


Answer = Enqueued | Mistake | Done


class HostCrash(Crash):
    """A crash in the library's own code, and not in a kernel."""


class LibraryProcess:
    def __init__(self, opening: Open) -> None:
        self._open = opening
        self._child = RestartableChild(f"{__package__}.server", _environment)
        self._stalled: CannotCheck | None = None
        self.created: set[str] = set()
        """The kernels that it has made so far."""
        self.built_later: set[str] = set()
        """The files of the programs that its calls have built so far."""
        self.close = self._child.close

    def invoke(self, request: Invoke) -> Generator[Answer, object, None]:
        """Yields each mistake; each launch, to be sent its outcome; and at last `Done`.

        Raises `Declined`, `HostCrash` or `Hang`.
        """
        self._start()
        self._child.start().log.truncate(0)
        for mistake in self._started.mistakes if request.mode == "run" else ():  # noqa: UP028  (It is sent a reply.)
            yield mistake
        answer = self._ask(request)
        while not isinstance(answer, Done):
            try:
                reply = yield answer
            except GeneratorExit:
                self._finish_without_launches()
                raise
            answer = self._ask(reply)
        yield answer

    def expect_bf16(self) -> None:
        """That type takes a second to import, which each forked copy of the process would pay again."""
        if not self._open.has_bf16:
            self._open = self._open._replace(has_bf16=True)
            self.close()

    def lacking(self) -> tuple[str, ...]:
        """Names the ops that the library runs, and that have no routine."""
        self._start()
        answer = self._ask(Survey())
        assert isinstance(answer, Done)
        return answer.lacking

    def start_digest(self) -> str:
        """Differs if an edit of a kernel may have changed how the host starts, or which kernels it chooses."""
        self._start()
        return self._started.start_digest

    def _start(self) -> None:
        if self._child.is_running and self._child.start().resident_bytes < MAX_RESIDENT_BYTES:
            return
        if self._stalled:
            raise self._stalled
        self._child.close()
        try:
            opened = self._ask(self._open)
            assert isinstance(opened, Done)
            self._started = opened
        except (Crash, Hang, Unfit, CannotCheck) as error:
            self._child.close()
            refusal = CannotCheck(f"{self._open.name} did not start: {error}")
            self._stalled = refusal if isinstance(error, Hang) else None  # Each variant would wait as long again.
            raise refusal from None

    def _finish_without_launches(self) -> None:
        """Lets a call run to its end, which saves starting the library again."""
        with suppress(CannotCheck, Crash, Hang, Unfit):
            while not isinstance(self._ask(None), Done):
                pass

    def _ask(self, request: object) -> Answer:
        try:
            while isinstance(answer := self._child.ask(request, MAX_SECONDS), Built):
                self.built_later |= answer.files
                request = None
        except (Crash, Killed) as error:
            answer = error
        if isinstance(answer, Killed):
            raise Unfit("the host was killed from outside; is the machine out of memory?")
        if isinstance(answer, Exception):
            raise HostCrash(f"in the host, {answer}", answer.place) if isinstance(answer, Crash) else answer
        assert isinstance(answer, Answer)
        self.created |= answer.created if isinstance(answer, Done) else set()
        return answer


def _environment(scratch: str) -> dict[str, str]:
    """The Python path is made absolute, since a library may change folder."""
    path = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    own = {
        "PYTHONPATH": os.pathsep.join(path),
        "TMPDIR": scratch,
        "OPENBLAS_NUM_THREADS": "1",
        "PYOPENCL_NO_CACHE": "1",
    }
    return shim.environment(os.environ) | own


_processes: dict[Installed, LibraryProcess] = {}


def process_of(installed: Installed) -> LibraryProcess:
    if installed not in _processes:
        name, installation, gpu, watched = installed
        load, stand_in = partial(load_library, name), stand_in_for(name, gpu)
        opening = Open(installed.title, load, installation, stand_in, shim.library(), watched=watched)
        _processes[installed] = LibraryProcess(opening)
    return _processes[installed]


@atexit.register
def close_processes() -> None:
    while _processes:
        _processes.popitem()[1].close()
