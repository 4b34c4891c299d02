"""Finds libclblast, and calls it with operands in buffers of their own."""

import ctypes
import ctypes.util
import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from pitchspec.device.errors import CannotCheck, Crash, Declined, Unsupported
from pitchspec.harness.subjects.strided import Strided

from ..interface import Installation

_LACKS = (-1024, -2044, -2045)
"""The statuses for a routine, and for a precision, that is not implemented."""
"""The status for a size of 0, which CLBlast does not take."""
_ANY_DEVICE, _COPY_HOST_MEMORY, _REGION = 0xFFFFFFFF, 32, 0x1220
_PRECISIONS: dict[str, tuple[str, Any]] = {"f32": ("S", c_float), "f64": ("D", c_double)}


def install(path: Path | None) -> Installation:
    """`path` is the library, or a folder or a prefix that holds it."""
    conda = [Path(prefix)] if (prefix := os.environ.get("CONDA_PREFIX")) else []
    places = [path] if path else [*conda, *map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))]
    files = [
        file
        for place in places
        for folder in (".", "lib", "build")
        for file in sorted(place.glob(f"{folder}/libclblast.so*"))
    ]
    if found := next(filter(os.path.isfile, [*places, *files]), None):
        digest = hashlib.sha256(found.read_bytes()).hexdigest()[:12]
        return Installation(f"{found.resolve().name} {digest}", found.resolve())
    if path or not (name := ctypes.util.find_library("clblast")):
        where = f"in {path}" if path else "here; on Debian or Ubuntu: apt install libclblast1, or give its path"
        raise CannotCheck(f"there is no libclblast {where}")
    return Installation(name, Path(name))


class _Buffer(NamedTuple):
    whole: c_void_p
    inner: c_void_p
    """The sub-buffer between the guard bands."""


class Session:
    def __init__(self, installation: Installation) -> None:
        self._blast, self._cl = ctypes.CDLL(str(installation.location)), ctypes.CDLL("libOpenCL.so.1")
        cl, platform, device = self._cl, c_void_p(), c_void_p()
        for maker in (cl.clCreateContext, cl.clCreateCommandQueue, cl.clCreateBuffer, cl.clCreateSubBuffer):
            maker.restype = c_void_p
        cl.clGetPlatformIDs(1, byref(platform), None)
        cl.clGetDeviceIDs(platform, c_uint64(_ANY_DEVICE), 1, byref(device), None)
        self._context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
        self._queue = c_void_p(cl.clCreateCommandQueue(self._context, device, c_uint64(0), None))
        if not self._queue:
            raise CannotCheck("the stand-in device gives no queue")

    def call(
        self, name: str, arguments: Sequence[IntEnum | int | float | Strided], operands: Mapping[str, Strided]
    ) -> None:
        """`name` has `X` for the precision. An operand stands for its buffer and its offset."""
        if any(0 in operand.shape for operand in operands.values()):
            raise Declined("CLBlast takes no size of 0, and OpenCL has no empty buffer")
        cl, (letter, real) = self._cl, _PRECISIONS[operands["input0"].dtype]
        with ExitStack() as stack:
            buffers = {operand: self._upload(operand, stack) for operand in operands.values()}
            given: list[object] = []
            for each in arguments:
                if isinstance(each, Strided):
                    given += [buffers[each].inner, c_size_t(each.offset - each.guard)]
                else:
                    kind: Any = c_int if isinstance(each, IntEnum) else real if isinstance(each, float) else c_size_t
                    given.append(kind(each))
            function = f"CLBlast{name.replace('X', letter)}"
            if not hasattr(self._blast, function):
                raise Unsupported(f"this release has no {function}")
            status = getattr(self._blast, function)(*given, byref(self._queue), None)
            if status in _LACKS:
                raise Declined(f"{function} is not implemented")
            if status:
                raise Crash(f"{function} refuses a valid call with the status {status}")
            for operand, (whole, _) in buffers.items():
                cl.clEnqueueReadBuffer(self._queue, whole, 1, c_size_t(0), *_extent(operand), 0, None, None)

    def _upload(self, operand: Strided, stack: ExitStack) -> _Buffer:
        cl, guard = self._cl, operand.guard * operand.memory.itemsize
        whole = c_void_p(cl.clCreateBuffer(self._context, c_uint64(_COPY_HOST_MEMORY), *_extent(operand), None))
        region = (c_size_t * 2)(guard, operand.memory.nbytes - 2 * guard)
        inner = c_void_p(cl.clCreateSubBuffer(whole, c_uint64(0), _REGION, region, None))
        for buffer in (whole, inner):
            stack.callback(cl.clReleaseMemObject, buffer)
        return _Buffer(whole, inner)


def _extent(operand: Strided) -> tuple[c_size_t, c_void_p]:
    return c_size_t(operand.memory.nbytes), c_void_p(operand.memory.ctypes.data)
