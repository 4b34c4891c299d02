"""The process in which a library runs, so that its crash or abort costs one case."""

import atexit
import os
from collections.abc import Generator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck, Crash, Hang, Killed, Unfit
from pitchspec.device.layer.hooks import Enqueued
from pitchspec.device.runtimes import quirks
from pitchspec.device.runtimes.native_code import compiled_layer
from pitchspec.device.system.child import RestartableChild

from . import find_library
from .interface import Installation
from .messages import Done, Invoke, Open

MAX_SECONDS = 60
"""The processor time that a library may take between two launches."""
_MAX_RESIDENT_BYTES = 2**30


class Installed(NamedTuple):
    library: str
    installation: Installation


class HostCrash(Crash):
    """A crash in the library's own code, and not in a kernel."""


class LibraryProcess:
    def __init__(self, installed: Installed) -> None:
        self._open = Open(*installed, compiled_layer(), find_library(installed.library).stand_in.all_answers())
        self._child = RestartableChild(f"{__package__}.server", _environment)
        self._stalled: CannotCheck | None = None
        self.created: set[str] = set()
        """The kernels that it has made so far."""
        atexit.register(self._child.close)

    def invoke(self, request: Invoke) -> Generator[Enqueued | Done, object, None]:
        """Yields each launch, to be sent what it left in the buffers, and at last `Done`.

        Raises `Declined`, `HostCrash` or `Hang`.
        """
        self._start()
        self._child.start().log.truncate(0)
        answer = self._ask(request)
        while isinstance(answer, Enqueued):
            try:
                reply = yield answer
            except GeneratorExit:
                self._finish_without_launches()
                raise
            answer = self._ask(reply)
        yield answer

    def _start(self) -> None:
        if self._child.is_running and self._child.start().resident_bytes < _MAX_RESIDENT_BYTES:
            return
        if self._stalled:
            raise self._stalled
        self._child.close()
        try:
            if isinstance(self._ask(self._open), Enqueued):
                self._finish_without_launches()
        except (Crash, Hang, Unfit, CannotCheck) as error:
            self._child.close()
            refusal = CannotCheck(f"{self._open.library} did not start: {error}")
            self._stalled = refusal if isinstance(error, Hang) else None  # Each variant would wait as long again.
            raise refusal from None

    def _finish_without_launches(self) -> None:
        """Lets a call run to its end, which saves starting the library again."""
        with suppress(CannotCheck, Crash, Hang, Unfit):
            while isinstance(self._ask([]), Enqueued):
                pass

    def _ask(self, request: object) -> Enqueued | Done:
        try:
            answer = self._child.ask(request, MAX_SECONDS)
        except (Crash, Killed) as error:
            answer = error
        if isinstance(answer, Killed):
            raise Unfit("the host was killed from outside; is the machine out of memory?")
        if isinstance(answer, Exception):
            raise HostCrash(f"in the host, {answer}", answer.place) if isinstance(answer, Crash) else answer
        assert isinstance(answer, Enqueued | Done)
        self.created |= answer.created if isinstance(answer, Done) else set()
        return answer


def _environment(scratch: str) -> dict[str, str]:
    """The Python path is made absolute, since a library may change folder."""
    path = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    return quirks.environment(scratch, False) | {"POCL_DEVICES": "basic", "PYTHONPATH": os.pathsep.join(path)}


process_of = cache(LibraryProcess)
