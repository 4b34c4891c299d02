"""What a check needs of a device: builds and launches."""

from collections.abc import Callable
from typing import Protocol

from .devices import Device
from .launch import Launch, Outcome, Program, Signatures


class Backend(Protocol):
    """`worker.Worker` is the one for OpenCL, and `sanitizer.backend.Sanitizer` looks inside a launch."""

    @property
    def device(self) -> Device:
        """Raises `CannotCheck` if there is none."""

    def start(self) -> None:
        """Begin to get ready, without waiting."""

    def require_sound(self) -> None:
        """Raises `CannotCheck` if the runtime fails its self-test. The first build does so too."""

    def build_ahead(self, program: Program) -> None:
        """It may begin what `build` will wait for."""

    def build(self, program: Program) -> Signatures:
        """Raises `BuildError`."""

    def launch(self, launch: Launch, timeout: float) -> Outcome:
        """Allocate the buffers, make the calls in order, and read back. Raises `Crash`, `Hang` or `Unfit`."""

    def enqueue(self, launch: Launch, timeout: float) -> Callable[[], Outcome]:
        """As `launch`, once the result is called. A `flush` lets it begin before that."""

    def flush(self) -> None:
        """Begin what is queued, without waiting."""

    def cancel(self) -> None:
        """What is queued is left until its result is asked for."""

    def close(self) -> None:
        """It starts again if it is needed again."""
