"""A Python function as a subject. It is given arrays, launches what it likes, and returns arrays."""

import dis
import inspect
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Crash
from pitchspec.device.launch import Outcome
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.host import BadLaunch, Conversation, Host
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.ops.function import Caller
from pitchspec.harness.user_code.blame import UserError, blaming, file_of
from pitchspec.reference.ops.bounds import Arithmetic

from .header.comments import Entry
from .header.contract import contract_fields
from .header.entries import Entries
from .header.variants import Variant, variants_of
from .kernel.load import named_op
from .strided import laid_out

_OPAQUE = "a function's launches are out of sight"
_NO_RUNTIME = (-1, -2, -3, -1001)
"""OpenCL's codes for a device, a compiler or a platform that is not there."""
_FINDERS = {"pyopencl": ("create_some_context", "choose_devices"), "ctypes": ("__init__", "__getitem__")}
"""The functions, by module, that raise an error with no such code when they find no device or no library."""
_PYTHON = Device(
    (0, 0), "the function", "", "Python", "", "function", "system", frozenset(), 1, 1, True, False, 2**31, 1
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionSubject(Subject):
    opaque: ClassVar[str] = _OPAQUE
    call: Caller
    file: str

    def host(self, limitations: Limitations) -> Host:
        return _FunctionHost(self)


def function_subjects(function: Callable[..., Any], name: str, flags: Sequence[Entry]) -> list[Subject]:
    entries = Entries(named_op(name, flags), flags)
    return [_subject(function, name, entries, variant) for variant in variants_of(name, entries.op, flags)]


def _subject(function: Callable[..., Any], name: str, entries: Entries, variant: Variant) -> FunctionSubject:
    op = entries.op
    known = [*op.settings, *(operand.name for operand in op.operands if operand.is_output)]
    parameters = inspect.signature(function).parameters.values()
    named = [parameter.name for parameter in parameters if parameter.name in known]
    inputs = [operand for operand in op.operands if operand.role == "input"]
    if not any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
        places = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and p.name not in known for p in parameters)
        while len(inputs) > places and inputs[-1].flag:
            inputs.pop()
    named_macros = [macro for macro in op.macros if any(f"{macro.lower()}_".startswith(f"{word}_") for word in named)]
    return FunctionSubject(
        **contract_fields(entries, variant, named_macros, inputs, [o.name for o in op.operands if o.is_output]),
        file_name=name,
        call=Caller(function, [operand.name for operand in inputs], known),
        file=file_of(function),
    )


class _FunctionHost(Host):
    def __init__(self, subject: FunctionSubject) -> None:
        self._subject = subject

    def arithmetic(self, device: Device) -> Arithmetic:
        return self._subject.arithmetic(False)

    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        yield from ()
        operands = laid_out(plan, buffers)
        arrays = {name: operand.array for name, operand in operands.items()}
        given = {name: array for name, array in arrays.items() if plan.roles[name] != "output"}
        try:
            with blaming(self._subject.file, self._subject.name):
                returned = self._subject.call({key: plan.values[key] for key in plan.contract.op.settings}, given)
        except UserError as error:
            if _is_a_lack(error.__context__):
                raise CannotCheck(f"the function lacks what it needs to run: {error}") from None
            raise Crash(str(error)) from None
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(plan.outputs):
            raise CannotCheck(f"it returned {len(results)} arrays, but the outputs are {', '.join(plan.outputs)}")
        for name, result in zip(plan.outputs, map(np.asarray, results), strict=True):
            if result.dtype != arrays[name].dtype:
                raise CannotCheck(f"it returned {result.dtype}, but {name} is {plan.tensors[name].dtype}; see `dtypes`")
            if result.squeeze().shape != arrays[name].squeeze().shape:
                raise BadLaunch("wrong_shape", f"{name} has the shape {result.shape}, expected {arrays[name].shape}")
            arrays[name][...] = result.reshape(arrays[name].shape)
        return Outcome([operands[buffer.operand].memory for buffer in buffers])


def _is_a_lack(error: BaseException | None) -> bool:
    """Whether the error says that the machine has no OpenCL, module or library for the function to call."""
    if error is None:
        return False
    if isinstance(error, ImportError | CannotCheck):
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(frame.f_code.co_name in _FINDERS.get(frame.f_globals.get("__name__", ""), ()) for frame in frames):
        return True
    with suppress(AttributeError):  # An error that pyopencl makes of a text has no code.
        if type(error).__module__.startswith("pyopencl") and error.code in _NO_RUNTIME:  # type: ignore[attr-defined]
            return True
    return _is_a_lack(error.__cause__ or (error.__context__ if _is_deliberate(error) else None))


def _is_deliberate(error: BaseException) -> bool:
    """Whether it comes of a `raise`, and so restates any error that was being handled. A slip in a handler does not."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return last is not None and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


class NoBackend:
    """A function brings its own device."""

    device = _PYTHON

    def build(self, *_: Any, **__: Any) -> NoReturn:
        raise CannotCheck(_OPAQUE)

    launch = enqueue = build

    def _nothing(self, *_: Any, **__: Any) -> None: ...

    start = require_sound = build_ahead = flush = cancel = close = _nothing
