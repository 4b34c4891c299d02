"""The Python side of layer.c. It runs in the host's process."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from pitchspec.device.runtimes import own_runtime
from pitchspec.device.system.serving import die_of_error
from pitchspec.reference.elements import Array

from ..launch import Local


class Enqueued(NamedTuple):
    """One launch of a host's, with all that is needed to run it alone."""

    text: str
    options: str
    entry: str
    arguments: list[int | bytes | Local]
    """A plain int is the index of a buffer. One that was never set is `Local(0)`."""
    buffers: list[Array]
    """The buffers as bytes. In the host's process they are the buffers' own memory."""
    offset: tuple[int, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None


class Listener(Protocol):
    def accepts(self, text: str, options: str) -> bool: ...

    def kernel_names(self, text: str, options: str) -> list[str]: ...

    def created(self, text: str, entry: str) -> None: ...

    def launch(self, enqueued: Enqueued) -> None: ...


class _Argument(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("value", c_void_p), ("memory", c_void_p), ("memory_size", c_size_t))


class _Answer(ctypes.Structure):
    _fields_ = (("query", c_size_t), ("size", c_size_t), ("value", c_char_p))


_SIZES = POINTER(c_size_t)
_HOOKS = (
    CFUNCTYPE(c_int, c_char_p, c_char_p),
    CFUNCTYPE(c_char_p, c_char_p, c_char_p),
    CFUNCTYPE(None, c_char_p, c_char_p),
    CFUNCTYPE(None, c_char_p, c_char_p, c_char_p, c_uint, POINTER(_Argument), c_uint, _SIZES, _SIZES, _SIZES),
)
_kept: list[object] = []
"""What the layer points to."""


def install(layer: Path, answers: Mapping[int, bytes], listener: Listener) -> None:
    """Makes the stand-in the only device that whatever this process loads can find. Any thread may call."""
    for name in ("OCL_ICD_FILENAMES", "OPENCL_LAYER_PATH"):
        os.environ.pop(name, None)
    # The loader splits its list of layers at colons, so it gets a name for the file that has none.
    alias = f"/proc/{os.getpid()}/fd/{os.open(layer, os.O_RDONLY)}"
    os.environ.update(OPENCL_LAYERS=alias, OCL_ICD_VENDORS=str(own_runtime.icd_file()))
    library = ctypes.CDLL(str(layer))
    table = (_Answer * len(answers)).in_dll(library, "pitchspec_answers")
    table[:] = [_Answer(query, len(value), value) for query, value in answers.items()]
    names: dict[int, ctypes.Array[ctypes.c_char]] = {}

    def kernel_names(text: str, options: str) -> int:
        names[threading.get_ident()] = ctypes.create_string_buffer(
            ";".join(listener.kernel_names(text, options)).encode()
        )
        return ctypes.addressof(names[threading.get_ident()])

    functions: Any = (
        listener.accepts,
        kernel_names,
        listener.created,
        lambda *given: listener.launch(_enqueued(*given)),
    )
    hooks = [kind(_as_hook(function)) for kind, function in zip(_HOOKS, functions, strict=True)]
    (c_void_p * len(hooks)).in_dll(library, "pitchspec_hooks")[:] = [ctypes.cast(hook, c_void_p) for hook in hooks]
    _kept.extend((table, answers, hooks))
    # A library that asks for the loader by name then gets this one, which takes layers.
    ctypes.CDLL(str(own_runtime.prefix() / "lib/libOpenCL.so.1"), ctypes.RTLD_GLOBAL)


def _as_hook(function: Callable[..., object]) -> Callable[..., object]:
    def hook(*given: object) -> object:
        try:
            return function(*(item.decode(errors="replace") if isinstance(item, bytes) else item for item in given))
        except BaseException:  # ctypes would let the host go on as if the launch had been made.
            die_of_error()

    return hook


def _enqueued(text: str, options: str, entry: str, count: int, given: Any, axes: int, *sizes: Any) -> Enqueued:
    arguments: list[int | bytes | Local] = []
    buffers: dict[int, Array] = {}
    for each in given[:count]:
        if each.memory:
            buffers[each.memory] = np.frombuffer((ctypes.c_char * each.memory_size).from_address(each.memory), np.uint8)
            arguments.append(list(buffers).index(each.memory))
        else:
            arguments.append(ctypes.string_at(each.value, each.size) if each.value else Local(each.size))
    offset, global_size, local_size = (tuple(size[:axes]) if size else () for size in sizes)
    return Enqueued(text, options, entry, arguments, list(buffers.values()), offset, global_size, local_size or None)
