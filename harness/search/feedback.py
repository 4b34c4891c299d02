"""What the sanitizer saw in each case: the branches that it took, and the operands of its comparisons."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pitchspec.device.coverage import Branch, Comparison, Side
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
    passes: int = 0
    """The number of cases that took the branch and passed."""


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
    """A kernel's name and its build options are part of each key, so every variant is covered by itself."""

    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self.branches: dict[tuple[Hashable, Branch], Taken] = {}
        self.comparisons: dict[tuple[Hashable, Comparison], Compared] = {}
        self.recent: dict[Hashable, Observation] = {}
        """The latest cases, by their keys."""
        self._entries: dict[Hashable, tuple[list[Taken], list[Compared]]] = {}

    def add(self, run: Execution) -> None:
        plan, seen = run.workload.plan, dict[Compared, Gaps]()
        weight = self._space.weight(plan.values, plan.shapes) + plan.span
        for covered in run.covered:
            for compared, record in zip(self._entries_of(covered)[1], covered.coverage.gaps.tolist(), strict=True):
                if record[3]:
                    seen[compared] = gaps = Gaps(*record)
                    _note(compared, gaps)
        for reached in (*self.taken_in(run), *seen):
            if weight < reached.weight:
                reached.lightest, reached.weight = plan, weight
        self.recent[plan.key] = Observation(plan, seen)
        if len(self.recent) > _MOST_REMEMBERED:
            del self.recent[next(iter(self.recent))]

    def add_pass(self, run: Execution) -> None:
        for taken in self.taken_in(run):
            taken.passes += 1

    def taken_in(self, run: Execution) -> set[Taken]:
        found = set[Taken]()
        for covered in run.covered:
            counts = covered.coverage.counts[covered.coverage.map.branch_counters].tolist()
            found.update(taken for taken, count in zip(self._entries_of(covered)[0], counts, strict=True) if count)
        return found

    def _entries_of(self, covered: Covered) -> tuple[list[Taken], list[Compared]]:
        variant, meanings = (covered.launch.name or covered.launch.entry, covered.launch.options), covered.coverage.map
        if (variant, meanings) not in self._entries:
            self._entries[variant, meanings] = (
                [self.branches.setdefault((variant, each), Taken()) for each in meanings.branches],
                [
                    self.comparisons.setdefault((variant, each), Compared(comparison=each))
                    for each in meanings.comparisons
                ],
            )
        return self._entries[variant, meanings]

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
