"""The search on one subject: each detector in turn, until a case fails or the examples are spent."""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from pitchspec.device.backends import Backends
from pitchspec.device.code import Code
from pitchspec.device.errors import BuildError, CannotCheck, Declined, Unfit
from pitchspec.harness.diagnose.detours import Detours
from pitchspec.harness.diagnose.diagnosis import (
    CONFIRMING_TIMEOUT,
    BeyondStandIn,
    Diagnosis,
    NotHanging,
    RuntimeInDoubt,
)
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.simulation import CannotSimulate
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
_SIMULATED_SECONDS = 0.008
"""For each of a host's kernels, and each example."""
_ONLY_SIMULATED_SECONDS = 0.15
"""Likewise, for a kernel that runs nowhere else."""
MAX_DETOURS = 16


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
        self._replay_command = replay_command
        self.space = CaseSpace(subject)
        self._generator = Generator(self.space)
        self.limitations = Limitations(result.limitations)
        self._executor = Executor(subject, backends, self.limitations)
        self._build_budget = BuildBudget(self._generator, self._executor.executable)
        self._coverage = Coverage(self._generator, lambda plan: self._steering.takes(plan))
        self._leniency = Leniency(self.space, self._executor)
        self._seen: set[int] = set()
        self._shortfall = Shortfall(options, result)
        self._compiled: set[Code] = set()
        self._passed: Plan | None = None
        self._doubts: list[str] = []
        self._timeout = _TIMEOUT
        self._detours = Detours(self.space, self._executor)
        most_shapes = options.examples / _CASES_FOR_A_SHAPE if self._executor.executable.compiles_sizes else math.inf
        self._steering = Steering(self._generator, self._executor.executable.route, options.wanted, most_shapes)
        self.earlier: list[Finding] = []
        """The faults that the search has stepped round."""

    def may_suit_another_width(self, finding: Finding | None) -> bool:
        """Whether sub-groups were emulated at a width that nobody asked for, and that could matter to the verdict."""
        if not self._executor.any_width:
            return False
        if finding is None or finding.kind != "data_race":
            return True
        # A kernel that tells its sub-groups apart expects several, so a race is not excused by there being one.
        plan = self.space.read(Case.parse(finding.case))
        return not any("get_sub_group_id" in code.built_ins for code in self._executor.executable.codes(plan))

    def replay(self, case: Case, detector: str = "case", shrink: bool = False) -> Finding | None:
        """Run one given case. Raises `NotTaken` if the kernel does not take it."""
        plan = self.space.read(case)
        try:
            return self._attempt(plan, detector, shrink)
        except Unfit as error:
            raise NotTaken(f"the case cannot run on this device: {error}") from None

    def add(self, case: Case, detector: str) -> Finding | None:
        """Run a given case as one of the search's own. Raises `NotTaken` if it cannot be."""
        plan, has_host = self.space.read(case), self._executor.executable.has_host
        if time.time() > self._options.deadline:
            raise NotTaken("the time budget ended")
        if has_host and self._executor.executable.route(plan) is None:
            raise NotTaken("the library does not take it")
        try:
            return None if has_host and not self._steering.takes(plan) else self._ends_at(self._attempt(plan, detector))
        except (Unfit, Declined) as error:
            raise NotTaken(str(error)) from None

    def _attempt(self, plan: Plan, detector: str, shrink: bool = True) -> Finding | None:
        run = self._executor.run(plan, self._timeout if shrink else CONFIRMING_TIMEOUT)
        if (key := hash(plan.key)) not in self._seen:
            self._seen.add(key)
            self._result.cases += 1
            self._result.detectors[detector] = self._result.detectors.get(detector, 0) + 1
            self._note_kernels(plan)
        self._tick()
        if run.fault is None:
            self._coverage.add(run.workload)
            self._compiled.update(self._executor.executable_for(plan).codes(plan))
            self._passed = self._passed or plan
            is_users = not (self._options.tests_device or self._executor.executable.has_host)
            met = self._leniency.add(run) if self._options.explains and is_users else None
            return self._diagnosed(*met, detector) if met else None
        if run.fault.kind == "crash" and self._detours.has_crashed(plan):
            return None
        if self._detours.may_be_known(plan.values):
            detour = self._detours.around(plan)
            return self._attempt(detour, detector) if detour and self._steering.takes(detour) else None
        return self._diagnosed(plan, run.fault, detector, shrink)

    def _note_kernels(self, plan: Plan | None) -> None:
        result, executable = self._result, self._executor.executable
        result.kernels = sorted({*result.kernels, *((plan and executable.route(plan)) or ())})
        result.unreached = sorted(executable.created.difference(result.kernels))

    def step_round(self, known: Finding) -> bool:
        """Keep clear of this fault, and report no other form of it. Says whether there is a way to."""
        return self._detours.step_round(known)

    def _ends_at(self, finding: Finding | None) -> Finding | None:
        """The finding, unless the search steps round it and goes on."""
        if not (finding and self._options.keep_going):
            return finding
        self._result.findings = [*self.earlier, finding] if self._detours.is_new(finding) else list(self.earlier)
        if len(self._detours) + 1 == MAX_DETOURS:
            self._result.warnings.append(f"the search ended after stepping round {MAX_DETOURS} failures")
        elif not self._detours.step_round(finding):
            self._result.warnings.append("the search ended at the last fault, since no way round it was found")
        else:
            self.earlier = list(self._result.findings)
            return None
        *self.earlier, last = self._result.findings or [finding]
        return last

    def _diagnosed(self, plan: Plan, fault: Fault, detector: str, shrink: bool = True) -> Finding | None:
        diagnosis = Diagnosis(self.space, self._executor, 3 * self._timeout, self._detours.may_be_known)
        result = self._result
        found = self._signed(diagnosis.as_found(plan, fault, detector))
        if not (shrink and self._options.explains):
            return found
        before = result.status, result.reason
        if fault.kind != "hang":  # Should the run be cut short now, the fault is in its report.
            result.status, result.reason, result.findings = "failed", "", [*self.earlier, found]
            self._tick()
        try:
            found = self._signed(diagnosis.finding(plan, fault, detector, self._options.tests_device))
        except RuntimeInDoubt as doubt:
            (result.status, result.reason), result.findings = before, list(self.earlier)
            if not (
                self._options.keep_going and len(self._detours) + 1 < MAX_DETOURS and self._detours.add(doubt.plan)
            ):
                raise
            if isinstance(doubt, BeyondStandIn):
                case = self.space.case(doubt.plan)
                self.limitations.add(doubt.kind, f"cases such as '{case}' need {doubt}, and were not judged")
            else:
                self._doubts.append(str(doubt))
            return None
        except NotHanging:
            self._timeout *= 4
            if self._timeout > _MAX_TIMEOUT:
                raise CannotCheck(f"the kernel is too slow to check: {fault.message}") from None
            return self._attempt(plan, detector)
        return found

    def _signed(self, finding: Finding) -> Finding:
        return dataclasses.replace(finding, replay=self._replay_command(finding.case))

    def find_fault(self) -> Finding | None:
        options, subject = self._options, self.space.subject
        optional = {"huge": options.large, "index64": subject.index_bits == 64}
        chosen = [name for name in DETECTORS if optional.get(name, name in (options.detectors or DETECTORS))]
        chosen += [name for name in options.require if name not in chosen]
        first = self._first_plan()
        if self._executor.executable.has_host:
            is_taken = self._steering.explore()
            self._executor.executable.remember(self._steering.reachable)
            if not is_taken:
                self._note_kernels(None)
                raise Declined("the library takes no case of it")
        return self._each_detector(chosen, first)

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

    def _each_detector(self, chosen: Sequence[str], first: Plan) -> Finding | None:
        options, executor = self._options, self._executor
        if "oclgrind" in chosen:
            executor.backends.simulator.start()
        executor.prepare([first])
        executor.start(self._early("oclgrind", chosen), self._timeout)
        executor.executable.build(first)  # The first build is slow, and must not use up a detector's time.
        for place, name in enumerate(chosen):
            if place == 1:  # By now the builds that most cases share are made.
                self._early("constants", chosen)
            # Under a time limit each detector gets a part of what is left.
            until = time.time() + (options.deadline - time.time()) / (len(chosen) - place + 1)
            if finding := self._run_detector(name, self._quota(name), until):
                return finding
        return self._run_detector("shapes", options.examples - self._result.cases, options.deadline, "rest")

    def _quota(self, name: str) -> int:
        return math.ceil(DETECTORS[name].quota(self._options.examples))

    def _early(self, name: str, chosen: Sequence[str]) -> Sequence[Plan]:
        """The cases of a detector whose time goes to another process, with their builds begun long before its turn."""
        if name not in chosen or not self._executor.executable.queues or self._options.deadline < math.inf:
            return []
        detector, context = DETECTORS[name], self._context(name)
        plans = [] if detector.obstacle(context) else list(itertools.islice(detector.cases(context), self._quota(name)))
        if plans:
            with suppress(CannotCheck):  # It happens again in its turn.
                self._executor.prepare(plans)
        return plans

    def _context(self, name: str, turn: str = "") -> Context:
        seed = f"{self._options.seed} {name} {turn}"
        return Context(self._generator, self._executor, seed, self._coverage.tried, self._steering.takes)

    def _hardest_condition(self) -> str:
        broken = [self.space.broken(plan) for plan in self._generator.solver.samples]
        always = [condition for condition in self.space.conditions if all(condition in each for each in broken)]
        return " && ".join(map(str, always or self.space.subject.conditions))

    def _run_detector(self, name: str, count: int, until: float, turn: str = "") -> Finding | None:
        detector, result, context = DETECTORS[name], self._result, self._context(name, turn)
        if obstacle := (self.space.subject.opaque if detector.needs_launches else "") or detector.obstacle(context):
            result.not_run[name] = obstacle
            return None
        goal = result.cases + count
        plans: Iterator[Plan] = itertools.islice(detector.cases(context), max(0, 2 * count))
        if self._executor.executable.has_host:
            plans = self._steering.steered(plans, detector.grows)
        try:
            for plan in self._in_turn(plans, detector, lambda: goal - result.cases, until):
                try:
                    if name == "pages" and self._detours.has_crashed(plan):
                        continue
                    self._spare_slow_kernels(plan)
                    if finding := self._ends_at(self._attempt(plan, name)):
                        return finding
                except Declined:
                    continue
                except Unfit as error:
                    self._shortfall.unfit[name] = str(error)
                except BuildError:
                    if not detector.grows:
                        raise
                    self._shortfall.unfit[name] = "the kernel does not build at such sizes"
        except ProbeFailed as probe:
            if self._executor.simulates(probe.plan) and not self._executor.device.simulator:
                result.not_run[name] = "only Oclgrind can emulate its kernels, so the device's result proves nothing"
                return None
            if self._detours.may_be_known(probe.plan.values):
                return None
            finding = self._diagnosed(probe.plan, probe.fault, name)
            return self._ends_at(finding) if finding else self._run_detector(name, count, until, turn)
        except CannotSimulate as error:
            if self._executor.device.simulator:
                raise
            result.not_run[name] = str(error).partition("\n")[0].rstrip(":")
            return None
        if time.time() > until and result.cases < goal:
            self._shortfall.cut_short.add(name)
        if (
            name not in result.detectors
            and count > 0
            and (reason := self._shortfall.unfit.get(name, detector.if_empty))
        ):
            result.not_run[name] = reason
        return None

    def _spare_slow_kernels(self, plan: Plan) -> None:
        """One tile of a matrix product takes Oclgrind seconds. Each of a host's kernels still gets one case."""
        if self._executor.executable.has_host and self._executor.simulates(plan):
            spent = self._executor.simulation.executable.seconds
            seconds = [spent.get(name, 0) for name in self._executor.executable.route(plan) or ()]
            allowance = _SIMULATED_SECONDS if plan.values["launch"] == "oclgrind" else _ONLY_SIMULATED_SECONDS
            if seconds and all(seconds) and max(seconds) > allowance * self._options.examples:
                raise Unfit("a kernel has used up its time under Oclgrind")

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
        result.warnings += dict.fromkeys([*self._executor.executable.warnings, *self._executor.simulation.warnings])
        if self._doubts:
            raise CannotCheck(self._doubts[0])
        if result.findings:
            return
        result.warnings += self._leniency.warnings()
        self.limitations.extend(self._coverage.judging_gaps())
        if not searched:
            return
        self._shortfall.report()
        self._shortfall.refuse_an_empty_pass(bool(self._executor.simulation.parted_kernels), self._coverage.vacuous)
        result.warnings += self._coverage.never_varied()
        self.limitations.extend(self._coverage.search_gaps())
        assert self._passed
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
