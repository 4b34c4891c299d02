"""Keeps the builds of a search within a budget, for kernels that need sizes as constants."""

from collections.abc import Hashable

from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import RUN_SETTINGS
from pitchspec.harness.model.plan import Plan


class BuildBudget:
    """Once the budget is spent, a case borrows its compiled-in sizes from an earlier one and keeps the rest."""

    def __init__(self, generator: Generator, executor: Executor) -> None:
        self._space, self._solver, self._executor = generator.space, generator.solver, executor
        self._donors: dict[Hashable, Plan] = {}
        self._turn = 0
        self._binding: dict[frozenset[str] | None, list[str]] = {}
        self.borrowed = 0

    def __len__(self) -> int:
        return len(self._donors)

    def _key(self, plan: Plan) -> Hashable:
        return self._executor.executable.build_key(plan)

    def within(self, budget: float, plan: Plan) -> Plan:
        if not self._donors:
            self._executor.build(plan)  # The first build shows which constants are needed.
        key = self._key(plan)
        if key in self._donors or len(self._donors) < budget:
            self._donors.setdefault(key, plan)
            return plan
        self._turn += 1
        self.borrowed += 1
        donor = list(self._donors.values())[self._turn % len(self._donors)]
        mixed = self._space.valid({**plan.values, **{key: donor.values[key] for key in self._bound(donor)}})
        limit = 4 * max(self._space.weight(p.values, p.shapes) for p in (plan, donor))
        if mixed and self._key(mixed) in self._donors and self._space.weight(mixed.values, mixed.shapes) <= limit:
            return mixed
        return donor.with_settings(**{key: plan.values[key] for key in RUN_SETTINGS})

    def _bound(self, donor: Plan) -> list[str]:
        """The settings that a build depends on."""
        compiled = self._executor.executable.compiled
        if compiled not in self._binding:
            texts = {name for name, value in donor.macros.items() if isinstance(value, str)}
            closed = [key for key, setting in self._space.shaping.items() if isinstance(setting.default, str)]
            subject, macros = self._space.subject, set(donor.constants)
            if compiled is not None and not subject.has_own_macros:
                macros = subject.constants_behind(texts | compiled)
            self._binding[compiled] = self._solver.settings_behind(macros) + closed
        return self._binding[compiled]
