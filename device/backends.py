"""The backends that one device's checks share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from .backend import Backend
from .errors import CannotCheck
from .launch import Program
from .worker import Worker


@dataclass
class Backends:
    main: Backend
    simulator: Backend
    """Oclgrind, which follows uninitialised values. That makes it give up on some valid code."""
    plain_simulator: Backend
    """Oclgrind, which does not follow them."""

    @classmethod
    def for_device(cls, wanted: str | None) -> "Backends":
        """Each starts when it is first needed."""
        return cls(Worker(wanted), Worker("oclgrind"), Worker("oclgrind", uninitialised=False))

    @classmethod
    def for_devices(cls, wanted: Iterable[str]) -> "dict[str | None, Backends]":
        """By how each was asked for. With none, it is the default device."""
        names = dict.fromkeys(wanted) or [os.environ.get("PYOPENCL_CTX") or None]
        return {name: cls.for_device(name) for name in names}

    @cached_property
    def no_simulator(self) -> str:
        """Why Oclgrind cannot be used, if it cannot."""
        try:
            self.simulator.require_sound()
        except CannotCheck as error:
            reason = str(error).partition("\n")[0]
            return "Oclgrind is not installed" if reason.startswith("no device matches") else reason
        return ""

    def warm_up(self) -> None:
        """Do now what makes a first build slow: PoCL reads its library of built-in functions."""
        self.simulator.start()
        self.main.build_ahead(Program("__kernel void nothing() {}", cached=False))

    def simulated(self) -> "Backends":
        """With Oclgrind as the device."""
        return Backends(self.simulator, self.simulator, self.plain_simulator)

    def flush(self) -> None:
        for backend in (self.main, self.simulator, self.plain_simulator):
            backend.flush()

    def cancel(self) -> None:
        for backend in (self.main, self.simulator, self.plain_simulator):
            backend.cancel()

    def close(self) -> None:
        for backend in (self.main, self.simulator, self.plain_simulator):
            backend.close()
