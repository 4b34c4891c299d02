"""The backends that one device's checks share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from pitchspec.device.backend import Backend
from pitchspec.device.launch import Program
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.worker.backend import Worker


@dataclass
class Backends:
    main: Backend
    sanitizer: Backend | None = None
    """The sanitizer, which may be the main backend too."""

    @classmethod
    def for_device(cls, wanted: str | None) -> "Backends":
        """Each starts when it is first needed."""
        sanitizer = Sanitizer()
        return cls(sanitizer if (wanted or "").strip().lower() == "sanitizer" else Worker(wanted), sanitizer)

    @classmethod
    def for_devices(cls, wanted: Iterable[str]) -> "dict[str | None, Backends]":
        """Gives each device's backends, by how it was asked for. An empty list means the default device."""
        names = dict.fromkeys(wanted) or [os.environ.get("PYOPENCL_CTX") or None]
        return {name: cls.for_device(name) for name in names}

    @property
    def _each(self) -> list[Backend]:
        return [self.main, self.sanitizer] if self.sanitizer else [self.main]

    def start(self) -> None:
        for backend in self._each:
            backend.start()

    def warm_up(self) -> None:
        """Do now what makes a first build slow: PoCL reads its library of built-in functions."""
        self.start()
        self.main.build_ahead(Program("__kernel void nothing() {}", cached=False))

    def flush(self) -> None:
        for backend in self._each:
            backend.flush()

    def cancel(self) -> None:
        for backend in self._each:
            backend.cancel()

    def close(self) -> None:
        for backend in self._each:
            backend.close()
