"""Runs a case under the sanitizer, and turns its reports into faults."""

from collections.abc import Iterator

import numpy as np

from pitchspec.device.causes import Cause, Use
from pitchspec.device.launch import Report
from pitchspec.device.sanitizer.reports import ARITHMETIC, with_work_items
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.ops.bounds import Expected
from pitchspec.reference.ops.freedoms import may_overflow, with_inexact_steps

from .compare import Fault, judge, marks, whereabouts, wrong_output
from .execution import Execution, LaunchOptions
from .launcher import Launcher
from .workload import Workload

MAX_WORK = 2**25
"""The steps that one launch may take, which last about a second."""
SANITIZER_SECONDS = 30
"""The sanitizer's count of steps ends a launch long before this timeout."""
_HARMLESS = ("invalid_read", "invalid_access", "misaligned")
"""The kinds of report after which the rest of a launch still means something."""


def options_for(plan: Plan) -> LaunchOptions:
    """Half of the seeds make arithmetic inexact. With the odd ones `mad` is fused, and work-groups are large."""
    seed = plan.values["seed"]
    return LaunchOptions(
        guarded=False, other_groups=True, inexact_seed=seed if seed % 4 > 1 else None, max_work=MAX_WORK
    )


def broken_rules(run: Execution) -> tuple[list[Fault], bool]:
    """Gives one fault of each kind, up to the first that spoils what follows, and whether there is such a one."""
    faults: dict[str, Fault] = {}
    for report in run.outcome.reports if run.outcome else ():
        is_open = report.use == Use.result or (report.use == Use.branch and report.kind in ARITHMETIC)
        if not is_open:
            faults.setdefault(report.kind, _fault(report, run.workload))
            if report.kind not in _HARMLESS:
                return list(faults.values()), True
    return list(faults.values()), False


def wrong_result(sanitizer: Launcher, run: Execution) -> Fault | None:
    """Says what is wrong with the buffers that the sanitizer left, and which freedom of OpenCL's brought it out."""
    assert run.outcome
    workload, options, outcome = run.workload, run.options, run.outcome
    if not (fault := judge(workload, outcome)):
        return None if workload.plan.contract.op.judges_values else _undefined_output(run)

    def again(changed: LaunchOptions) -> Fault | None:
        other = sanitizer.start(workload, changed, SANITIZER_SECONDS)()
        return wrong_result(sanitizer, other) if other.outcome and not other.outcome.cut_short else fault

    undefined = [report for report in outcome.reports if report.use == Use.result]
    if any(report.cause == Cause.signed_overflow for report in undefined) and may_overflow(workload.expected.values()):
        return again(options._replace(tolerated=Cause.signed_overflow))
    if culprit := next(_behind(fault, undefined, workload), None):
        return _fault(culprit, workload)
    if options.inexact_seed is not None:
        if exact := again(options._replace(inexact_seed=None)):
            return exact
        if fault.kind == "wrong_value" and not wrong_output(workload, outcome, _allowing_for_errors(workload)):
            return None
        freedom = "if division and the built-in functions err as far as OpenCL allows"
        return fault._replace(message=f"{freedom}: {fault.message}", is_inexact=True)
    if options.other_groups and run.other_groups and not again(options._replace(other_groups=False)):
        return fault._replace(message=f"{run.other_groups}: {fault.message}")
    return fault


def wrong_with_zeros(sanitizer: Launcher, run: Execution) -> Fault | None:
    """Says what is wrong with the result if uninitialised values are 0, as a library may find that they are."""
    other = sanitizer.start(run.workload, run.options._replace(tolerated=Cause.uninitialised), SANITIZER_SECONDS)()
    return wrong_result(sanitizer, other) if other.outcome else other.fault


def _undefined_output(run: Execution) -> Fault | None:
    """With no op to say otherwise, each element of an output matters, and a sum may be meant to wrap round."""
    assert run.outcome
    outputs = [number for number, buffer in enumerate(run.workload.buffers) if buffer.is_output]
    results = (each for each in run.outcome.reports if each.use == Use.result and each.buffer in outputs)
    return next((_fault(each, run.workload) for each in results if each.cause != Cause.signed_overflow), None)


def _allowing_for_errors(workload: Workload) -> dict[str, Expected]:
    inputs = [workload.plan.tensors[name].element.values(array) for name, array in workload.arrays.items()]
    return {name: with_inexact_steps(each, inputs, workload.arithmetic) for name, each in workload.expected.items()}


def _behind(fault: Fault, undefined: list[Report], workload: Workload) -> Iterator[Report]:
    """The undefined results that may be the wrong ones. A library's buffers are not known as operands."""
    for report in undefined:
        if report.buffer is None or report.offsets is None:
            yield report
        elif fault.marks and (buffer := workload.buffers[report.buffer]).operand == fault.marks.operand:
            elements = report.offsets // buffer.tensor.element.bytes - buffer.base
            if len(wrong := report.offsets[np.isin(elements, fault.marks.wrong)]):
                yield report._replace(offset=int(wrong[0]))


def _fault(report: Report, workload: Workload) -> Fault:
    text = with_work_items(report)
    if report.buffer is None or report.buffer >= len(workload.buffers):
        return Fault(report.kind, text, None, report.source)
    buffer = workload.buffers[report.buffer]
    size, offset = buffer.tensor.element.bytes, report.offset
    if report.cause == Cause.out_of_bounds and offset >= 0:
        offset += report.size - 1  # A vector may run off the end.
    offset = offset // size - buffer.base
    return Fault(report.kind, f"{text}: {whereabouts(buffer, offset)}", marks(buffer, [offset]), report.source)
