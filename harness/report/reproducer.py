"""Turns a case into one C file, for people who have an OpenCL loader and no pitchspec."""

import shlex
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.backends import Backends
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import IMAGE_CHANNELS, IMAGE_TYPES, Argument, Buffer, Local, SparseBuffer
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.runs.tasks import Check

from .rendering import render
from .stretches import Rule, Stretch, stretches

_TIMEOUT = 3
_ESCAPES = {ord("\n"): "\\n", **{ord(sign): f"\\{sign}" for sign in '\\"?'}}


class Reproducer(NamedTuple):
    text: str
    fault: Fault | None
    """What pitchspec finds in the very launch that the file makes."""
    device: str
    unseen: Fault | None
    """What only the sanitizer finds in the case, and the file therefore cannot show."""


def reproducer(check: Check, case: Case, backends: Backends) -> Reproducer:
    """The case is run first, since some are launched in several ways, and the file must hold the one that fails."""
    space = next((space for space in map(CaseSpace, check.kernels()) if space.names_variant(case)), None)
    if space is None:
        raise CannotCheck("the case's op, layouts, types or defines are not those of any variant of the kernel")
    plan = space.read(case).with_settings(build="constants")
    try:
        both, executor = Executor(space.subject, backends), Executor(space.subject, Backends(backends.main))
        found = both.run(plan, _TIMEOUT)
        if both.executable.device.sanitizer or (found.outcome and found.outcome.divergent):
            raise CannotCheck("only the sanitizer can run this case, so there is no launch to export")
        run = _on_device(executor, plan, found.fault)
    except Unfit as error:
        raise CannotCheck(f"the case cannot run on this device: {error}") from None
    kind, executable = run.fault.kind if run.fault else "", executor.executable
    unseen = None if run.fault else found.fault
    seen = f"{kind}: {run.fault.message}" if run.fault else "no fault"
    if unseen:
        seen += f", but under its sanitizer {unseen.kind}: {unseen.message}"
    if run.fault and kind in ("bad_grid", "narrow_argument"):
        raise CannotCheck(f"there is no launch to export: {run.fault.message}")
    launch = executable.launch_of(run.workload.plan, run.workload.buffers, run.options)
    assert launch
    workloads = [Workload(plan, executable.arithmetic), run.workload] if kind == "unrepeatable" else [run.workload]
    added = [_added(buffer) for buffer in launch.buffers[len(run.workload.buffers) :]]
    text = render(
        "reproducer.c.jinja",
        version=version("pitchspec"),
        case=str(case),
        seen=f"{executable.device.label}: {seen}",
        launch=launch,
        programs=list(dict.fromkeys(call.program for call in launch.calls)),
        rounds=[[*(_buffer(workload, buffer) for buffer in workload.buffers), *added] for workload in workloads],
        string=_string,
        argument=_argument,
    )
    return Reproducer(text, run.fault, executable.device.label, unseen)


def _on_device(executor: Executor, plan: Plan, fault: Fault | None) -> Execution:
    """On a CPU, a protected page may show a stray read that changes no result."""
    run = executor.run(plan, _TIMEOUT)
    if fault and fault.kind.startswith("invalid") and not run.fault and executor.executable.device.kind == "cpu":
        paged = (executor.run(plan.with_settings(launch=side), _TIMEOUT) for side in ("page_after", "page_before"))
        return next((each for each in paged if each.fault), run)
    return run


def how_to_run(source: Path) -> str:
    return f"to run it: cc {shlex.quote(str(source))} -o reproducer -ldl && ./reproducer"


def _buffer(workload: Workload, buffer: OperandBuffer) -> dict[str, object]:
    table, element = stretches(workload, buffer), buffer.tensor.element
    image = buffer.memory.image if isinstance(buffer.memory, Buffer) else None
    return {
        "name": buffer.operand,
        "type": "U8" if element.block else element.name.upper(),
        "size": 1 if element.block else element.bytes,
        "length": sum(stretch.length for stretch in table),
        "guard": buffer.guard * element.bytes if element.block else buffer.guard,
        "image": (*image[:2], IMAGE_CHANNELS[image[2]], IMAGE_TYPES[element.name]) if image else (0, 0, 0, 0),
        "stretches": table,
    }


def _added(buffer: Buffer | SparseBuffer) -> dict[str, object]:
    """One of the emulation's, which is only read."""
    words = buffer.data.view(np.uint32).tolist()
    table = [Stretch(1, word, Rule.KEPT.name, 0, 0, "") for word in words]
    shape = {"size": 4, "length": len(words), "guard": 0, "image": (0, 0, 0, 0)}
    return {"name": "emulation", "type": "U32", **shape, "stretches": table}


def _string(text: str) -> str:
    """A C literal. Users' text goes nowhere else in the file, not even into a comment."""
    content = text.encode(errors="replace")
    return '"' + "".join(_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in content) + '"'


def _argument(argument: Argument) -> str:
    if isinstance(argument, Local):
        return f"{{LOCAL, {argument.size}, 0, 0}}"
    if isinstance(argument, np.generic):
        content = "".join(f"\\x{byte:02x}" for byte in argument.tobytes())
        return f'{{VALUE, {argument.itemsize}, 0, "{content}"}}'
    return "{ABSENT, 0, 0, 0}" if argument is None else f"{{BUFFER, 0, {argument}, 0}}"
