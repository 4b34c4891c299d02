"""The variants of a function, and the host that calls it in the user's own process."""

import dis
import inspect
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NoReturn

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Crash
from pitchspec.device.launch import Outcome
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.host import Conversation, Host
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.ops.function import Caller
from pitchspec.harness.user_code.blame import UserError
from pitchspec.reference.ops.bounds import Arithmetic

from ..header.comments import Entry
from ..header.contract import contract_fields
from ..header.entries import Entries
from ..header.variants import Variant, variants_of
from ..kernel.load import named_op
from ..strided import laid_out
from .copies import CopyHost, uses_opencl
from .outputs import Call

_OPAQUE = "a function makes its launches on a device of its own"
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
    call: Call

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
        call=Call(function, Caller(function, [operand.name for operand in inputs], known), op.operands, name),
    )


class _FunctionHost(Host):
    def __init__(self, subject: FunctionSubject) -> None:
        self._subject, self.shows_launches = subject, uses_opencl()

    @cached_property
    def for_sanitizer(self) -> Host:
        return CopyHost(self._subject.call, self._subject.arithmetic(False))

    def arithmetic(self, device: Device) -> Arithmetic:
        return self._subject.arithmetic(False)

    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        yield from ()
        operands = laid_out(plan, buffers)
        try:
            self._subject.call(None, {key: plan.values[key] for key in plan.contract.op.settings}, operands)
        except UserError as error:
            if _is_a_lack(error.__context__):
                raise CannotCheck(f"the function lacks what it needs to run: {error}") from None
            raise Crash(str(error)) from None
        self.shows_launches = self.shows_launches or uses_opencl()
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

    device, is_building = _PYTHON, False

    def build(self, *_: Any, **__: Any) -> NoReturn:
        raise CannotCheck(_OPAQUE)

    launch = enqueue = build

    def _nothing(self, *_: Any, **__: Any) -> None: ...

    start = require_sound = build_ahead = flush = cancel = close = _nothing
