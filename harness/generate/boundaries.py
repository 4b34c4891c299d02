"""Cases with one size just under, at or over a number that no comparison at run time can show."""

from collections.abc import Callable, Collection, Iterator

from pitchspec.harness.model.plan import Plan

from .generator import Generator
from .space import MAX_BOUNDARY, MAX_DRAWN_BLOCK, CaseSpace

MAX_NUMBERS = 256
"""Each costs a try at meeting the precondition for every size."""


def boundaries(space: CaseSpace, compiled: Collection[str]) -> dict[int, list[str]]:
    """Gives each number with the sizes that may be held against it.

    They are those of the precondition, and for a `compiled` size those of the source, since the compiler folds them.
    """
    declared = {n: space.sizes for each in space.subject.conditions for n in each.numbers if 4 < n <= MAX_BOUNDARY}
    written = space.subject.numbers if compiled else {}
    limits_first = sorted((n for n in written if 4 < n <= MAX_DRAWN_BLOCK), key=lambda number: not written[number])
    return declared | {number: [*compiled] for number in limits_first if number not in declared}


def boundary_cases(
    generator: Generator, compiled: Collection[str], tried: Callable[[str, int], bool]
) -> Iterator[tuple[int, str, Plan]]:
    """Gives each number with a size that has not `tried` it, and a case whose other sizes are as small as can be.

    One term missing from a long sum may lie within its bound, so a large number is doubled too.
    """
    space = generator.space
    for number, keys in [*boundaries(space, compiled).items()][:MAX_NUMBERS]:
        for size in (number, number + 1, number - 1, *([2 * number + 1] if number > MAX_DRAWN_BLOCK else [])):
            for key in keys:
                plan = None if tried(key, size) else space.repaired({**space.defaults, key: size})
                plan = plan and generator.solver.solved(plan)
                if plan and plan.values[key] == size:
                    yield number, key, plan
