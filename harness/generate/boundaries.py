"""Cases with one size just under, at or over a number of the source, where one path hands over to another."""

from collections.abc import Callable, Iterator

from pitchspec.harness.model.plan import Plan

from .generator import Generator
from .space import MAX_DRAWN_BLOCK

MAX_NUMBERS = 256
"""Each costs a try at meeting the precondition for every size."""


def boundary_cases(generator: Generator, tried: Callable[[str, int], bool]) -> Iterator[tuple[int, str, Plan]]:
    """Each number, with a size that has not `tried` it and a case. The other sizes are as small as they can be.

    One term missing from a long sum may lie within its bound, so a large number is doubled too.
    """
    space = generator.space
    for number in space.boundaries[:MAX_NUMBERS]:
        for size in (number, number + 1, number - 1, *([2 * number + 1] if number > MAX_DRAWN_BLOCK else [])):
            for key in space.sizes:
                plan = None if tried(key, size) else space.repaired({**space.defaults, key: size})
                plan = plan and generator.solver.solved(plan)
                if plan and plan.values[key] == size:
                    yield number, key, plan
