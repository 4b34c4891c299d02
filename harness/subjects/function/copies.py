"""A copy of a function in another process, on a stand-in, so that the sanitizer sees its launches."""

import io
import pickle
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cloudpickle

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Crash, Hang
from pitchspec.device.layer import shim
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.layer.stand_in import DEFAULT, find_gpu
from pitchspec.device.sanitizer import abi
from pitchspec.device.worker import copies
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.host import BadLaunch, Conversation, Host, Submission
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.ops.bounds import Arithmetic

from ..libraries.interface import Installation, Library, Routine
from ..libraries.messages import Invoke, Open
from ..libraries.process import LibraryProcess
from ..libraries.submissions import relayed, submission_of
from ..strided import laid_out
from .outputs import Call

_OF_THE_STAND_IN = ("past_device_limit", "bad_argument", "bad_grid")
"""The kinds of refusal that may come of the stand-in or of the copying, since the function's own device takes it."""


def uses_opencl() -> bool:
    """Says whether this process has loaded any OpenCL."""
    with suppress(OSError):
        return "libOpenCL" in Path("/proc/self/maps").read_text(errors="replace")
    return False


class CopyHost(Host):
    def __init__(self, call: Call, arithmetic: Arithmetic) -> None:
        self._call, self._arithmetic = call, arithmetic
        self.gpu = self._gpu = replace(find_gpu(DEFAULT), max_group=abi.MAX_GROUP, local_memory=2**21)
        self.warnings = self._warnings = set[str]()

    def arithmetic(self, device: Device) -> Arithmetic:
        return self._arithmetic

    @cached_property
    def _process(self) -> LibraryProcess:
        load = partial(_library, _pickled(self._call), sys.path)
        process = LibraryProcess(Open("its copy", load, Installation(""), self._gpu, shim.library(), False))
        weakref.finalize(self, process.close)
        return process

    def _submission(self, enqueued: Enqueued) -> Submission:
        return submission_of(enqueued, enqueued.entry, self._gpu, None)

    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        settings = {key: plan.values[key] for key in plan.contract.op.settings}
        call = self._process.invoke(Invoke(0, settings, laid_out(plan, buffers), "run"))
        try:
            return (yield from relayed(call, self._submission, buffers, lambda each: self._warnings.add(each.text)))
        except (BadLaunch, Crash, Hang) as error:
            if isinstance(error, BadLaunch) and error.kind not in _OF_THE_STAND_IN:
                raise
            raise CannotCheck(f"on the stand-in: {error}") from None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: object) -> Any:
        return copies.recipe(thing) or super().reducer_override(thing)


def _pickled(call: Call) -> bytes:
    """The function goes with the values that it uses. If one of those cannot, its module is imported anew."""
    module = sys.modules.get(getattr(call.function, "__module__", ""))
    for by_value in (module, None):
        if by_value:
            cloudpickle.register_pickle_by_value(by_value)
        try:
            _Pickler(content := io.BytesIO()).dump(call)
            return content.getvalue()
        except Exception as error:  # Users' objects may raise anything.
            failure = error
        finally:
            if by_value:
                cloudpickle.unregister_pickle_by_value(by_value)
    raise CannotCheck(f"it cannot be copied to another process: {failure}")


def _library(pickled: bytes, path: list[str]) -> Library:
    sys.path[:] = path
    call: Call = pickle.loads(pickled)
    return Library(routines=[Routine(call.name, "", call)], install=lambda _: Installation(""), open=lambda _: None)
