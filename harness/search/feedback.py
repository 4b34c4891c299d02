"""What the sanitizer saw in each case: the branches that it took, and the operands of its comparisons."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from pitchspec.device.coverage import Branch, Comparison, CoverageMap, Place, Side
from pitchspec.harness.execute.execution import Covered, Execution
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.elements import Array

_MOST_REMEMBERED = 400
_BELOW, _EQUAL, _ABOVE = map(int, Side)


class Gaps(NamedTuple):
    """One comparison in one case, as `device.coverage.GAPS` has it."""

    below: float
    above: float
    right: float
    sides: int

    def joined(self, other: "Gaps") -> "Gaps":
        below, above = (min(filter(None, pair), default=0.0) for pair in zip(self[:2], other[:2], strict=True))
        return Gaps(below, above, self.right, self.sides | other.sides)

    def nearest(self, aim: float) -> float:
        """Gives the left operand less the right one, where that came nearest to the aim."""
        seen = zip((_BELOW, _EQUAL, _ABOVE), (-self.below, 0.0, self.above), strict=True)
        return min((gap for side, gap in seen if self.sides & side), key=lambda gap: abs(gap - aim))


@dataclass(eq=False)
class Reached:
    """A branch or a comparison, with the lightest case that has reached it."""

    lightest: Plan | None = None
    weight: float = math.inf
    tries: int = 0
    """How often the search has aimed at it."""


@dataclass(eq=False)
class Taken(Reached):
    cases: int = 0
    passes: int = 0
    """The number of cases that took the branch, and of those that passed."""
    kinds: set[str] = field(default_factory=set)
    """The kinds of data that have been tried on it."""


@dataclass(eq=False, kw_only=True)
class Compared(Reached):
    comparison: Comparison
    sides: int = 0
    nearest: set[int] = field(default_factory=set)
    """Which of -1, 0 and 1 the operands have differed by."""
    right: float | None = None
    """The right operand, if it has always been the same."""

    @property
    def has_turned(self) -> bool:
        return bool(self.sides & self.comparison.holds and self.sides & ~self.comparison.holds)


@dataclass
class Observation:
    plan: Plan
    records: list[tuple[list[Compared], Array]]
    """The comparisons of each launch, with their gaps."""

    @cached_property
    def gaps(self) -> dict[Compared, Gaps]:
        """Few cases are ever asked for these."""
        seen: dict[Compared, Gaps] = {}
        for comparisons, records in self.records:
            for compared, gaps in zip(comparisons, map(Gaps._make, records.tolist()), strict=True):
                if gaps.sides:
                    seen[compared] = seen[compared].joined(gaps) if compared in seen else gaps
        return seen


class Feedback:
    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self.branches: dict[tuple[Hashable, Branch], Taken] = defaultdict(Taken)
        """The branches that some case has taken."""
        self.comparisons: dict[tuple[Hashable, Comparison], Compared] = {}
        self.recent: OrderedDict[Hashable, Observation] = OrderedDict()
        """The latest cases, by their keys."""
        self._compared: dict[Hashable, list[Compared]] = {}
        self._taken_in = lru_cache(_MOST_REMEMBERED)(self._taken_of)

    def add(self, run: Execution) -> None:
        plan, records = run.workload.plan, [(self._compared_in(each), each.coverage.gaps) for each in run.covered]
        weight, branches = plan.weight + plan.span, self._taken(run)
        reached: list[Reached] = [*branches]
        for comparisons, gaps in records:
            for compared, record in zip(comparisons, gaps.tolist(), strict=True):
                if record[3]:
                    _note(compared, *record)
                    reached.append(compared)
        for each in reached:
            if weight < each.weight:
                each.lightest, each.weight = plan, weight
        for taken in branches:
            taken.cases += 1
        self.recent[plan.key] = Observation(plan, records)
        if len(self.recent) > _MOST_REMEMBERED:
            self.recent.popitem(last=False)

    def add_pass(self, run: Execution) -> None:
        kind = run.workload.plan.values["data"]
        for taken in self._taken(run):
            taken.passes += 1
            taken.kinds.add(kind)

    def _taken(self, run: Execution) -> set[Taken]:
        launches = ((each.variant, *each.coverage[:2]) for each in run.covered)
        return set().union(*(self._taken_in(name, known, (counts > 0).tobytes()) for name, known, counts in launches))

    def _taken_of(self, variant: Hashable, meanings: CoverageMap, counted: bytes) -> list[Taken]:
        """Most launches take the same branches as some earlier one."""
        return [self.branches[variant, branch] for branch, counter in meanings.branches.items() if counted[counter]]

    def has_passed(self, branch: Hashable) -> bool:
        return branch in self.branches and self.branches[branch].passes > 0

    def spoilt_places(self) -> list[Place]:
        """Gives the lines of the branches on which most cases have failed. Some may pass by the luck of their data."""
        return sorted({place for (_, (place, _, _)), taken in self.branches.items() if 2 * taken.passes < taken.cases})

    def _compared_in(self, covered: Covered) -> list[Compared]:
        if (key := (covered.variant, covered.coverage.map)) not in self._compared:
            self._compared[key] = [
                self.comparisons.setdefault((covered.variant, each), Compared(comparison=each))
                for each in covered.coverage.map.comparisons
            ]
        return self._compared[key]

    def blocks(self) -> list[int]:
        """Gives the fixed numbers that the kernels divide by."""
        divisors = (each.right for each in self.comparisons.values() if each.comparison.is_division)
        return sorted({int(divisor) for divisor in divisors if divisor and divisor > 1})

    def useful_cases(self) -> Iterator[Plan]:
        """Gives the lightest case of each branch that has passed, the rarest first."""
        taken = sorted((each for each in self.branches.values() if each.passes), key=lambda each: each.passes)
        return iter({each.lightest.key: each.lightest for each in taken if each.lightest}.values())


def _note(compared: Compared, below: float, above: float, right: float, sides: int) -> None:
    compared.right = right if not compared.sides or compared.right == right else None
    compared.sides |= sides
    if sides & _EQUAL:
        compared.nearest.add(0)
    if above == 1:
        compared.nearest.add(1)
    if below == 1:
        compared.nearest.add(-1)
