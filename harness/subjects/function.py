"""A Python function as a subject. It is given arrays, launches what it likes, and returns arrays."""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pitchspec.device.backend import Backend
from pitchspec.device.backends import Backends
from pitchspec.device.devices import Device
from pitchspec.device.errors import CannotCheck, Crash, Unfit
from pitchspec.device.launch import Buffer, Outcome
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import DATA_KINDS
from pitchspec.harness.model.expression import parse
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions, Subject
from pitchspec.harness.ops.blame import UserError, blaming, file_of
from pitchspec.harness.ops.function import Caller
from pitchspec.reference.elements import Array

from .kernel.buffers import storage_conditions, unpadded_sides
from .kernel.entries import Entries
from .kernel.header import Entry
from .kernel.load import named_op
from .kernel.macros import Macros
from .kernel.variants import Variant, variants_of

FUNCTION_KEYS = (
    *("op", "op_parameters", "dtypes", "layouts", "tensor_views", "precondition", "features", "data"),
    *("rounding", "float_rounding", "accumulator", "tolerance", "nan_policy", "operation_order"),
)
"""The header keys that mean something without a source."""

_OPAQUE = "a function's launches are out of sight"
_PYTHON = Device(
    (0, 0), "the function", "", "Python", "", "function", "system", frozenset(), 1, 1, True, False, 2**31, 1
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionSubject(Subject):
    opaque: ClassVar[str] = _OPAQUE
    call: Caller
    file: str

    def executable(self, backend: Backend, limitations: Limitations) -> Executable:
        return _Call(self)


def function_subjects(function: Callable[..., Any], name: str, flags: Sequence[Entry]) -> list[Subject]:
    entries = Entries(named_op(name, flags), flags)
    return [_subject(function, name, entries, variant) for variant in variants_of(name, entries.op, flags)]


def _subject(function: Callable[..., Any], name: str, entries: Entries, variant: Variant) -> FunctionSubject:
    op, formats = entries.op, variant.formats
    if blocked := [operand for operand, form in formats.items() if not form.layout.plain]:
        raise CannotCheck(f"{name}: an array cannot be in the layout of {blocked[0]}, which is not plain")
    known = [*op.settings, *(operand.name for operand in op.operands if operand.is_output)]
    parameters = inspect.signature(function).parameters.values()
    named = [parameter.name for parameter in parameters if parameter.name in known]
    inputs = [operand for operand in op.operands if operand.role == "input"]
    if not any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
        places = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and p.name not in known for p in parameters)
        while len(inputs) > places and inputs[-1].flag:
            inputs.pop()
    macros = Macros({})
    stated = entries.expressions("precondition", 1, macros)
    told = [macro for macro in op.macros if any(f"{macro.lower()}_".startswith(f"{word}_") for word in named)]
    narrow = entries.narrowed([*told, *macros.origins, *(operand.flag for operand in inputs)], formats)
    absent = [parse(f"{o.flag} == 0") for o in op.operands if o.role == "input" and o not in inputs]
    views = entries.views(formats) or dict.fromkeys(formats, frozenset())
    views |= {operand.name: frozenset() for operand in op.operands if operand.is_output}
    conditions = [part for whole in stated for part in whole.conjuncts()]
    return FunctionSubject(
        name=variant.name,
        file_name=name,
        op=narrow.op,
        pinned=narrow.pinned,
        formats=formats,
        conditions=(*conditions, *narrow.conditions, *absent, *storage_conditions(op, formats, {}, {})),
        origins=macros.origins,
        features=frozenset(entries.words("features", sorted(op.features))),
        data=tuple(entries.words("data", DATA_KINDS) or DATA_KINDS),
        views=views,
        unpadded=unpadded_sides(op, views),
        call=Caller(function, [operand.name for operand in inputs], known),
        file=file_of(function),
        **entries.rules(formats, {}),
    )


class _Call(Executable):
    def __init__(self, subject: FunctionSubject) -> None:
        self._subject, self.device, self.arithmetic = subject, _PYTHON, subject.arithmetic(False)

    def launch(
        self,
        plan: Plan,
        buffers: Sequence[OperandBuffer],
        options: LaunchOptions,
        timeout: float,
        meanwhile: Callable[[], object] | None,
    ) -> Outcome:
        if not all(isinstance(buffer.memory, Buffer) and buffer.launch is None for buffer in buffers):
            raise Unfit("an operand is too large, or comes in parts")
        contents = {buffer.operand: buffer.memory.data.copy() for buffer in buffers}
        arrays = {buffer.operand: _array(plan, buffer, contents[buffer.operand]) for buffer in buffers}
        given = {name: array for name, array in arrays.items() if plan.roles[name] != "output"}
        start = time.perf_counter()
        try:
            with blaming(self._subject.file, self._subject.name):
                returned = self._subject.call({key: plan.values[key] for key in plan.contract.op.settings}, given)
        except UserError as error:
            raise Crash(str(error)) from None
        seconds = time.perf_counter() - start
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(plan.outputs):
            raise CannotCheck(f"it returned {len(results)} arrays, but the outputs are {', '.join(plan.outputs)}")
        for name, result in zip(plan.outputs, map(np.asarray, results), strict=True):
            if result.dtype != arrays[name].dtype:
                raise CannotCheck(f"it returned {result.dtype}, but {name} is {plan.tensors[name].dtype}; see `dtypes`")
            if result.squeeze().shape != arrays[name].squeeze().shape:
                raise BadLaunch("wrong_shape", f"{name} has the shape {result.shape}, expected {arrays[name].shape}")
            arrays[name][...] = result.reshape(arrays[name].shape)
        return Outcome(list(contents.values()), seconds=[seconds])


def _array(plan: Plan, buffer: OperandBuffer, content: Array) -> Array:
    """The operand in the op's shape, as a view of its poisoned memory. Blocks are items of their own."""
    tensor, storage = buffer.tensor, plan.storage[buffer.operand]
    if tensor.element.kind == "bool":
        content = content.view(np.bool_)
    axes = plan.shapes[buffer.operand]
    shape = [size if axis in storage.repeated else tensor.sizes.get(axis, 1) for axis, size in axes.items()]
    strides = [0 if axis in storage.repeated else tensor.pitches.get(axis, 1) * content.itemsize for axis in axes]
    return as_strided(content[buffer.start + tensor.offset() :].view(f"V{content.itemsize}"), shape, strides).view(
        content.dtype
    )


class _NoBackend:
    """A function brings its own device."""

    def __init__(self, device: Device | None = None) -> None:
        self._device = device

    @property
    def device(self) -> Device:
        return self._device or self.build()

    def build(self, *_: Any, **__: Any) -> NoReturn:
        raise CannotCheck(_OPAQUE)

    launch = assembly = build

    def start(self) -> None: ...

    def close(self) -> None: ...


def function_backends() -> Backends:
    return Backends(_NoBackend(_PYTHON), _NoBackend(), _NoBackend())
