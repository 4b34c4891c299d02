"""The process that is the driver for one process of a program, and tells its parent what it finds."""

import queue
import socket
import struct
import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pitchspec.device.system.serving import die_of_error, serve

from .api import answer
from .clients import Addresses, Remote
from .driver import Driver
from .resident import Message, Resident
from .stand_in import StandIn

_ADDRESSES = struct.Struct(f"{len(Addresses._fields)}Q")


class Accept(NamedTuple):
    """The first request, which is answered once a process has connected. Each later one gets a `Message`."""

    gpu: StandIn
    listener: int
    wanted: tuple[str, str, int] | None


class Server:
    def __init__(self) -> None:
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def answer(self, request: Accept | None) -> Message | None:
        if request is None:
            return self._messages.get()
        executor = Resident(request.gpu, self._messages.put, request.wanted)
        with socket.socket(fileno=request.listener) as listener:
            control, _ = listener.accept()
        _start(partial(_serve_process, control, request.gpu, executor))
        return None


def _start(work: partial[None]) -> None:
    def run() -> None:
        try:
            work()
        except BaseException:
            die_of_error()

    threading.Thread(target=run, daemon=True).start()


def _serve_process(control: socket.socket, gpu: StandIn, executor: Resident) -> None:
    process, _, _ = struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    driver = None
    with suppress(ConnectionError):
        while (passed := socket.recv_fds(control, _ADDRESSES.size, 1))[0]:
            if not driver:
                client = Remote(Addresses(*_ADDRESSES.unpack(passed[0])), process)
                driver, executor.print = Driver(gpu, client, executor), client.print
            _start(partial(_serve_thread, client, driver, socket.socket(fileno=passed[1][0])))
    if driver and driver.lock.acquire(timeout=1):  # A launch may still run, though its host has been killed.
        driver.conclude()
    executor.conclude(driver.delayed.values() if driver else ())


def _serve_thread(client: Remote, driver: Driver, connection: socket.socket) -> None:
    with connection, suppress(EOFError, ConnectionError):
        client.serve(connection, partial(answer, driver))


if __name__ == "__main__":
    serve(Server().answer)
