"""Runs a case on the device, in the way that its `launch` setting names."""

from contextlib import suppress

import numpy as np

from pitchspec.device.errors import Unfit
from pitchspec.device.launch import Placement
from pitchspec.harness.model.case import FILLS
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions

from .compare import Fault, bits, marks, outputs_of, whereabouts
from .execution import PLAIN, Execution, Launches, execute


def is_guarded(plan: Plan) -> bool:
    """Guard bands would lie between a buffer and a protected page."""
    return plan.values["launch"] in ("plain", "repeat")


class OnDevice:
    def __init__(self, executable: Executable, limitations: Limitations) -> None:
        self.executable, self.limitations = executable, limitations
        self._needs_alignment = False

    def first_options(self, plan: Plan) -> LaunchOptions:
        if is_guarded(plan):
            return PLAIN
        aligned = plan.values["launch"] == "page_after" and self._needs_alignment
        return LaunchOptions(guarded=False, placement="page_after_aligned" if aligned else plan.values["launch"])

    def run(self, launches: Launches, timeout: float, divergent: bool, timed_runs: int) -> Execution:
        plan = launches.workload.plan
        if not is_guarded(plan) and self.executable.device.kind != "cpu":
            raise Unfit("protected pages need a CPU device")
        options = self.first_options(plan)._replace(divergent=divergent, timed_runs=timed_runs)
        way = {"plain": self._plain, "repeat": self._repeated}.get(plan.values["launch"], self._between_pages)
        return way(launches.judged(self.executable, options, timeout), plan, timeout)

    def _plain(self, run: Execution, plan: Plan, timeout: float) -> Execution:
        """A NaN that was read and carried through a sum looks just like one that was never overwritten."""
        if run.fault and run.fault.kind == "unwritten" and plan.values["fill"] == "nan":
            try:
                finite = execute(self.executable, plan.with_settings(fill="noise"), timeout).fault
            except Unfit:
                return run
            if finite is None or finite.kind == "wrong_value":
                message = run.fault.message.replace(
                    "left the old content in", "the old content, a NaN, came through in"
                )
                return run._replace(fault=run.fault._replace(kind="stale_output_read", message=message))
        return run

    def _between_pages(self, run: Execution, plan: Plan, timeout: float) -> Execution:
        def placed(where: Placement) -> Execution:
            return execute(self.executable, plan, timeout, LaunchOptions(guarded=False, placement=where))

        at_end = plan.values["launch"] == "page_after"
        # A buffer that ends at a page does not start aligned, and a kernel may count on one that does.
        with suppress(Unfit):  # The fault then stands.
            if run.fault and at_end and not self._needs_alignment and placed("open_after").fault:
                run = placed("page_after_aligned")
                self._needs_alignment = run.fault is None
        if self._needs_alignment:
            reason = "the kernel needs aligned buffers, so a protected page may lie some bytes past a buffer's end"
            self.limitations.add(LimitationKind.alignment, reason)
        if run.fault and run.fault.kind == "crash" and not run.fault.source:
            side = "after" if at_end else "before"
            message = f"with a protected page just {side} each buffer, {run.fault.message}"
            return run._replace(fault=run.fault._replace(message=message))
        return run

    def _repeated(self, first: Execution, plan: Plan, timeout: float) -> Execution:
        """Again over other old memory, which must change no bit; then in other work-groups, if they are free."""
        if first.fault:
            return first
        fill = FILLS[(FILLS.index(plan.values["fill"]) + 1) % len(FILLS)]
        second = execute(self.executable, plan.with_settings(fill=fill), timeout)
        if second.fault:
            return second
        if any(code.uses_atomics for code in self.executable.codes(plan)):
            self.limitations.add(
                LimitationKind.atomics, "they may add in any order, so two launches need not agree in bits"
            )
        elif fault := _difference(first, second):
            return second._replace(fault=fault)
        if other := " and ".join(map(str, self.executable.other_local_sizes(plan))):
            try:
                third = execute(self.executable, plan, timeout, LaunchOptions(other_groups=True))
            except Unfit:
                self.limitations.add(
                    LimitationKind.cases_not_run, "the device refused some of the local sizes to be tried"
                )
                return first
            if third.fault:
                message = f"with a local size of {other}, which the runtime may choose: {third.fault.message}"
                return third._replace(fault=third.fault._replace(message=message))
        return first


def _difference(first: Execution, second: Execution) -> Fault | None:
    assert first.outcome and second.outcome
    pairs = zip(outputs_of(first.workload, first.outcome), outputs_of(second.workload, second.outcome), strict=True)
    for (buffer, before), (_, after) in pairs:
        one, other = buffer.logical(before), buffer.logical(after)
        differs = (bits(one) != bits(other)) & ~(np.isnan(one) & np.isnan(other))
        if differs.any():
            offsets = buffer.tensor.offsets()[differs]
            message = (
                f"two launches with the same inputs disagree at {whereabouts(buffer, int(offsets[0]))}: "
                f"{one[differs][0]!s}, then {other[differs][0]!s}"
            )
            return Fault("unrepeatable", message, marks(buffer, offsets))
    return None
