"""Keeps the builds of a search within a budget, for kernels that need sizes as constants."""

from collections.abc import Hashable

from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.model.op import RUN_SETTINGS
from pitchspec.harness.model.plan import Plan


class BuildBudget:
    """Once the budget is spent, a case borrows its compiled-in sizes from an earlier one and keeps the rest."""

    def __init__(self, generator: Generator, executor: Executor) -> None:
        self._space, self._solver, self._executor = generator.space, generator.solver, executor
        self._built: dict[Hashable, Plan] = {}
        self._turn = 0
        self._binding: dict[frozenset[str] | None, list[str]] = {}
        self.borrowed = 0

    def __len__(self) -> int:
        return len(self._built)

    def _key(self, plan: Plan) -> Hashable:
        return self._executor.launcher.build_key(plan)

    def within(self, budget: float, plan: Plan) -> Plan:
        if not self._built:
            self._executor.build(plan)  # The first build shows which constants are needed.
        key = self._key(plan)
        if key in self._built or len(self._built) < budget:
            self._built.setdefault(key, plan)
            return plan
        self._turn += 1
        self.borrowed += 1
        earlier = list(self._built.values())[self._turn % len(self._built)]
        mixed = self._space.valid({**plan.values, **{key: earlier.values[key] for key in self._bound(earlier)}})
        limit = 4 * max(p.weight for p in (plan, earlier))
        if mixed and self._key(mixed) in self._built and mixed.weight <= limit:
            return mixed
        return earlier.with_settings(**{key: plan.values[key] for key in RUN_SETTINGS})

    def _bound(self, earlier: Plan) -> list[str]:
        """Names the settings that a build depends on."""
        compiled = self._executor.launcher.compiled
        if compiled not in self._binding:
            texts = {name for name, value in earlier.macros.items() if isinstance(value, str)}
            closed = [key for key, setting in self._space.shaping.items() if isinstance(setting.default, str)]
            subject, macros = self._space.subject, set(earlier.constants)
            if compiled is not None and not subject.has_own_macros:
                macros = subject.constants_behind(texts | compiled)
            self._binding[compiled] = self._solver.settings_behind(macros) + closed
        return self._binding[compiled]
