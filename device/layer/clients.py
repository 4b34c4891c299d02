"""The host as the driver sees it: memory to read and write, and functions to call."""

import ctypes
import os
import socket
import struct
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from pitchspec.reference.elements import Array

WORDS = 14
"""The most arguments that a function of OpenCL has."""
_MESSAGE = struct.Struct(f"{2 + WORDS}Q")
_PAGE_BYTES = 4096
_Function = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 5)
Hook = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.POINTER(ctypes.c_uint64))


class Action(IntEnum):
    """What a message on a thread's socket asks for."""

    call = auto()
    return_ = auto()
    read = auto()
    write = auto()


class Addresses(NamedTuple):
    """Those of the shim's table, objects and functions."""

    dispatch: int
    platform: int
    device: int
    allocate: int
    free: int
    print: int
    is_mapped: int


class Client(ABC):
    def __init__(self, addresses: Addresses, process: int) -> None:
        self.addresses, self.process = addresses, process

    @abstractmethod
    def read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def read_into(self, address: int, target: Array) -> None:
        """Fills a dense array of bytes."""

    @abstractmethod
    def write(self, address: int, content: bytes | Array) -> None: ...

    @abstractmethod
    def call(self, function: int, *words: int) -> int: ...

    def flush(self) -> None:  # noqa: B027
        """Waits until what was written has arrived, so that the host's other threads see it."""

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"{count}Q", self.read(address, 8 * count)) if count else ()

    def store(self, address: int, form: str, *numbers: int) -> None:
        """Writes numbers to where a pointer of the host's points, unless that is null."""
        if address:
            self.write(address, struct.pack(form, *numbers))

    def string(self, address: int) -> str:
        """Reads a page at a time, since the next may not be there."""
        pieces = []
        while address:
            piece, end, _ = self.read(address, size := -address % _PAGE_BYTES or _PAGE_BYTES).partition(b"\0")
            pieces.append(piece)
            address = 0 if end else address + size
        return b"".join(pieces).decode(errors="surrogateescape")

    def properties(self, address: int) -> tuple[int, ...]:
        """Reads names and values in turn, with the 0 that ends them."""
        found: list[int] = []
        while address and (len(found) % 2 == 0 or found[-1]):
            found += self.words(address + 8 * len(found), 1)
        return tuple(found)

    def allocate(self, size: int) -> int:
        if not (address := self.call(self.addresses.allocate, size)):
            raise MemoryError
        return address

    def print(self, text: str) -> None:
        self.write(address := self.allocate(len(content := text.encode())), content)
        self.call(self.addresses.print, address, len(content))
        self.call(self.addresses.free, address)


class InProcess(Client):
    def __init__(self, shim: ctypes.CDLL) -> None:
        table = (ctypes.c_uint64 * len(Addresses._fields)).in_dll(shim, "pitchspec_addresses")
        super().__init__(Addresses(*table), os.getpid())

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def read_into(self, address: int, target: Array) -> None:
        ctypes.memmove(target.ctypes.data, address, target.nbytes)

    def write(self, address: int, content: bytes | Array) -> None:
        ctypes.memmove(address, content if isinstance(content, bytes) else content.ctypes.data, len(content))

    def call(self, function: int, *words: int) -> int:
        return int(_Function(function)(*(*words, 0, 0, 0)[:4]))


class _Line(threading.local):
    connection: socket.socket
    answer: Callable[[int, Sequence[int]], int]
    unsent: bytearray


class Remote(Client):
    """Another process. Each of its threads is served by one of ours, which is the only one that can reach it."""

    def __init__(self, addresses: Addresses, process: int) -> None:
        super().__init__(addresses, process)
        self._line = _Line()

    def serve(self, connection: socket.socket, answer: Callable[[int, Sequence[int]], int]) -> None:
        """Answers a thread's calls. Raises `EOFError` or `ConnectionError` when it has ended."""
        self._line.connection, self._line.answer, self._line.unsent = connection, answer, bytearray()
        self._until_return()

    def _until_return(self) -> int:
        while True:
            action, subject, *words = _MESSAGE.unpack(self._received(_MESSAGE.size))
            if action == Action.return_:
                return int(subject)
            self._queue(Action.return_, self._line.answer(subject, words))

    def _queue(self, action: Action, subject: int, *words: int) -> None:
        self._line.unsent += _MESSAGE.pack(action, subject, *words, *[0] * (WORDS - len(words)))

    def _flush(self) -> None:
        self._line.connection.sendall(self._line.unsent)
        self._line.unsent.clear()

    def _received(self, size: int) -> bytes:
        self._receive_into(memoryview(content := bytearray(size)))
        return bytes(content)

    def _receive_into(self, rest: memoryview) -> None:
        self._flush()
        while rest:
            if not (count := self._line.connection.recv_into(rest)):
                raise EOFError
            rest = rest[count:]

    def read(self, address: int, size: int) -> bytes:
        self._queue(Action.read, address, size)
        return self._received(size)

    def read_into(self, address: int, target: Array) -> None:
        self._queue(Action.read, address, target.nbytes)
        self._receive_into(target.data)

    def write(self, address: int, content: bytes | Array) -> None:
        self._queue(Action.write, address, len(content))
        if len(content) + len(self._line.unsent) < 2**16:
            self._line.unsent += bytes(content)
        else:
            self._flush()
            self._line.connection.sendall(content if isinstance(content, bytes) else content.data)

    def flush(self) -> None:
        self.read(self.addresses.platform, 1)

    def call(self, function: int, *words: int) -> int:
        self._queue(Action.call, function, *words)
        return self._until_return()
