"""The driver in its host's own process, which is one of ours."""

import ctypes
from pathlib import Path
from typing import Any

from pitchspec.device.system.serving import die_of_error

from .api import answer
from .clients import Hook, InProcess
from .driver import Driver
from .executor import Executor
from .stand_in import StandIn

_hooks: list[object] = []
"""What the shim points to."""


def install(shim: Path, gpu: StandIn, executor: Executor) -> Driver:
    """The process must have been started with the shim's environment. Any thread may call OpenCL afterwards."""
    library = ctypes.CDLL(str(shim))
    driver = Driver(gpu, InProcess(library), executor)

    def hook(number: int, words: Any) -> int:
        try:
            return answer(driver, number, words)
        except BaseException:  # ctypes would let the host go on as if the call had been made.
            die_of_error()

    _hooks.append(function := Hook(hook))
    ctypes.c_void_p.in_dll(library, "pitchspec_hook").value = ctypes.cast(function, ctypes.c_void_p).value
    return driver
