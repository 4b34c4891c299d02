"""The sanitizer as a backend: one worker process compiles, and one or two others launch."""

import itertools
import math
import os
from functools import partial

from pitchspec.device.backend import Device
from pitchspec.device.launch import Launch
from pitchspec.device.system.channel import Channel
from pitchspec.device.system.machine import usable_cores
from pitchspec.device.worker.backend import Worker

from . import abi, toolchain

_LONG = 2**16
"""A launch with more work-items than this, or a buffer with more elements, takes a good part of a second."""


class Sanitizer(Worker):
    """A backend that needs no OpenCL runtime. Each outcome holds its reports."""

    _SERVER = "pitchspec.device.sanitizer.server"

    def __init__(self) -> None:
        super().__init__()
        self._launcher, self._second = (Channel(self._SERVER, partial(self._environment, False)) for _ in range(2))
        self._turns = itertools.cycle([self._second, self._launcher])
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

    @property
    def _channels(self) -> list[Channel]:
        return [*super()._channels, self._second]

    def _launcher_for(self, launch: Launch) -> Channel:
        """A launch runs on one core. So long ones that would wait for others go to each process in turn."""
        counts = [*(math.prod(call.global_size) for call in launch.calls), *(each.data.size for each in launch.buffers)]
        if max(counts) <= _LONG or (self._launcher.is_idle and self._second.is_idle) or usable_cores() < 2:
            return self._launcher
        if not self._second.is_running:
            self._second.start()  # It is ready by the next one.
            return self._launcher
        return next(self._turns)

    def start(self) -> None:
        super().start()
        self._launcher.start()

    def devices(self) -> list[Device]:
        return [self.device]

    def require_sound(self) -> None:
        """Raises `CannotCheck` if a package is missing, or its runtime cannot be built."""
        self._open(self._compiler)
