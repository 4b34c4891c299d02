"""The sanitizer as a backend: one worker process compiles, and another launches."""

import os
from functools import partial

from pitchspec.device.backend import Device
from pitchspec.device.system.channel import Channel
from pitchspec.device.worker.backend import Worker

from . import abi, toolchain


class Sanitizer(Worker):
    """A backend that needs no OpenCL runtime. Each outcome holds its reports."""

    _SERVER = "pitchspec.device.sanitizer.server"

    def __init__(self) -> None:
        super().__init__()
        self._launcher = Channel(self._SERVER, partial(self._environment, False))
        self._device = Device(
            position=(0, 0),
            name="sanitizer",
            platform="pitchspec",
            runtime="pitchspec",
            opencl="3.0",
            kind="sanitizer",
            origin="system",
            extensions=frozenset(toolchain.EXTENSIONS),
            compute_units=1,
            vector_width=1,
            denormals=True,
            images=True,
            max_allocation=abi.ARENA_BYTES // 2,
            max_group=abi.MAX_GROUP,
        )

    def _environment(self, compiles: bool, scratch: str) -> dict[str, str]:
        """The worker's temporary files go with its private folder, however it ends."""
        return os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": scratch}

    def start(self) -> None:
        super().start()
        self._launcher.start()

    def devices(self) -> list[Device]:
        return [self.device]

    def require_sound(self) -> None:
        """Raises `CannotCheck` if a package is missing, or its runtime cannot be built."""
        self._open(self._compiler)
