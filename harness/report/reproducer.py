"""Turns a case into one C file, for people who have an OpenCL loader and no pitchspec."""

import itertools
import shlex
from importlib.metadata import distribution, version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.backends import Backends
from pitchspec.device.errors import CannotCheck, NeedsSimulator, Unfit
from pitchspec.device.groups import NoteBook
from pitchspec.device.launch import IMAGE_CHANNELS, IMAGE_TYPES, Argument, Buffer, Local, SparseBuffer
from pitchspec.device.lowering import ASSEMBLY_OPTIONS
from pitchspec.device.notes import Misuse
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import Case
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
    simulated: bool


def reproducer(check: Check, case: Case, backends: Backends) -> Reproducer:
    """The case is run first, since some are launched in several ways, and the file must hold the one that fails."""
    space = next((space for space in map(CaseSpace, check.kernels()) if space.names_variant(case)), None)
    if space is None:
        raise CannotCheck("the case's op, layouts, types or defines are not those of any variant of the kernel")
    plan = space.read(case).with_settings(build="constants")
    try:
        try:
            executor = Executor(space.subject, backends)
            run = executor.run(plan, _TIMEOUT)
        except NeedsSimulator:
            executor = Executor(space.subject, backends.simulated())
            run = executor.run(plan, _TIMEOUT)
    except Unfit as error:
        raise CannotCheck(f"the case cannot run on this device: {error}") from None
    kind, executable = run.fault.kind if run.fault else "", executor.executable_for(plan)
    if run.fault and kind in ("bad_grid", "narrow_argument"):
        raise CannotCheck(f"there is no launch to export: {run.fault.message}")
    launch = executable.launch_of(run.workload.plan, run.workload.buffers, run.options)
    assert launch
    workloads = [Workload(plan, executable.arithmetic), run.workload] if kind == "unrepeatable" else [run.workload]
    misuse = run.outcome.notes.undefined_behaviour if run.outcome else None
    added = [_added(buffer, misuse) for buffer in launch.buffers[len(run.workload.buffers) :]]
    text = render(
        "reproducer.c.jinja",
        version=version("pitchspec"),
        case=str(case),
        seen=f"{executable.device.label}: {f'{kind}: {run.fault.message}' if run.fault else 'no fault'}",
        simulated=executable.device.simulator,
        tracks_uninitialised=kind == "uninitialised_value",
        launch=launch,
        assembly=any(call.program.options == ASSEMBLY_OPTIONS for call in launch.calls),
        programs=list(dict.fromkeys(call.program for call in launch.calls)),
        rounds=[[*(_buffer(workload, buffer) for buffer in workload.buffers), *added] for workload in workloads],
        string=_string,
        argument=_argument,
    )
    return Reproducer(text, run.fault, executable.device.label, executable.device.simulator)


def how_to_run(source: Path, simulated: bool) -> str:
    compile_it = f"to run it: cc {shlex.quote(str(source))} -o reproducer -ldl"
    if not simulated:
        return f"{compile_it} && ./reproducer"
    # The wheel has no `oclgrind` command, and only pyopencl's own loader lists it.
    bundled = Path(str(distribution("pyopencl").locate_file("pyopencl/.libs"))).glob("liboclgrind-rt-icd*.so")
    others = [
        f"or, with the bundled Oclgrind: OCL_ICD_VENDORS={shlex.quote(str(path))} ./reproducer" for path in bundled
    ]
    return "\n".join([f"{compile_it} && oclgrind ./reproducer", *others])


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


def _added(buffer: Buffer | SparseBuffer, misuse: Misuse | None) -> dict[str, object]:
    """One of the emulation's. It may end as anything, but for the words that would tell of an undefined use."""
    text, watched = (misuse.text, misuse.words) if misuse and isinstance(buffer, NoteBook) else ("", ())
    words = [(word, place in watched) for place, word in enumerate(buffer.data.view(np.uint32).tolist())]
    table = [
        Stretch(
            len(list(run)),
            word,
            (Rule.KEPT if kept else Rule.ANYTHING).name,
            0,
            0,
            f"the note that {text}" if kept else "",
        )
        for (word, kept), run in itertools.groupby(words)
    ]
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
