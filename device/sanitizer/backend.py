"""The sanitizer as a backend: one worker process compiles, and another launches."""

import os
from functools import partial

from pitchspec.device.channel import Channel
from pitchspec.device.devices import Device
from pitchspec.device.process import Child
from pitchspec.device.worker import Worker

from . import abi, toolchain


def _environment(scratch: str) -> dict[str, str]:
    """The worker's temporary files go with its private folder, however it ends."""
    return os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": scratch}


class Sanitizer(Worker):
    """It needs no OpenCL runtime. Each outcome holds its reports."""

    def __init__(self) -> None:
        super().__init__()
        self._launcher = Channel(partial(self._child, compiles=False))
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

    def _child(self, compiles: bool) -> Child:
        return Child("pitchspec.device.sanitizer.server", _environment)

    def start(self) -> None:
        super().start()
        self._launcher.child  # noqa: B018

    def devices(self) -> list[Device]:
        return [self.device]

    def require_sound(self) -> None:
        """Raises `CannotCheck` if its compiler is missing, or its runtime cannot be built."""
        self._open(self._compiler)
