"""A case under Oclgrind, whose reports are turned into faults once its known false ones are ruled out."""

import re

from pitchspec.device import oclgrind
from pitchspec.device.backend import Backend
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import Report
from pitchspec.device.notes import Flag
from pitchspec.device.process import MAX_LOG_BYTES
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions, Subject
from pitchspec.reference.elements import element_type

from .ahead import Ahead
from .compare import Fault, marks, whereabouts
from .execution import MISUSE, Execution, execute

_TIMEOUT, _HOSTED_TIMEOUT = 30, 10
_EXACT = LaunchOptions(guarded=False)
"""Guard bands would hide over-reads."""


class CannotSimulate(CannotCheck):
    """The kernel is beyond Oclgrind. That says nothing against it."""


class Simulation:
    def __init__(
        self, subject: Subject, simulator: Backend, plain: Backend, limitations: Limitations, ahead: Ahead
    ) -> None:
        """`simulator` follows uninitialised values. That gives up on some valid code, which then goes to `plain`."""
        self._subject, self._backends, self._limitations = subject, (simulator, plain), limitations
        self._ahead, self._tracks = ahead, True
        self._executables: dict[bool, Executable] = {}
        self._warnings: dict[str, None] = {}
        self.needs_lock_step = False
        """Whether the last case did."""
        self.parted = False
        """Whether work-items were seen to make different sub-group calls, which no other runtime can emulate."""

    @property
    def executable(self) -> Executable:
        if self._tracks not in self._executables:
            self._executables[self._tracks] = self._subject.executable(
                self._backends[not self._tracks], self._limitations
            )
        return self._executables[self._tracks]

    @property
    def warnings(self) -> list[str]:
        return [*self._warnings, *(line for executable in self._executables.values() for line in executable.warnings)]

    @property
    def parted_kernels(self) -> set[str]:
        """A host has other kernels, so its search stays on the device, and only these come here."""
        return {name for executable in self._executables.values() for name in executable.parted}

    @property
    def any_width(self) -> bool:
        return any(executable.any_width for executable in self._executables.values())

    def start(self, plan: Plan) -> None:
        """Ahead of `simulate` with other groups."""
        options = _EXACT._replace(other_groups=True, poison_variables=not self._tracks)
        self._ahead.start(self.executable, plan, _TIMEOUT, options)

    def simulate(
        self, plan: Plan, other_groups: bool = False, timeout: float = _TIMEOUT, guarded: bool = False
    ) -> Execution:
        """A host may round its buffers up, and then Oclgrind sees a short stray write only if they are `guarded`."""
        timeout = min(timeout, _HOSTED_TIMEOUT) if self.executable.has_host else timeout
        options = _EXACT._replace(other_groups=other_groups, guarded=guarded)
        run = self._ahead.execute(self.executable, plan, timeout, options._replace(poison_variables=not self._tracks))
        if run.outcome is None and run.fault and run.fault.kind not in ("crash", "hang"):
            return run
        if run.fault and run.fault.kind == "hang":
            raise Unfit("it was too slow under Oclgrind")
        if not self.executable.has_host:
            self.parted |= bool(run.outcome and Flag.parted in run.outcome.notes.flags)
        self.needs_lock_step = bool(run.outcome and run.outcome.needs_lock_step)
        reports = run.outcome.reports if run.outcome else []
        trouble = oclgrind.gave_up(run.outcome.log) if run.outcome else "it crashed"
        if run.outcome and len(run.outcome.log) >= MAX_LOG_BYTES:
            trouble = "its log is too long to read"
        for report in reports:
            if report.kind != "uninitialised_value" or (not trouble and self._is_real(report, run)):
                return run._replace(fault=self._fault(report, run))
        if trouble and self._tracks:
            self._tracks = False
            reason = "Oclgrind cannot follow uninitialised values here, so variables were started as NaN"
            self._limitations.add(LimitationKind.uninitialised_values, reason)
            return self.simulate(plan, other_groups, timeout, guarded)
        if trouble:
            raise CannotSimulate(f"Oclgrind cannot run this kernel: {trouble}")
        if run.fault and run.fault.kind == MISUSE:
            return run
        if run.fault and not self._tracks and not execute(self.executable, plan, timeout, options).fault:
            message = f"with every variable started as NaN or the like: {run.fault.message}"
            return run._replace(fault=run.fault._replace(kind="uninitialised_value", message=message))
        return run

    def _is_real(self, report: Report, run: Execution) -> bool:
        """Oclgrind takes a vector with one unset lane for unset, and minds a branch whose result is thrown away."""
        has_aggregates = any(code.uses_aggregates for code in self.executable.codes(run.workload.plan))
        if run.fault or ("global memory" in report.text and not has_aggregates):
            return True
        if execute(self.executable, run.workload.plan, _TIMEOUT, _EXACT._replace(poison_variables=True)).fault:
            return True
        warning = f"Oclgrind saw an uninitialised value that did not reach the output: {report.source}"
        self._warnings[warning] = None
        return False

    def _fault(self, report: Report, run: Execution) -> Fault:
        assert run.outcome
        text = report.text[0].lower() + report.text[1:]
        numbers = run.outcome.numbers[: len(run.workload.buffers)]
        if report.buffer not in numbers:
            return Fault(report.kind, f"Oclgrind found: {text}", None, report.source)
        buffer = run.workload.buffers[numbers.index(report.buffer)]
        offset = report.offset // element_type(buffer.tensor.dtype).bytes - buffer.base
        size = re.search(r"of size (\d+)", text)
        if report.kind.startswith("invalid") and size and 0 <= offset < len(buffer.memory.data):
            offset += (int(size[1]) - 1) // element_type(buffer.tensor.dtype).bytes  # A vector that runs off the end.
        text = re.sub(" (at|to|from) global memory", "", text)
        message = f"Oclgrind found: {text} at {whereabouts(buffer, offset)}"
        return Fault(report.kind, message, marks(buffer, [offset]), report.source)
