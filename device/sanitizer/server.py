"""The sanitizer's worker process: it answers the requests of `backend.Sanitizer`."""

import pickle
from functools import cached_property, partial
from typing import Any

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import Launch, Outcome, Program, Signatures
from pitchspec.device.system import cache
from pitchspec.device.system.channel import answer_each
from pitchspec.device.system.machine import tune_process
from pitchspec.device.system.serving import serve

from . import toolchain
from .compiler import compiled
from .launcher import Launcher
from .recent import RecentLaunches


class Server:
    def __init__(self) -> None:
        self._recent = RecentLaunches()

    def answer(self, message: tuple[Any, ...]) -> object:
        request, *arguments = message
        try:
            return getattr(self, request)(*arguments)
        except (CannotCheck, Unfit) as error:
            return error
        except MemoryError:
            return CannotCheck("the sanitizer ran out of memory")
        except Exception as error:  # To die of it would look like a crash of the kernel's.
            return CannotCheck(f"the sanitizer failed: {error!r}")

    def open(self, _device: Device, _only_compiles: bool) -> None:
        toolchain.runtime_library()

    def binary(self, program: Program) -> bytes:
        key = f"sanitizer {toolchain.fingerprint()} {program.key}"
        if program.cached and (stored := cache.recall("binaries", key)):
            return stored
        stored = pickle.dumps(compiled(program))
        if program.cached:
            cache.keep("binaries", key, stored)
        return stored

    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher()

    def build(self, program: Program, stored: bytes) -> Signatures:
        return self._launcher.load(program.key, pickle.loads(stored))

    def launch(self, keys: list[str], launch: Launch) -> Outcome:
        return self._recent.outcome(keys, launch, self._launcher.launch)


if __name__ == "__main__":
    tune_process()
    serve(partial(answer_each, Server().answer))
