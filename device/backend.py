"""What a check needs of a device: builds and launches."""

from collections.abc import Callable
from typing import Protocol

from .devices import Device
from .launch import Launch, Outcome, Program, Signatures


class Backend(Protocol):
    """`worker.Worker` is the one for OpenCL."""

    @property
    def device(self) -> Device:
        """Raises `CannotCheck` if there is none."""

    def start(self) -> None:
        """Begin to get ready, without waiting."""

    def build(self, program: Program) -> Signatures:
        """Raises `BuildError`."""

    def assembly(self, program: Program) -> str:
        """The program as LLVM assembly. Only Oclgrind is asked. Raises `BuildError`."""

    def launch(self, launch: Launch, timeout: float, meanwhile: Callable[[], object] | None = None) -> Outcome:
        """Allocate the buffers, make the calls in order, and read the buffers back. Raises `Crash`, `Hang` or `Unfit`.

        `meanwhile` is work of the caller's that may overlap with the launch.
        """

    def close(self) -> None:
        """It starts again if it is needed again."""
