"""Gives each process that loads the shim a server of its own, and gathers what those find."""

import os
import select
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Self

import psutil

from pitchspec.device.errors import CannotCheck, Crash, Killed
from pitchspec.device.sanitizer import toolchain
from pitchspec.device.system.child import Child, Limits
from pitchspec.device.system.scratch import scratch_folder

from . import shim
from .resident import Message, Tally
from .server import Accept
from .stand_in import StandIn

_SECONDS = 600
"""The limit on the time in which a server that has begun a message ends it."""
_POLLS = 50


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Supervisor(ExitStack):
    def __init__(self, gpu: StandIn, wanted: tuple[str, str, int] | None = None) -> None:
        super().__init__()
        self._gpu, self._wanted = gpu, wanted
        self._accepting: Child | None = None
        self.servers: list[Child] = []
        """Those whose processes have not ended."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            # A socket's name is short, whatever that of the temporary folder.
            stack.callback(os.close, folder := os.open(stack.enter_context(scratch_folder()), os.O_RDONLY))
            self._address = f"/proc/{os.getpid()}/fd/{folder}/socket"
            self._listener.bind(self._address)
            self._listener.listen(socket.SOMAXCONN)
            stack.callback(self._close_servers)
            toolchain.runtime_library()
            self._start_server()
            self.push(stack.pop_all())
        return self

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return shim.environment(inherited) | {shim.SOCKET_VARIABLE: self._address}

    def other_processes(self) -> list[str]:
        """Names those that have its environment, and do not end soon. They may be daemons, which never do."""
        everyone = psutil.process_iter(["environ", "name"])
        left = [each for each in everyone if (each.info["environ"] or {}).get(shim.SOCKET_VARIABLE) == self._address]
        for _ in range(_POLLS):
            if not (left := [each for each in left if _is_alive(each)]):
                break
            time.sleep(0.02)
        return sorted({each.info["name"] for each in left})

    def _close_servers(self) -> None:
        for server in filter(None, (*self.servers, self._accepting)):
            server.close()

    def _start_server(self) -> None:
        def environment(scratch: str) -> dict[str, str]:
            return os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": scratch}

        self._accepting = Child(f"{__package__}.server", environment, shared=[self._listener.fileno()])
        self._accepting.send(Accept(self._gpu, self._listener.fileno(), self._wanted))

    @property
    def is_idle(self) -> bool:
        """Whether no process is served, or waits to be."""
        watched: list[Child | socket.socket] = [self._listener, self._accepting or self._listener]
        return not self.servers and not select.select(watched, [], [], 0)[0]

    def messages(self, patience: float) -> Iterator[Message]:
        """Gives what has come, after waiting a while for anything. Raises `CannotCheck` if a server is lost."""
        watched: list[Child | socket.socket] = [*self.servers, self._accepting or self._listener]
        for ready in select.select(watched, [], [], patience)[0]:
            if isinstance(ready, socket.socket):
                self._start_server()
                continue
            try:
                message = ready.receive(lambda: Limits(_SECONDS))
            except (Crash, Killed) as loss:
                why = loss if isinstance(loss, Crash) else "it was killed; is the machine out of memory?"
                raise CannotCheck(f"the stand-in GPU failed: {why}") from None
            if ready is self._accepting:
                self.servers, self._accepting = [*self.servers, ready], None
            if isinstance(message, Tally):
                self.servers.remove(ready)
                ready.close()
            else:
                ready.send(None)
            if message is not None:
                yield message
