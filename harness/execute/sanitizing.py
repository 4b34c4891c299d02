"""Runs a case under the sanitizer, and turns its reports into faults."""

from collections.abc import Iterator

import numpy as np

from pitchspec.device.causes import Cause, Use
from pitchspec.device.launch import Outcome, Report
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions
from pitchspec.reference.ops.bounds import Expected, finite_size

from .compare import Fault, judge, marks, whereabouts, wrong_output
from .execution import Execution, Launches
from .workload import Workload

MAX_WORK = 2**25
"""Of one launch. It takes about a second."""
_MOST_ULPS = 16
"""Of any built-in function."""
_HARMLESS = ("invalid_read", "invalid_access", "misaligned")
"""After these the rest of a launch still means something."""
_ARITHMETIC = ("overflow", "division_by_zero")


def options_for(plan: Plan) -> LaunchOptions:
    """Half of the seeds make arithmetic inexact. With the odd ones `mad` is fused, and work-groups are large."""
    seed = plan.values["seed"]
    return LaunchOptions(
        guarded=False, other_groups=True, inexact_seed=seed if seed % 4 > 1 else None, max_work=MAX_WORK
    )


def broken_rules(workload: Workload, outcome: Outcome) -> tuple[list[Fault], bool]:
    """One fault of each kind, up to the first that spoils what follows, and whether there is such a one."""
    faults: dict[str, Fault] = {}
    for report in outcome.reports:
        is_open = report.use == Use.result or (report.use == Use.branch and report.kind in _ARITHMETIC)
        if not is_open:
            faults.setdefault(report.kind, _fault(report, workload))
            if report.kind not in _HARMLESS:
                return list(faults.values()), True
    return list(faults.values()), False


def wrong_result(executable: Executable, launches: Launches, run: Execution, timeout: float) -> Fault | None:
    """What is wrong with the buffers that the sanitizer left, with the freedom of OpenCL's that brought it out."""
    assert run.outcome
    workload, options, outcome = run.workload, run.options, run.outcome
    if not (fault := judge(workload, outcome)):
        return None

    def again(changed: LaunchOptions) -> Fault | None:
        other = launches.launched(executable, changed, timeout)
        has_ended = other.outcome and not other.outcome.cut_short
        return wrong_result(executable, launches, other, timeout) if has_ended else fault

    undefined = [report for report in outcome.reports if report.use == Use.result]
    if any(report.cause == Cause.signed_overflow for report in undefined) and _leaves_int(workload):
        return again(options._replace(wraps=True))
    if culprit := next(_behind(fault, undefined, workload), None):
        return _fault(culprit, workload)
    if options.inexact_seed is not None:
        if exact := again(options._replace(inexact_seed=None)):
            return exact
        if fault.kind == "wrong_value" and not wrong_output(workload, outcome, _allowing_for_errors(workload)):
            return None
        freedom = "if division and the built-in functions err as far as OpenCL allows"
        return fault._replace(message=f"{freedom}: {fault.message}")
    sizes = " and ".join(map(str, executable.other_local_sizes(workload.plan))) if options.other_groups else ""
    if sizes and not again(options._replace(other_groups=False)):
        return fault._replace(message=f"with a local size of {sizes}, which the runtime may choose: {fault.message}")
    return fault


def _allowing_for_errors(workload: Workload) -> dict[str, Expected]:
    """The op's bound knows nothing of a kernel's own divisions and functions.

    A factor that is exactly 0 for the op, such as a sine, need not be so there. So any number may leak into any result.
    """
    inputs = [workload.plan.tensors[name].element.values(array) for name, array in workload.arrays.items()]
    widened = dict(workload.expected)
    for name, expected in workload.expected.items():
        if expected.radius is not None and expected.value.dtype.kind == "f":
            largest = max(finite_size(array).max(initial=0) for array in (*inputs, expected.value))
            leak = 4 * _MOST_ULPS * workload.arithmetic.unit * largest
            widened[name] = expected._replace(radius=_MOST_ULPS * expected.radius + leak)
    return widened


def _leaves_int(workload: Workload) -> bool:
    """Whether the op's own result, or a partial sum of its terms, may overflow."""
    return any(
        max(expected.largest_integer, np.abs(expected.value, dtype=np.float64).max(initial=0)) >= 2**31
        for expected in workload.expected.values()
    )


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
    items = " and ".join(map(str, report.work_items)).replace(",)", ")")
    text = report.text + (f", in work-item{'s' * (len(report.work_items) > 1)} {items}" if items else "")
    if report.buffer is None or report.buffer >= len(workload.buffers):
        return Fault(report.kind, text, None, report.source)
    buffer = workload.buffers[report.buffer]
    size, offset = buffer.tensor.element.bytes, report.offset
    if report.cause == Cause.out_of_bounds and offset >= 0:
        offset += report.size - 1  # A vector may run off the end.
    offset = offset // size - buffer.base
    return Fault(report.kind, f"{text}: {whereabouts(buffer, offset)}", marks(buffer, [offset]), report.source)
