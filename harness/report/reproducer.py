"""Turns a case into one C file, for people who have an OpenCL loader and no pitchspec."""

import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import Argument, Buffer, Local
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution, Submitted
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.runs.tasks import Check
from pitchspec.harness.search.detectors import METHODS
from pitchspec.reference.ops.bounds import Arithmetic

from .chain import chain_of
from .rendering import c_string, render

_TIMEOUT = 3


class Reproducer(NamedTuple):
    text: str
    fault: Fault | None
    """What pitchspec finds in the very launch that the file makes."""
    device: str
    unseen: Fault | None
    """What only the sanitizer finds in the case, and the file therefore cannot show."""


def _space_of(checks: Sequence[Check], case: Case) -> CaseSpace:
    spaces = (CaseSpace(subject) for check in checks for subject in check.subjects())
    space = next((space for space in spaces if space.names_variant(case)), None)
    if space is None:
        raise CannotCheck("the case's op, layouts, types or defines are not those of any variant of the kernel")
    return space


def library_program(checks: Sequence[Check], case: Case) -> str:
    """Gives source that makes the case's call through the library's own API."""
    space = _space_of(checks, case)
    plan, host = space.read(case), space.subject.host(Limitations())
    if host.route(plan) is None:
        raise CannotCheck("the library declines the case")
    transcript = host.transcript(plan, Workload(plan, Arithmetic()).buffers)
    if not transcript:
        raise CannotCheck("--api needs a library that can write such a program, as ggml can")
    if not transcript.program:
        raise CannotCheck("the case's operands are too large for a source file")
    return transcript.program


def reproducer(checks: Sequence[Check], case: Case, backends: Backends) -> Reproducer:
    """The case is run first, since some are launched in several ways, and the file must hold the one that fails."""
    space = _space_of(checks, case)
    plan = space.read(case).with_settings(build="constants")
    try:
        both = Executor(space.subject, backends, METHODS)
        found = both.run(plan, _TIMEOUT)
        if both.launcher.device.sanitizer or found.divergent:
            raise CannotCheck("only the sanitizer can run this case, so there is no launch to export")
        executor = Executor(space.subject, Backends(backends.main), METHODS)
        run = _on_device(executor, plan, found.fault)
        is_repeated = run.fault and run.fault.kind == "unrepeatable"
        rounds = [*([chain_of(executor.launcher.execute(plan, _TIMEOUT))] if is_repeated else []), chain_of(run)]
    except Unfit as error:
        raise CannotCheck(f"the case cannot run on this device: {error}") from None
    if not (run.submitted and _is_in_a_launch(run)):
        raise CannotCheck(f"there is no launch to export: {run.fault.message if run.fault else 'the case needs none'}")
    if any(any(call.offset) for call in rounds[-1].calls) or any(map(_is_a_librarys_image, run.submitted)):
        raise CannotCheck("the library's launches have an image or a global offset, which this file cannot hold")
    if run.outcome and not rounds[-1].judges_outputs:
        raise CannotCheck("the library's host code makes the output from what its kernels leave, so no launch shows it")
    unseen, label = None if run.fault else found.fault, executor.launcher.device.label
    seen = f"{run.fault.kind}: {run.fault.message}" if run.fault else "no fault"
    if unseen:
        seen += f", but under its sanitizer {unseen.kind}: {unseen.message}"
    text = render(
        "reproducer.c.jinja",
        version=version("pitchspec"),
        case=str(case),
        seen=f"{label}: {seen}",
        placement=run.options.placement,
        calls=rounds[-1].calls,
        programs=list(dict.fromkeys(call.program for call in rounds[-1].calls)),
        rounds=[chain.tables for chain in rounds],
        string=c_string,
        argument=_argument,
    )
    return Reproducer(text, run.fault, label, unseen)


def _is_a_librarys_image(submitted: Submitted) -> bool:
    return any(isinstance(each, Buffer) and each.image and each.part_of for each in submitted.launch.buffers)


def _is_in_a_launch(run: Execution) -> bool:
    """Says whether the fault, if any, is of the kernels. A host may also crash, or describe a launch that cannot be."""
    if run.outcome or not run.fault:
        return True
    return not run.submitted[-1].outcome and run.fault.kind in ("crash", "hang", "write_outside")


def _on_device(executor: Executor, plan: Plan, fault: Fault | None) -> Execution:
    """Runs the case on the device alone. A protected page on a CPU may show a stray read that changes no result."""
    run = executor.run(plan, _TIMEOUT)
    if fault and fault.kind.startswith("invalid") and not run.fault and executor.launcher.device.kind == "cpu":
        paged = (executor.run(plan.with_settings(launch=side), _TIMEOUT) for side in ("page_after", "page_before"))
        return next((each for each in paged if each.fault), run)
    return run


def how_to_run(source: Path, under: str = "") -> str:
    return f"to run it: cc {shlex.quote(str(source))} -o reproducer -ldl && {under}./reproducer"


def _argument(argument: Argument) -> str:
    if isinstance(argument, Local):
        return f"{{LOCAL, {argument.size}, 0, 0}}"
    if isinstance(argument, np.generic):
        content = "".join(f"\\x{byte:02x}" for byte in argument.tobytes())
        return f'{{VALUE, {argument.itemsize}, 0, "{content}"}}'
    return "{ABSENT, 0, 0, 0}" if argument is None else f"{{BUFFER, 0, {argument}, 0}}"
