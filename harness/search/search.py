"""The search on one subject: each detector in turn, until a case fails or the examples are spent."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from pitchspec.device.errors import BuildError, CannotCheck, Declined, Unfit
from pitchspec.harness.generate.space import NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.plan import Plan

from . import given
from .build_budget import BuildBudget
from .detector import Context, Detector
from .detectors import DETECTORS
from .growing import ProbeFailed
from .pipeline import batches, pipelined
from .trial import Trial

_BATCH, _BATCH_IN_TIME = 48, 8
"""The most cases that are built together. Many would overrun a time budget."""
_BATCH_AHEAD = 16
_LEAST_STEERED = 16


class Search:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.build_budget = BuildBudget(trial.generator, trial.executor)
        self.unfit: dict[str, str] = {}
        """Why a case of a detector could not run, by the detector."""
        self.unfit_kernels: dict[str, str] = {}
        """Why a case that launches one of a host's kernels could not run, by the kernel."""
        self.cut_short: set[str] = set()
        """The detectors whose time ended."""
        self._drawn: dict[tuple[str, str], Iterator[Plan]] = {}

    def run(self, first_cases: Sequence[Case] = ()) -> None:
        """Runs the given cases, and then the detectors."""
        trial, first = self.trial, self.first_plan()
        for case in first_cases:
            with suppress(NotTaken):
                if not trial.ended:
                    given.add(trial, case, "given")
        if not trial.ended:
            is_taken = trial.steering.explore()
            trial.executor.host.remember(trial.steering.reachable)
            if not is_taken:
                trial.note_kernels()
                raise Declined("the library declines every case of this op")
            trial.follow_crashes()
        if not trial.ended:
            self._each_detector(first)
            self._try_remaining_kernels()
            given.add_large(trial)

    def first_plan(self) -> Plan:
        space, generator = self.trial.space, self.trial.generator
        if first := next(generator.plans("any", [2_000]), None):
            return first
        broken = [space.broken(plan) for plan in generator.solver.samples]
        always = [condition for condition in space.conditions if all(condition in each for each in broken)]
        hardest = " && ".join(map(str, always or space.subject.conditions))
        raise CannotCheck(f"no case was found that meets the precondition `{hardest}`")

    def _each_detector(self, first: Plan) -> None:
        trial, options = self.trial, self.trial.options
        trial.executor.prepare([first])
        if options.deadline == math.inf:
            self._start_during_build(first)
        trial.executor.build(first)  # The first build is slow, and must not use up a detector's time.
        chosen = [name for name in DETECTORS if name in options.require or self._is_wanted(name)]
        for place, name in enumerate(chosen):
            # Under a time limit each detector gets a part of what is left.
            until = time.time() + (options.deadline - time.time()) / (len(chosen) - place + 1)
            self._run_detector(name, self._quota(DETECTORS[name]), until)
            if trial.ended:
                return
            if place == 0:  # Most faults have been found by now, and need not wait for these builds.
                trial.executor.prepare([plan for later in chosen[1:] for plan in self._with_own_builds(later)])
        self._run_detector("shapes", options.examples - trial.result.cases, options.deadline, "rest")

    def _start_during_build(self, first: Plan) -> None:
        """PoCL takes a second over its first build. Meanwhile the cases that will share it are made and sanitized."""
        executor, key = self.trial.executor, self.trial.executor.launcher.build_key
        for name, detector in DETECTORS.items():
            if not (detector.is_blind and executor.backends.main.is_building and self._is_wanted(name)):
                continue
            ahead, kept = itertools.tee(detector.cases(self._context(name)))
            try:
                for batch in batches(itertools.islice(ahead, self._quota(detector)), _BATCH_AHEAD):
                    shared = [plan for plan in batch if key(plan) == key(first)]
                    executor.start(shared, self.trial.timeout, on_device=False)
                    if not executor.backends.main.is_building:
                        break
            except Exception:  # It happens again in its turn, after any fault that comes before.
                return
            self._drawn[name, ""] = kept

    def _quota(self, detector: Detector) -> int:
        """A small share of a library's, or the ways round a known fault, may leave no examples to steer with."""
        trial, examples = self.trial, self.trial.options.examples
        least = max(_LEAST_STEERED, examples // 4) if trial.excused or not trial.options.is_users else 0
        quota = math.ceil(detector.quota(examples))
        return max(least, min(quota, examples - trial.result.cases)) if detector.adapts else quota

    def _with_own_builds(self, name: str) -> Iterator[Plan]:
        detector, context = DETECTORS[name], self._context(name)
        if detector.builds_each and not detector.obstacle(context):
            yield from itertools.islice(detector.cases(context), math.ceil(detector.quota(context.options.examples)))

    def _is_wanted(self, name: str) -> bool:
        detector, listed = DETECTORS[name], self.trial.options.detectors or DETECTORS
        return (detector.is_extra or name in listed) and detector.applies(self._context(name))

    def _context(self, name: str, turn: str = "") -> Context:
        trial, seed = self.trial, f"{self.trial.options.seed} {name} {turn}"
        return Context(
            trial.generator,
            trial.executor,
            trial.options,
            seed,
            trial.coverage.tried,
            trial.steering.takes,
            trial.is_new,
            trial.feedback,
            trial.steering.lightest,
        )

    def _run_detector(self, name: str, count: int, until: float, turn: str = "") -> None:
        trial, result = self.trial, self.trial.result
        detector, context = DETECTORS[name], self._context(name, turn)
        if obstacle := detector.obstacle(context):
            result.not_run[name] = obstacle
            return
        goal = result.cases + count
        drawn = self._drawn.pop((name, turn), None) or detector.cases(context)
        plans: Iterator[Plan] = itertools.islice(drawn, max(0, 2 * count))
        if not detector.adapts:
            plans = trial.steering.steered(plans, detector.grows)
            plans = self._in_turn(plans, detector, lambda: goal - result.cases, until)
        try:
            for plan in plans:
                self._attempt(plan, name)
                if trial.ended:
                    return
                if detector.adapts and (result.cases >= goal or time.time() > until):
                    break
        except ProbeFailed as probe:
            with suppress(Declined):
                if trial.report(probe.plan, probe.fault, name) and not (trial.ended or result.findings):
                    self._run_detector(name, count, until, turn)
            return
        if time.time() > until and result.cases < goal:
            self.cut_short.add(name)
        if name not in result.detectors and count > 0 and (reason := self.unfit.get(name, detector.if_empty)):
            result.not_run[name] = reason

    def _attempt(self, plan: Plan, detector: str) -> None:
        try:
            self.trial.attempt(plan, detector)
            self.trial.follow_crashes()
        except Declined:
            pass
        except Unfit as error:
            self.unfit[detector] = str(error)
        except BuildError:
            if not DETECTORS[detector].grows:
                raise
            self.unfit[detector] = "the kernel does not build at such sizes"

    def _in_turn(
        self, plans: Iterator[Plan], detector: Detector, wanted: Callable[[], int], until: float
    ) -> Iterator[Plan]:
        """A case that repeats another, or cannot run, does not count, so more may be drawn in its place."""
        trial = self.trial
        allowance, numbers = 24 + detector.extra_builds * wanted(), itertools.count(trial.result.cases + 16)
        if detector.shares_builds:
            plans = (self.build_budget.within(allowance + next(numbers) / 16, plan) for plan in plans)
        while wanted() > 0 and (first := next(plans, None)):
            drawn = itertools.islice(itertools.chain([first], plans), wanted())
            most = _BATCH if until == math.inf else _BATCH_IN_TIME
            for plan in pipelined(batches(drawn, most), trial.executor, trial.timeout, until < math.inf):
                yield plan
                if time.time() > until:
                    return

    def _try_remaining_kernels(self) -> None:
        """The examples may be fewer than a host's kernels, or all of one kernel's may have been unfit."""
        trial = self.trial
        for name in trial.unjudged_kernels():
            for plan in list(trial.steering.examples[name]):
                if name in trial.passed_kernels or trial.is_over:
                    break
                try:
                    trial.attempt(plan.with_settings(data=trial.space.subject.data[0], launch="plain"), "shapes")
                except Unfit as error:
                    self.unfit_kernels[name] = str(error)
        trial.follow_crashes()
