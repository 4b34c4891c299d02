"""Tries variations of a failing case, within a budget that is counted and not timed, so that results repeat."""

import time
from collections.abc import Callable, Hashable

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.plan import Plan

_TIMEOUT = 0.4
_COSTS = {"crash": 60, "hang": 110}
_BUILD_COST = 15
"""Costs are in plain launches, of a few milliseconds each. A build is made for the sanitizer too."""
_HOST_BUILD_FACTOR = 8
_WORK_IN_A_LAUNCH = 100_000


Judge = Callable[[Execution], Fault | None]
IsKnown = Callable[[Plan, Fault], bool]


class Retester:
    def __init__(
        self,
        space: CaseSpace,
        executor: Executor,
        budget: int,
        judge: Judge = lambda run: run.fault,
        avoided: Callable[[Plan], bool] = lambda plan: False,
        few_builds: bool = False,
        is_known: IsKnown = lambda plan, fault: False,
        on_device: bool = True,
    ) -> None:
        """With `few_builds`, it tries few cases where each costs a host's build.

        A case that is `avoided` is not run, and one whose fault `is_known` counts as if it had not been.
        """
        self._is_known, self._on_device = is_known, on_device
        self._judge, self._avoided, self._build_cost = judge, avoided, _BUILD_COST
        if few_builds and executor.host.compiles_sizes:
            self._build_cost *= _HOST_BUILD_FACTOR
        self.space, self.executor, self.budget = space, executor, budget
        self.first_fault: tuple[Plan, Fault] | None = None
        """The first fault of any kind but a hang, which may be mere slowness."""
        self._seen: dict[Hashable, tuple[Plan, Fault | None] | None] = {}

    def attempt(self, values: Values) -> tuple[Plan, Fault | None] | None:
        """The case and its fault, if any. None if it is no valid case, or could not be run."""
        key = tuple(values.items())
        if key not in self._seen and self.budget > 0 and time.time() < self.executor.deadline:
            plan = self.space.valid(values)
            is_avoided = bool(plan and self._avoided(plan))
            if is_avoided and self.executor.host.compiles_sizes:  # It has built the case, to say what it launches.
                self.budget -= self._build_cost + _BUILD_COST
            self._seen[key] = self._run(plan) if plan and not is_avoided else None
        return self._seen.get(key)

    @property
    def failed(self) -> list[Plan]:
        return [tried[0] for tried in self._seen.values() if tried and tried[1] and tried[1].kind != "hang"]

    def _run(self, plan: Plan) -> tuple[Plan, Fault | None] | None:
        try:
            builds = self.executor.builds
            run = self.executor.run(plan, _TIMEOUT, on_device=self._on_device)
            run = run.preferring(lambda fault: not self._is_known(plan, fault))
            builds = max(0, self.executor.builds - builds)
        except (CannotCheck, Unfit):
            self.budget -= 2 * _BUILD_COST
            return None
        is_known = run.fault is not None and self._is_known(plan, run.fault)
        if run.fault and run.fault.kind != "hang" and not is_known:
            self.first_fault = self.first_fault or (plan, run.fault)
        fault = self._judge(run)
        cost = 1 + plan.span // 200_000 + (run.work // _WORK_IN_A_LAUNCH if run.outcome else 0)
        self.budget -= cost + self._build_cost * builds + _COSTS.get(fault.kind if fault else "", 0)
        return None if is_known else (plan, fault)
