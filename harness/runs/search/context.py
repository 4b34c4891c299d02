"""What a detector draws its cases from."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.plan import Plan

_LIGHT = (300,)
"""A budget of weight."""


class Context(NamedTuple):
    generator: Generator
    executor: Executor
    seed: str
    tried: Callable[[str, int], bool]
    """Whether a case with this value of a size has passed."""
    takes: Callable[[Plan], bool]
    """Whether a case is to be run: a host may decline it, or launch none of the kernels in focus."""
    is_new: Callable[[Plan, Fault], bool]
    """Whether no known fault accounts for a failure."""

    def drawn(
        self, budgets: Sequence[int], unpadded: float = 0.15, salt: str = "", /, **settings: Sequence[Value]
    ) -> Iterator[Plan]:
        """Cases that take each of the given settings' values in turn."""
        subject = self.generator.space.subject
        kinds = [kind for kind in settings.get("data", ("integers", "reals")) if kind in subject.data] or subject.data
        turns = itertools.cycle(itertools.product(*{**settings, "data": kinds}.values()))
        plans = self.generator.plans(self.seed + salt, budgets, unpadded)
        for plan, turn in zip(plans, turns, strict=False):
            yield plan.with_settings(**dict(zip({**settings, "data": kinds}, turn, strict=True)))

    def roomy(self, salt: str) -> Iterator[Plan]:
        """Light cases to be grown. Whole numbers keep even the longest sum exact.

        Those with several outputs come first. A grid may leave no light case that has them, so the others follow.
        """

        def light() -> Iterator[Plan]:
            return itertools.islice(self.drawn(_LIGHT, 0.5, salt, data=["integers"]), 1, 200)

        is_total = all(plan.first_output.count == 1 for plan in self.generator.solver.samples)
        yield from (plan for plan in light() if plan.work > 1 and (is_total or plan.first_output.count > 1))
        yield from light()
