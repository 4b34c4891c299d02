"""Runs a case in the way that its `launch` setting names."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from pitchspec.device.errors import BuildError, CannotCheck, Unfit, Unsupported
from pitchspec.device.launch import Placement
from pitchspec.device.oclgrind import REPORTED_KINDS
from pitchspec.device.worker import Worker
from pitchspec.reference.selection.grids import default_local_size

from ..case import FILLS
from ..kernel.kernel import Kernel
from ..kernel.plan import Plan
from ..limitations import Limitations, Weakness
from .compare import Fault, bits, marks, output_of, whereabouts
from .rig import Manner, Rig, Run
from .simulation import CannotSimulate, Simulation


class Workers:
    """The processes that one device's checks share. Each starts when it is first needed."""

    def __init__(self, device: str | None) -> None:
        self.main = Worker(device)
        self.tracking = Worker("oclgrind")
        self.untracking = Worker("oclgrind", uninitialised=False)

    @cached_property
    def no_simulator(self) -> str:
        """Why Oclgrind cannot be used, if it cannot."""
        try:
            self.tracking.device  # noqa: B018
        except CannotCheck as error:
            reason = str(error).partition("\n")[0]
            return "Oclgrind is not installed" if reason.startswith("no device matches") else reason
        return ""

    def close(self) -> None:
        for worker in (self.main, self.tracking, self.untracking):
            worker.close()


class Launcher:
    def __init__(self, kernel: Kernel, workers: Workers, limitations: Limitations | None = None) -> None:
        self.limitations = limitations or Limitations()
        self.workers, self.rig = workers, Rig(kernel, workers.main, self.limitations)
        self.device = self.rig.device
        self.simulation = Simulation(kernel, workers.tracking, workers.untracking, self.limitations)
        self._needs_alignment = False

    def simulates(self, plan: Plan) -> bool:
        return bool(plan.values["launch"] == "oclgrind" or self.device.simulator)

    def rig_for(self, plan: Plan) -> Rig:
        return self.simulation.rig if self.simulates(plan) else self.rig

    def prepare(self, plans: Sequence[Plan]) -> None:
        """Build ahead. A build that fails does so again when its case is run."""
        with suppress(BuildError, Unsupported):
            self.rig_for(plans[0]).prepare(plans)

    def run(self, plan: Plan, patience: float) -> Run:
        launch = plan.values["launch"]
        if self.simulates(plan):
            return self._simulated(plan, patience)
        if launch == "repeat":
            return self._repeated(plan, patience)
        if launch != "plain":
            return self._between_pages(plan, patience, launch)
        return self._plain(plan, patience)

    def _simulated(self, plan: Plan, patience: float) -> Run:
        """Oclgrind is believed for its reports. Its arithmetic has defects, so a wrong value must be confirmed."""
        if self.workers.no_simulator:
            raise CannotCheck(f"the case needs Oclgrind: {self.workers.no_simulator}")
        try:
            local_size = _other_local_size(plan, self.simulation.rig)
            run = self.simulation.run(plan, local_size)
        except (BuildError, Unsupported) as error:
            raise error if self.device.simulator else CannotSimulate(str(error)) from None
        if run.fault is None or run.fault.kind in REPORTED_KINDS or self.device.simulator:
            return run
        native = self.rig.run(plan, patience, Manner(local_size=local_size))
        if native.fault is None:
            reason = f"Oclgrind gave a result that the device did not: {run.fault.kind}"
            self.limitations.add(Weakness.oclgrind_disagrees, reason)
        return native

    def _plain(self, plan: Plan, patience: float) -> Run:
        """A NaN that was read and carried through a sum looks just like one that was never overwritten."""
        run = self.rig.run(plan, patience)
        if run.fault and run.fault.kind == "unwritten" and plan.values["fill"] == "nan":
            try:
                finite = self.rig.run(plan.in_manner(fill="noise"), patience).fault
            except Unfit:
                return run
            if finite is None or finite.kind == "wrong_value":
                message = run.fault.message.replace(
                    "left the old content in", "the old content, a NaN, came through in"
                )
                return run._replace(fault=run.fault._replace(kind="stale_output_read", message=message))
        return run

    def _between_pages(self, plan: Plan, patience: float, placement: Placement) -> Run:
        if self.device.kind != "cpu":
            raise Unfit("protected pages need a CPU device")

        def placed(where: Placement) -> Run:
            return self.rig.run(plan, patience, Manner(guarded=False, placement=where))

        at_end = placement == "page_after"
        run = placed("page_after_aligned" if at_end and self._needs_alignment else placement)
        # A buffer that ends at a page does not start aligned, and a kernel may count on one that does.
        with suppress(Unfit):  # The fault then stands.
            if run.fault and at_end and not self._needs_alignment and placed("open_after").fault:
                run = placed("page_after_aligned")
                self._needs_alignment = run.fault is None
        if self._needs_alignment:
            reason = "the kernel needs aligned buffers, so a protected page may lie some bytes past a buffer's end"
            self.limitations.add(Weakness.alignment, reason)
        if run.fault and run.fault.kind == "crash":
            side = "after" if placement == "page_after" else "before"
            message = f"with a protected page just {side} each buffer, {run.fault.message}"
            return run._replace(fault=Fault("crash", message))
        return run

    def _repeated(self, plan: Plan, patience: float) -> Run:
        """Again over other old memory, which must change no bit; then in other work-groups, if they are free."""
        first = self.rig.run(plan, patience)
        if first.fault:
            return first
        fill = FILLS[(FILLS.index(plan.values["fill"]) + 1) % len(FILLS)]
        second = self.rig.run(plan.in_manner(fill=fill), patience)
        if second.fault:
            return second
        if self.rig.code(plan).uses_atomics:
            self.limitations.add(Weakness.atomics, "they may add in any order, so two launches need not agree in bits")
        elif fault := _difference(first, second):
            return second._replace(fault=fault)
        if other := _other_local_size(plan, self.rig):
            try:
                third = self.rig.run(plan, patience, Manner(local_size=other))
            except Unfit:
                self.limitations.add(Weakness.cases_not_run, "the device refused some of the local sizes to be tried")
                return first
            if third.fault:
                message = f"with a local size of {other}, which the runtime may choose: {third.fault.message}"
                return third._replace(fault=third.fault._replace(message=message))
        return first


def _other_local_size(plan: Plan, rig: Rig) -> tuple[int, ...] | None:
    """One that a runtime which is left the choice could make."""
    size = plan.global_size
    if plan.local_size or min(size) < 1 or rig.code(plan).attribute("reqd_work_group_size"):
        return None
    return default_local_size(size) if plan.values["seed"] % 2 else (1,) * len(size)


def _difference(first: Run, second: Run) -> Fault | None:
    assert first.outcome and second.outcome
    (slot, one), (_, other) = output_of(first.trial, first.outcome), output_of(second.trial, second.outcome)
    one, other = slot.logical(one), slot.logical(other)
    differs = (bits(one) != bits(other)) & ~(np.isnan(one) & np.isnan(other))
    if not differs.any():
        return None
    offsets = slot.tensor.offsets()[differs]
    message = (
        f"two launches with the same inputs disagree at {whereabouts(slot, int(offsets[0]))}: "
        f"{one[differs][0]!s}, then {other[differs][0]!s}"
    )
    return Fault("unrepeatable", message, marks(slot, offsets))
