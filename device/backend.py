"""What a check needs of a device: builds and launches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from .launch import Launch, Outcome, Program, Signatures

Origin = Literal["setup", "system", "wheel"]
"""Where a runtime comes from: `pitchspec setup`, the machine, or our dependency on PoCL. The first is preferred."""


@dataclass(frozen=True)
class Device:
    position: tuple[int, int]
    """Platform and device number, as in PYOPENCL_CTX."""
    name: str
    platform: str
    runtime: str
    """A short name with the driver's version, such as `PoCL 3.1`."""
    opencl: str
    kind: str
    """cpu, gpu, accelerator or sanitizer."""
    origin: Origin
    extensions: frozenset[str]
    compute_units: int
    vector_width: int
    denormals: bool
    images: bool
    max_allocation: int
    max_group: int
    fingerprint: str = ""
    """Differs between devices whose builds may differ."""

    @property
    def label(self) -> str:
        origin = "" if self.origin == "system" else f", {self.origin}"
        return f"{self.name} ({self.runtime}{origin})"

    @property
    def half(self) -> bool:
        return "cl_khr_fp16" in self.extensions

    @property
    def is_pocl(self) -> bool:
        return self.runtime.startswith("PoCL")

    @property
    def sanitizer(self) -> bool:
        return self.kind == "sanitizer"


class Backend(Protocol):
    """`Worker` is the backend for OpenCL, and `Sanitizer` is one that looks inside a launch."""

    @property
    def device(self) -> Device:
        """Raises `CannotCheck` if there is none."""

    def start(self) -> None:
        """Begin to get ready, without waiting."""

    def require_sound(self) -> None:
        """Raises `CannotCheck` if the runtime fails its self-test. The first build does so too."""

    def build_ahead(self, program: Program) -> None:
        """Begin the work that `build` will wait for, if it can be done meanwhile."""

    @property
    def is_building(self) -> bool:
        """Whether such work is still going on. It never waits."""

    def build(self, program: Program) -> Signatures:
        """Raises `BuildError`."""

    def launch(self, launch: Launch, timeout: float) -> Outcome:
        """Allocate the buffers, make the calls in order, and read back. Raises `Crash`, `Hang` or `Unfit`."""

    def enqueue(self, launch: Launch, timeout: float) -> Callable[[], Outcome]:
        """Queue a launch, and give the function that waits for its outcome."""

    def flush(self) -> None:
        """Begin what is queued, without waiting."""

    def cancel(self) -> None:
        """Leave what is queued until its result is asked for."""

    def close(self) -> None:
        """End the backend's processes, which start again if they are needed again."""
