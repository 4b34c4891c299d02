"""The generator as a Hypothesis strategy. Each choice is a draw of Hypothesis's own, so a case shrinks by its parts."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import reject, strategies

from pitchspec.harness.model.case import Case

from .generator import USUAL_BUDGETS, Generator
from .space import CaseSpace

T = TypeVar("T")


class _Drawn:
    def __init__(self, draw: strategies.DrawFn) -> None:
        self._draw = draw

    def pick(self, options: Sequence[T]) -> T:
        return options[self._draw(strategies.integers(0, len(options) - 1))]


def cases_of(space: CaseSpace) -> strategies.SearchStrategy[Case]:
    generator = Generator(space)

    @strategies.composite
    def cases(draw: strategies.DrawFn) -> Case:
        chooser = _Drawn(draw)
        # A budget that shrank would change the sizes under the shrinker's hands.
        plan = generator.draw(chooser, [max(USUAL_BUDGETS)]) or reject()
        return space.case(plan.with_settings(data=chooser.pick(space.subject.data)))

    return cases()
