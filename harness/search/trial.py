"""The trial of one subject: it runs the cases that it is given, and keeps the record of what passed and what failed."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.diagnose.diagnosis import NotHanging
from pitchspec.harness.diagnose.peer import refuse_invalid
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution, fault_of
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.subject import Subject

from .coverage import Coverage
from .detectors import METHODS
from .dropped_nans import DroppedNans
from .feedback import Feedback
from .findings import Findings
from .lines import Lines
from .options import SearchOptions
from .steering import Steering, kernel_of

_TIMEOUT = 3.0
_MAX_TIMEOUT = 200
_CASES_FOR_A_SHAPE = 6


class Trial:
    def __init__(
        self,
        subject: Subject,
        backends: Backends,
        options: SearchOptions,
        result: Result,
        tick: Callable[[], None] = lambda: None,
        replay_command: Callable[[str], str] = lambda case: "",
    ) -> None:
        """The verdict is written into `result` as it forms, so that an interrupted run keeps what it has."""
        self.options, self.result, self._tick = options, result, tick
        self.space = CaseSpace(subject)
        self.generator, self.limitations = Generator(self.space), Limitations(result.limitations)
        if options.tests_device and backends.main is not backends.sanitizer:
            backends = Backends(backends.main)
        self.executor = Executor(subject, backends, METHODS, self.limitations, options.deadline)
        host = self.executor.host
        most_shapes = options.examples / _CASES_FOR_A_SHAPE if host.compiles_sizes else math.inf
        self.steering = Steering(self.generator, host, options.wanted, most_shapes)
        self.coverage = Coverage(self.generator, self.steering.takes)
        self.feedback, self.lines = Feedback(self.space), Lines()
        self.dropped_nans = DroppedNans(self.space, self.executor)
        self.findings = Findings(self.space, self.executor, self.feedback, options, result, tick, replay_command)
        self.timeout = _TIMEOUT
        self.first_pass: Plan | None = None
        self.has_launched = False
        self.passed_kernels: set[str] = set()
        """The variants of kernels that a host has chosen for a case that passed, and whose values told."""
        self.excused = 0
        """How many cases a known fault has spoiled."""
        self._seen: set[int] = set()
        self._explained_aborts: set[str] = set()
        """The places where the host aborts after a mistake, which is then the finding."""

    @property
    def ended(self) -> bool:
        """Whether a finding has ended the trial."""
        return self.findings.ended

    @property
    def is_over(self) -> bool:
        return self.ended or time.time() > self.options.deadline

    def attempt(self, plan: Plan, detector: str) -> None:
        """Runs a case. One that a known fault spoils is run again with a change that avoids this fault."""
        if plan.is_dry:
            if fault := self.run(plan, detector, self.timeout).fault:
                self.findings.add_dry(plan, fault, detector)
            return
        found = len(self.result.findings)
        is_judged = not self.findings.would_crash(plan) and self._is_judged(plan, detector)
        if len(self.result.findings) > found and not self.is_over:
            # Shrinking may have slid onto another fault, and the case may have had two.
            is_judged = not self.findings.would_crash(plan) and self._is_judged(plan, detector)
        if not (is_judged or self.ended):
            self.excused += 1
            if other := next(filter(self.steering.takes, self.findings.workarounds(plan)), None):
                self._is_judged(other, detector)

    def _is_judged(self, plan: Plan, detector: str) -> bool:
        """Runs a case, and says whether it passed or gave a finding, and did not merely fail as a known fault does."""
        run = self.run(plan, detector, self.timeout).preferring(partial(self.is_new, plan))
        is_right = not run.fault or (run.fault.is_harmless and not self.is_new(plan, run.fault))
        met = (plan, run.fault) if run.fault and not is_right else self.note_pass(run)
        return met is None or self.report(*met, detector)

    def is_new(self, plan: Plan, fault: Fault) -> bool:
        return not self.findings.is_known(plan, fault)

    def report(self, plan: Plan, fault: Fault, detector: str) -> bool:
        """Makes a finding of a failure, unless it is a known fault's, and says whether it is more than that."""
        if self.findings.is_known(plan, fault):
            return False
        refuse_invalid(self.executor, plan, self.timeout)
        try:
            self.findings.add(plan, fault, detector, 3 * self.timeout)
        except NotHanging:
            self.timeout *= 4
            if self.timeout > _MAX_TIMEOUT:
                raise CannotCheck(f"the kernel is too slow to check: {fault.message}") from None
            return self._is_judged(plan, detector)
        return True

    def run(self, plan: Plan, detector: str, timeout: float) -> Execution:
        """Runs a case and counts it, but leaves its verdict to the caller."""
        run, result = self.executor.run(plan, timeout), self.result
        if (key := hash(plan.key)) not in self._seen:
            self._seen.add(key)
            result.cases += 1
            result.sanitized += run.sanitized
            result.detectors[detector] = result.detectors.get(detector, 0) + 1
            self.lines.add(run)
            route = None if plan.is_dry else self.executor.host.route(plan)
            for name, (files, _) in (route or {}).items():
                result.kernel_files[name] = sorted({*files, *result.kernel_files.get(name, ())})
            self.note_kernels()
        self.feedback.add(run)
        self._tick()
        return run

    def note_kernels(self) -> None:
        self.result.kernels = sorted(self.result.kernel_files)
        self.result.unreached = sorted(self.executor.host.created.difference(self.result.kernels))

    def note_pass(self, run: Execution) -> tuple[Plan, Fault] | None:
        """Records a case that passed. Returns a fault, should one turn up while the case of a warning is shrunk."""
        if (plan := run.workload.plan).is_dry:
            self.limitations.add(LimitationKind.cases_not_run, "with launch=dry, no kernel is run")
            return None
        if self.coverage.add(run.workload):
            self.passed_kernels.update(self.steering.variants(plan))
        self.feedback.add_pass(run)
        self.first_pass = self.first_pass or plan
        self.has_launched |= bool(run.submitted)
        return self.dropped_nans.add(run) if self.options.explains and self.options.is_users else None

    def follow_crashes(self) -> None:
        """Runs each case on which the host crashed while it was only asked what it would launch."""
        kinds = self.space.subject.data
        while not self.is_over and (crashed := self.executor.host.take_crash()):
            (plan, crash), found = crashed, len(self.result.findings)
            if plan.is_dry or (fault := fault_of(crash)).source in self._explained_aborts:
                continue
            plan = plan if plan.values["data"] in kinds else plan.with_settings(data=kinds[0])
            if not (self.space.broken(plan) or self.findings.is_known(plan, fault)):
                with suppress(Unfit):
                    if not self._is_judged(plan, "host") or len(self.result.findings) > found:
                        self._explained_aborts.update(filter(None, [fault.source]))

    def unjudged_kernels(self, plan: Plan | None = None) -> list[str]:
        """Names the variants that the host chooses for this case or any, with neither a pass nor a finding so far."""
        faulty = {name for finding in self.result.findings for name in finding.kernels}
        route = self.executor.host.route  # A kernel may have been chosen only for calls that have proved invalid.
        chosen = (
            name for name, plans in self.steering.examples.items() if any(route(each) is not None for each in plans)
        )
        unjudged = set(self.steering.variants(plan) if plan else chosen) - self.passed_kernels - {""}
        return sorted(variant for variant in unjudged if kernel_of(variant) not in faulty)

    def warn(self, kind: LimitationKind, reason: str) -> None:
        self.result.warnings.append(reason)
        self.limitations.add(kind, reason)
