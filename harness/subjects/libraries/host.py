"""A library's host, in a process whose crash or abort costs one case."""

import atexit
import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from pitchspec.device import quirks
from pitchspec.device.errors import CannotCheck, Crash, Hang, Unfit
from pitchspec.device.layer.hooks import Enqueued
from pitchspec.device.process import Child, Killed
from pitchspec.device.toolchain import compiled_layer

from . import find_library
from .interface import Installation
from .messages import Done, Invoke, Open

MAX_SECONDS = 60
"""The processor time that a host may take between two launches."""
_MAX_RESIDENT_BYTES = 2**30

Serve = Callable[[Enqueued], object]


class Installed(NamedTuple):
    library: str
    installation: Installation


class HostCrash(Crash):
    """In the host's own code, and not in a kernel."""


class Host:
    """Starts its process when first needed, and again after each loss."""

    def __init__(self, installed: Installed) -> None:
        self._open = Open(*installed, compiled_layer(), find_library(installed.library).stand_in.all_answers())
        self._child: Child | None = None
        self._stalled: CannotCheck | None = None
        self.created: set[str] = set()
        """The kernels that it has made so far."""
        atexit.register(self.close)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _environment(self, scratch: str) -> dict[str, str]:
        return quirks.environment(scratch, False) | {"POCL_DEVICES": "basic", "PYTHONPATH": _python_path()}

    def _start(self, serve: Serve) -> None:
        if self._child and self._child.process.poll() is None and self._child.resident_bytes < _MAX_RESIDENT_BYTES:
            return
        if self._stalled:
            raise self._stalled
        self.close()
        self._child = Child(f"{__package__}.server", self._environment)
        try:
            self._converse(self._open, serve)
        except (Crash, Hang, Unfit, CannotCheck) as error:
            self.close()
            refusal = CannotCheck(f"{self._open.library} did not start: {error}")
            self._stalled = refusal if isinstance(error, Hang) else None  # Each variant would wait as long again.
            raise refusal from None

    def invoke(self, request: Invoke, serve: Serve) -> Done:
        """Raises what `serve` raises, `Declined`, `HostCrash` or `Hang`."""
        self._start(serve)
        return self._converse(request, serve)

    def _converse(self, request: object, serve: Serve) -> Done:
        """After a launch that fails, the host finishes with no more launches, which saves starting it again."""
        assert self._child
        self._child.log.truncate(0)
        failure: Exception | None = None
        try:
            answer = self._child.ask(request, MAX_SECONDS)
            while isinstance(answer, Enqueued):
                reply: object = []
                try:
                    reply = [] if failure else serve(answer)
                except Exception as error:
                    failure = failure or error
                answer = self._child.ask(reply, MAX_SECONDS)
        except BaseException as error:
            self.close()
            if not isinstance(error, Crash | Killed):
                raise
            answer = error
        if isinstance(answer, Killed):
            answer = Unfit("the host was killed from outside; is the machine out of memory?")
        if failure or isinstance(answer, Exception):
            raise failure or (
                HostCrash(f"in the host, {answer}", answer.place) if isinstance(answer, Crash) else answer
            )
        assert isinstance(answer, Done)
        self.created |= answer.created
        return answer


def _python_path() -> str:
    """Absolute, since a host may change folder."""
    return os.pathsep.join(map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))))


host_of = cache(Host)
