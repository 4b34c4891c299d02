"""The search on one subject: each detector in turn, until a case fails or the examples are spent."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from pitchspec.device.backends import Backends
from pitchspec.device.code import Code
from pitchspec.device.errors import BuildError, CannotCheck, Declined, NothingToCheck, Unfit
from pitchspec.harness.diagnose.diagnosis import CONFIRMING_TIMEOUT, NotHanging
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution, fault_of
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Finding, Result
from pitchspec.harness.model.subject import Subject
from pitchspec.reference import SpecError

from .branches import source_gaps
from .build_budget import BuildBudget
from .context import Context
from .coverage import Coverage
from .detectors import DETECTORS, Detector
from .findings import Findings
from .large import ProbeFailed
from .leniency import Leniency
from .options import SearchOptions
from .pipeline import batches, pipelined
from .shortfall import Shortfall
from .steering import Steering

_TIMEOUT = 3.0
_MAX_TIMEOUT = 200
_BATCH, _BATCH_IN_TIME = 48, 8
"""Many builds at once would overrun a time budget."""
_CASES_FOR_A_SHAPE = 6


class Search:
    def __init__(
        self,
        subject: Subject,
        backends: Backends,
        options: SearchOptions,
        result: Result,
        tick: Callable[[], None],
        replay_command: Callable[[str], str] = lambda case: "",
    ) -> None:
        """The verdict is written into `result` as it forms, so that an interrupted run keeps what it has."""
        self._options, self._result, self._tick = options, result, tick
        self.space = CaseSpace(subject)
        self._generator = Generator(self.space)
        self.limitations = Limitations(result.limitations)
        backends = (
            Backends(backends.main) if options.tests_device and backends.main is not backends.sanitizer else backends
        )
        self._executor = Executor(subject, backends, self.limitations, options.deadline)
        self._build_budget = BuildBudget(self._generator, self._executor)
        self._coverage = Coverage(self._generator, lambda plan: self._steering.takes(plan))
        self._leniency = Leniency(self.space, self._executor)
        self._seen: set[int] = set()
        self._shortfall = Shortfall(options, result)
        self._compiled: set[Code] = set()
        self._passed: Plan | None = None
        self._judged: set[str] = set()
        """Those of a host's kernels that a case has passed with."""
        self._excused = 0
        self._timeout = _TIMEOUT
        self._findings = Findings(self.space, self._executor, options, result, tick, replay_command)
        most_shapes = options.examples / _CASES_FOR_A_SHAPE if self._executor.executable.compiles_sizes else math.inf
        self._steering = Steering(self._generator, self._executor.executable.route, options.wanted, most_shapes)
        self.first_cases: list[Case] = []
        """They are run before any that is drawn."""

    @property
    def ended(self) -> bool:
        """Whether a finding has ended the search."""
        return self._findings.ended

    def replay(self, case: Case) -> None:
        """Run one case, and report it as it stands. Raises `NotTaken` if the kernel does not take it."""
        run = self._given(case, "case")
        if run.fault:
            self._result.findings = [self._findings.as_found(self.space.read(case), run.fault, "case")]
        elif met := self._note_pass(run):
            self._result.findings = [self._findings.as_found(*met, "case")]

    def pin(self, cases: Sequence[Case]) -> None:
        """Run known failures. The search steps round those that still fail."""
        known = []
        for case in cases:
            try:
                fault = self._given(case, "known").fault
            except (CannotCheck, SpecError) as error:
                self.warn(LimitationKind.cases_not_run, f"a known failure could not be run: {error}")
                continue
            if fault:
                known.append(self._findings.pin(self.space.read(case), fault))
            else:
                self._result.unexpected_passes.append(str(case))
        for plan in (plan for fault in known for plan in fault.simpler_cases()):
            with suppress(Unfit):
                if not self.ended and self._steering.takes(plan):
                    self._attempt(plan, "known")

    def _given(self, case: Case, detector: str) -> Execution:
        try:
            return self._run(self.space.read(case), detector, CONFIRMING_TIMEOUT)
        except Unfit as error:
            raise NotTaken(f"the case cannot run on this device: {error}") from None

    def add(self, case: Case, detector: str) -> None:
        """Run a given case as one of the search's own. Raises `NotTaken` if it cannot be."""
        plan, has_host = self.space.read(case), self._executor.executable.has_host
        if has_host and self._executor.executable.route(plan) is None:
            raise NotTaken("the library does not take it")
        try:
            if not has_host or self._steering.takes(plan):
                self._attempt(plan, detector)
        except Unfit as error:
            raise NotTaken(f"the case cannot run on this device: {error}") from None

    def _attempt(self, plan: Plan, detector: str) -> None:
        """A case that a known fault spoils is run again with a change that avoids this fault."""
        if self._findings.would_crash(plan) or not self._is_judged(plan, detector):
            self._excused += 1
            if detour := next(filter(self._steering.takes, self._findings.detours(plan)), None):
                self._is_judged(detour, detector)

    def _is_judged(self, plan: Plan, detector: str) -> bool:
        """Run a case. Says whether it passed or gave a finding, and did not merely fail as a known fault does."""
        run = self._run(plan, detector, self._timeout).preferring(partial(self._is_new, plan))
        is_right = not run.fault or (run.values_right and not self._is_new(plan, run.fault))
        met = (plan, run.fault) if run.fault and not is_right else self._note_pass(run)
        return met is None or self._report(*met, detector)

    def _is_new(self, plan: Plan, fault: Fault) -> bool:
        return not self._findings.is_known(plan, fault)

    def _report(self, plan: Plan, fault: Fault, detector: str) -> bool:
        """Says whether the failure is more than a known fault."""
        if self._findings.is_known(plan, fault):
            return False
        try:
            self._findings.add(plan, fault, detector, 3 * self._timeout)
        except NotHanging:
            self._timeout *= 4
            if self._timeout > _MAX_TIMEOUT:
                raise CannotCheck(f"the kernel is too slow to check: {fault.message}") from None
            return self._is_judged(plan, detector)
        return True

    def _run(self, plan: Plan, detector: str, timeout: float) -> Execution:
        run = self._executor.run(plan, timeout)
        if (key := hash(plan.key)) not in self._seen:
            self._seen.add(key)
            self._result.cases += 1
            self._result.sanitized += run.sanitized
            self._result.detectors[detector] = self._result.detectors.get(detector, 0) + 1
            self._note_kernels(plan)
        self._tick()
        return run

    def _note_pass(self, run: Execution) -> tuple[Plan, Fault] | None:
        """Returns a fault, should one turn up while the case of a warning is shrunk."""
        plan, executable = run.workload.plan, self._executor.executable
        self._coverage.add(run.workload)
        self._compiled.update(self._executor.executable.codes(plan))
        self._passed = self._passed or plan
        self._judged.update(executable.route(plan) or ())
        is_users = not (self._options.tests_device or executable.has_host)
        return self._leniency.add(run) if self._options.explains and is_users else None

    def _note_kernels(self, plan: Plan | None) -> None:
        result, executable = self._result, self._executor.executable
        route = (plan and executable.route(plan)) or {}
        result.kernels = sorted({*result.kernels, *route})
        result.kernel_files |= {
            name: sorted({*files, *result.kernel_files.get(name, ())}) for name, files in route.items()
        }
        result.unreached = sorted(executable.created.difference(result.kernels))

    def _follow_crashes(self) -> None:
        """Run each case on which the host crashed while it was only asked what it would launch."""
        crashes, kinds = self._executor.executable.crashes, self.space.subject.data
        while crashes and not self.ended and time.time() < self._options.deadline:
            plan, crash = crashes.pop(0)
            plan = plan if plan.values["data"] in kinds else plan.with_settings(data=kinds[0])
            if not (self.space.broken(plan) or self._findings.is_known(plan, fault_of(crash))):
                with suppress(Unfit):
                    self._is_judged(plan, "host")

    def find_fault(self) -> Finding | None:
        """Run the detectors. Returns the first finding."""
        options, subject, executable = self._options, self.space.subject, self._executor.executable
        optional = {"huge": options.large, "index64": subject.index_bits == 64}
        chosen = [name for name in DETECTORS if optional.get(name, name in (options.detectors or DETECTORS))]
        chosen += [name for name in options.require if name not in chosen]
        first = self._first_plan()
        for case in self.first_cases:
            with suppress(NotTaken):
                if not self.ended:
                    self.add(case, "given")
        if executable.has_host and not self.ended:
            is_taken = self._steering.explore()
            executable.remember(self._steering.reachable)
            if not is_taken:
                self._note_kernels(None)
                raise Declined("the library takes no case of it")
            self._follow_crashes()
        if not self.ended:
            self._each_detector(chosen, first)
            self._try_remaining_kernels()
        return next(iter(self._result.findings), None)

    def _unjudged_kernels(self) -> list[str]:
        """Those that a host launches for some case, and that have neither passed a case nor a finding."""
        faulty = {name for finding in self._result.findings for name in finding.kernels}
        return sorted(self._steering.donors.keys() - self._judged - faulty - {""})

    def _try_remaining_kernels(self) -> None:
        """The examples may be fewer than a host's kernels, or all of one kernel's may have been unfit."""
        data = self.space.subject.data[0]
        for name in self._unjudged_kernels():
            for plan in list(self._steering.donors[name]):
                if name in self._judged or self.ended or time.time() > self._options.deadline:
                    break
                try:
                    self._attempt(plan.with_settings(data=data, launch="plain"), "shapes")
                except Unfit as error:
                    self._shortfall.unfit_kernels[name] = str(error)
        self._follow_crashes()

    def _first_plan(self) -> Plan:
        if (first := next(self._generator.plans("any", [2_000]), None)) is None:
            raise CannotCheck(f"no case was found that meets the precondition `{self._hardest_condition()}`")
        return first

    def prepare(self, cases: Sequence[Case] = ()) -> None:
        """Begin the builds of these cases, or else of the search's first. What goes wrong does so again in its turn."""
        plans = []
        for case in filter(self.space.names_variant, cases):
            with suppress(CannotCheck, SpecError):
                plans.append(self.space.read(case))
        with suppress(CannotCheck):
            if plans or not cases:
                self._executor.prepare(plans or [self._first_plan()])

    def _each_detector(self, chosen: Sequence[str], first: Plan) -> None:
        options, executor = self._options, self._executor
        executor.prepare([first])
        executor.build(first)  # The first build is slow, and must not use up a detector's time.
        needless = "pages" if executor.sanitizes else "unpadded"
        chosen = [name for name in chosen if name != needless or name in options.require]
        for place, name in enumerate(chosen):
            if place == 1:  # By now the builds that most cases share are made.
                self._build_early("constants", chosen)
            # Under a time limit each detector gets a part of what is left.
            until = time.time() + (options.deadline - time.time()) / (len(chosen) - place + 1)
            self._run_detector(name, self._quota(name), until)
            if self.ended:
                return
        self._run_detector("shapes", options.examples - self._result.cases, options.deadline, "rest")

    def _quota(self, name: str) -> int:
        return math.ceil(DETECTORS[name].quota(self._options.examples))

    def _build_early(self, name: str, chosen: Sequence[str]) -> None:
        """Begin the builds of a detector that needs many, long before its turn."""
        if name in chosen and self._executor.executable.queues and self._options.deadline == math.inf:
            plans = itertools.islice(DETECTORS[name].cases(self._context(name)), self._quota(name))
            self._executor.prepare(list(plans))

    def _context(self, name: str, turn: str = "") -> Context:
        seed = f"{self._options.seed} {name} {turn}"
        return Context(self._generator, self._executor, seed, self._coverage.tried, self._steering.takes, self._is_new)

    def _hardest_condition(self) -> str:
        broken = [self.space.broken(plan) for plan in self._generator.solver.samples]
        always = [condition for condition in self.space.conditions if all(condition in each for each in broken)]
        return " && ".join(map(str, always or self.space.subject.conditions))

    def _run_detector(self, name: str, count: int, until: float, turn: str = "") -> None:
        detector, result, context = DETECTORS[name], self._result, self._context(name, turn)
        if obstacle := (self.space.subject.opaque if detector.needs_launches else "") or detector.obstacle(context):
            result.not_run[name] = obstacle
            return
        goal = result.cases + count
        plans: Iterator[Plan] = itertools.islice(detector.cases(context), max(0, 2 * count))
        if self._executor.executable.has_host:
            plans = self._steering.steered(plans, detector.grows)
        try:
            for plan in self._in_turn(plans, detector, lambda: goal - result.cases, until):
                try:
                    self._attempt(plan, name)
                    self._follow_crashes()
                    if self.ended:
                        return
                except Declined:
                    continue
                except Unfit as error:
                    self._shortfall.unfit[name] = str(error)
                except BuildError:
                    if not detector.grows:
                        raise
                    self._shortfall.unfit[name] = "the kernel does not build at such sizes"
        except ProbeFailed as probe:
            if self._report(probe.plan, probe.fault, name) and not (self.ended or result.findings):
                self._run_detector(name, count, until, turn)
            return
        if time.time() > until and result.cases < goal:
            self._shortfall.cut_short.add(name)
        if (
            name not in result.detectors
            and count > 0
            and (reason := self._shortfall.unfit.get(name, detector.if_empty))
        ):
            result.not_run[name] = reason

    def _in_turn(
        self, plans: Iterator[Plan], detector: Detector, wanted: Callable[[], int], until: float
    ) -> Iterator[Plan]:
        """A case that repeats another, or cannot run, does not count, so more may be drawn in its place."""
        allowance, numbers = 24 + detector.extra_builds * wanted(), itertools.count(self._result.cases + 16)
        if detector.shares_builds:
            plans = (self._build_budget.within(allowance + next(numbers) / 16, plan) for plan in plans)
        while wanted() > 0 and (first := next(plans, None)):
            drawn = itertools.islice(itertools.chain([first], plans), wanted())
            most = _BATCH if until == math.inf else _BATCH_IN_TIME
            for plan in pipelined(batches(drawn, most), self._executor, self._timeout, until < math.inf):
                yield plan
                if time.time() > until:
                    return

    def conclude(self, searched: bool) -> None:
        """Say what was covered and what was not, and refuse a pass that would be empty."""
        result = self._result
        result.coverage = self._coverage.summary() if result.cases else {}
        result.warnings += dict.fromkeys(self._executor.warnings)
        if self._findings.doubts:
            raise CannotCheck(self._findings.doubts[0])
        if searched and not self.ended:
            self._shortfall.report_kernels(self._unjudged_kernels())
        if result.findings:
            return
        if self._executor.executable.has_host and self._passed and not (result.kernels or result.known):
            raise NothingToCheck("the library launched no kernel for it")
        if result.known:
            self._shortfall.report_known(self._excused, bool(self._passed))
        result.warnings += self._leniency.warnings()
        self.limitations.extend(self._coverage.judging_gaps())
        if not searched or (result.known and (self.ended or not self._passed)):
            return
        self._shortfall.report()
        if self._executor.sanitizes and result.cases and not result.sanitized:
            self.limitations.add(LimitationKind.not_sanitized, "the sanitizer finished no case")
        self._shortfall.refuse_an_empty_pass(self._coverage.vacuous)
        result.warnings += self._coverage.never_varied()
        self.limitations.extend(self._coverage.search_gaps())
        if not self._passed:
            raise CannotCheck("no case could be judged")
        self.limitations.extend(source_gaps(self.space.subject, self._compiled, self._passed, self._generator.solver))
        if borrowed := self._steering.borrowed:
            reason = f"{borrowed} cases reuse the compiled-in sizes of {len(self._steering.shapes)} others"
            self.limitations.add(LimitationKind.shared_builds, reason)
        if self._build_budget.borrowed:
            result.coverage["builds"] = f"{len(self._build_budget)}; other cases reuse their compiled-in sizes"
            reason = (
                f"{self._build_budget.borrowed} cases reuse the compiled-in sizes of {len(self._build_budget)} others"
            )
            self.limitations.add(LimitationKind.shared_builds, reason)

    def warn(self, kind: LimitationKind, reason: str) -> None:
        self._shortfall.warn(kind, reason)
