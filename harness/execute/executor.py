"""Runs a case in the way that its `launch` setting names."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from pitchspec.device.backends import Backends
from pitchspec.device.errors import BuildError, CannotCheck, NeedsSimulator, Unfit, Unsupported
from pitchspec.device.launch import Placement
from pitchspec.device.oclgrind import REPORTED_KINDS
from pitchspec.harness.model.case import FILLS
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions, Subject

from .ahead import Ahead
from .compare import Fault, bits, marks, outputs_of, whereabouts
from .execution import MISUSE, PLAIN, Execution, execute
from .simulation import CannotSimulate, Simulation

_OPINIONS = 2
"""So many failures are put to Oclgrind at once, to learn whether the emulation is at fault."""
_MOST_PARTED = 20_000


class Executor:
    def __init__(
        self, subject: Subject, backends: Backends, limitations: Limitations | None = None, deadline: float = math.inf
    ) -> None:
        self.limitations = limitations or Limitations()
        self.deadline = deadline
        """By `time.time`. No variation of a failing case is tried after it."""
        self.backends, self.executable = backends, subject.executable(backends.main, self.limitations)
        self.device = self.executable.device
        self._ahead = Ahead()
        self.simulation = Simulation(
            subject, backends.simulator, backends.plain_simulator, self.limitations, self._ahead
        )
        self._needs_alignment = False
        self._opinions: Counter[tuple[str, ...]] = Counter()

    @property
    def any_width(self) -> bool:
        return self.executable.any_width or self.simulation.any_width

    def simulates(self, plan: Plan) -> bool:
        return bool(plan.values["launch"] == "oclgrind" or self.device.simulator or self._is_parted(plan))

    def _is_parted(self, plan: Plan) -> bool:
        return bool(parted := self.simulation.parted_kernels) and not parted.isdisjoint(self._kernels(plan))

    def _kernels(self, plan: Plan) -> tuple[str, ...]:
        return tuple(self.executable.route(plan) or ())

    def executable_for(self, plan: Plan) -> Executable:
        return self.simulation.executable if self.simulates(plan) else self.executable

    def prepare(self, plans: Sequence[Plan]) -> None:
        """Begin their builds. A build that fails does so again when its case is run."""
        with suppress(BuildError, Unsupported):
            self.executable_for(plans[0]).prepare(plans)

    def start(self, plans: Sequence[Plan], timeout: float) -> None:
        """Queue the first launch that `run` will make of each."""
        for plan in plans if self.executable.queues else ():
            if not self.simulates(plan):
                self._ahead.start(self.executable, plan, timeout, self._first_options(plan))
            elif not self.backends.no_simulator:
                with suppress(Unsupported):
                    self.simulation.start(plan)
        self.backends.flush()

    def _first_options(self, plan: Plan) -> LaunchOptions:
        launch = plan.values["launch"]
        if launch in ("plain", "repeat"):
            return PLAIN
        aligned = launch == "page_after" and self._needs_alignment
        return LaunchOptions(guarded=False, placement="page_after_aligned" if aligned else launch)

    def run(self, plan: Plan, timeout: float) -> Execution:
        """Raises `NeedsSimulator` if the device's failure may be that of the emulation."""
        if self.simulates(plan):
            return self._simulated(plan, timeout)
        run = self._on_device(plan, timeout)
        if run.fault:
            self.backends.cancel()  # Its diagnosis comes first, and the search may end with it.
        if run.fault and self.executable.emulates_sub_groups and not self.backends.no_simulator:
            self._refuse_if_parted(plan)
            self._opinions[self._kernels(plan)] += 1
            if self._opinions[self._kernels(plan)] <= _OPINIONS:
                with suppress(CannotCheck, Unfit):
                    self.second_opinion(plan)
        return self._simulated(plan, timeout) if self.simulates(plan) else run

    def second_opinion(self, plan: Plan) -> Fault | None:
        """Oclgrind's, on a case that failed."""
        simulate = partial(self.simulation.simulate, plan.with_settings(launch="oclgrind"), timeout=3)
        fault = simulate().fault or (simulate(guarded=True).fault if self.executable.has_host else None)
        self._refuse_if_parted(plan)
        return fault

    def _refuse_if_parted(self, plan: Plan) -> None:
        if self.simulation.parted and self.executable.emulates_sub_groups and not self.simulates(plan):
            raise NeedsSimulator(plan)

    def _on_device(self, plan: Plan, timeout: float) -> Execution:
        launch = plan.values["launch"]
        if launch == "repeat":
            return self._repeated(plan, timeout)
        if launch != "plain":
            return self._between_pages(plan, timeout, launch)
        return self._plain(plan, timeout)

    def _simulated(self, plan: Plan, timeout: float) -> Execution:
        """Oclgrind is believed for its reports. Its arithmetic has defects, so a wrong value must be confirmed."""
        if self.backends.no_simulator:
            raise CannotCheck(f"the case needs Oclgrind: {self.backends.no_simulator}")
        if self._is_parted(plan) and max(plan.work, plan.span) > _MOST_PARTED:
            raise Unfit("it is too large for Oclgrind, which alone can run its kernels")
        try:
            guarded = self.executable.has_host and plan.values["launch"] == "plain"
            run = self.simulation.simulate(plan, other_groups=True, guarded=guarded)
        except (BuildError, Unsupported) as error:
            raise error if self.device.simulator else CannotSimulate(str(error)) from None
        if run.fault is None or run.fault.kind in (*REPORTED_KINDS, MISUSE):
            return run
        if self.simulation.needs_lock_step:
            raise Unfit("its lanes must run in step, or be read while idle, as only a GPU's can")
        if self.device.simulator:
            return run
        if self.simulation.parted or self._is_parted(plan):  # The device's emulation could not confirm it.
            return run
        native = execute(self.executable, plan, timeout, LaunchOptions(other_groups=True))
        if native.fault is None:
            reason = f"Oclgrind gave a result that the device did not: {run.fault.kind}"
            self.limitations.add(LimitationKind.oclgrind_disagrees, reason)
        return native

    def _plain(self, plan: Plan, timeout: float) -> Execution:
        """A NaN that was read and carried through a sum looks just like one that was never overwritten."""
        run = self._ahead.execute(self.executable, plan, timeout)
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

    def _between_pages(self, plan: Plan, timeout: float, placement: Placement) -> Execution:
        if self.device.kind != "cpu":
            raise Unfit("protected pages need a CPU device")

        def placed(where: Placement) -> Execution:
            return execute(self.executable, plan, timeout, LaunchOptions(guarded=False, placement=where))

        at_end = placement == "page_after"
        run = self._ahead.execute(self.executable, plan, timeout, self._first_options(plan))
        # A buffer that ends at a page does not start aligned, and a kernel may count on one that does.
        with suppress(Unfit):  # The fault then stands.
            if run.fault and at_end and not self._needs_alignment and placed("open_after").fault:
                run = placed("page_after_aligned")
                self._needs_alignment = run.fault is None
        if self._needs_alignment:
            reason = "the kernel needs aligned buffers, so a protected page may lie some bytes past a buffer's end"
            self.limitations.add(LimitationKind.alignment, reason)
        if run.fault and run.fault.kind == "crash" and not run.fault.source:
            side = "after" if placement == "page_after" else "before"
            message = f"with a protected page just {side} each buffer, {run.fault.message}"
            return run._replace(fault=run.fault._replace(message=message))
        return run

    def _repeated(self, plan: Plan, timeout: float) -> Execution:
        """Again over other old memory, which must change no bit; then in other work-groups, if they are free."""
        first = self._ahead.execute(self.executable, plan, timeout)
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
