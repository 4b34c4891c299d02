"""What the sanitizer saw in each case: the branches that it took, and the operands of its comparisons."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pitchspec.device.coverage import Branch, Comparison, Place, Side
from pitchspec.harness.execute.execution import Covered, Execution
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan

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


class Observation(NamedTuple):
    plan: Plan
    gaps: dict[Compared, Gaps]


class Feedback:
    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self.branches: dict[tuple[Hashable, Branch], Taken] = defaultdict(Taken)
        """The branches that some case has taken."""
        self.comparisons: dict[tuple[Hashable, Comparison], Compared] = {}
        self.recent: dict[Hashable, Observation] = {}
        """The latest cases, by their keys."""
        self._compared: dict[Hashable, list[Compared]] = {}

    def add(self, run: Execution) -> None:
        plan, seen = run.workload.plan, dict[Compared, Gaps]()
        weight = plan.weight + plan.span
        for covered in run.covered:
            for compared, record in zip(self._compared_in(covered), covered.coverage.gaps.tolist(), strict=True):
                if record[3]:
                    _note(compared, gaps := Gaps(*record))
                    seen[compared] = seen[compared].joined(gaps) if compared in seen else gaps
        branches = [self.branches[branch] for branch in dict.fromkeys(run.branches)]
        for reached in (*branches, *seen):
            if weight < reached.weight:
                reached.lightest, reached.weight = plan, weight
        for taken in branches:
            taken.cases += 1
        self.recent[plan.key] = Observation(plan, seen)
        if len(self.recent) > _MOST_REMEMBERED:
            del self.recent[next(iter(self.recent))]

    def add_pass(self, run: Execution) -> None:
        for branch in dict.fromkeys(run.branches):
            self.branches[branch].passes += 1
            self.branches[branch].kinds.add(run.workload.plan.values["data"])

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


def _note(compared: Compared, gaps: Gaps) -> None:
    compared.right = gaps.right if not compared.sides or compared.right == gaps.right else None
    compared.sides |= gaps.sides
    if gaps.sides & _EQUAL:
        compared.nearest.add(0)
    if gaps.above == 1:
        compared.nearest.add(1)
    if gaps.below == 1:
        compared.nearest.add(-1)
