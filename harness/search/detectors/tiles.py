"""Several work-groups along every axis of a grid at once, and several turns of a loop over long tiles."""

import itertools
import math
from collections.abc import Iterator

from pitchspec.harness.generate.generator import MOST_WEIGHT
from pitchspec.harness.generate.space import MAX_DRAWN_BLOCK
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_LENGTHS = (1100, 333, 3301)
"""Each is over three tiles of a usual length, and leaves a remainder."""


def _weight(context: Context, plan: Plan) -> int:
    items = sum(math.prod(dispatch.global_size) for dispatch in plan.dispatches)
    return max(plan.weight, 3 * items)


def _long(context: Context) -> Iterator[Plan]:
    sizes, compiled = context.generator.space.sizes, growing.compiled_sizes(context.generator, context.executor)
    starts = context.drawn((300,), 0.5, "long")
    for (length, key), start in zip(itertools.product(_LENGTHS, reversed(sizes)), starts, strict=False):
        others = [other for other in sizes if other != key]
        for twos in (others, others[-1:], []) if length <= MAX_DRAWN_BLOCK or key not in compiled else ():
            values = {**start.values, **dict.fromkeys(others, 1), **dict.fromkeys(twos, 2), key: length}
            plan = growing.solved(context, values)
            # A sound kernel may take quadratic time along the long axis.
            if plan and _weight(context, plan) <= MOST_WEIGHT and length**2 * 2 ** len(twos) <= 2**24:
                yield plan
                if length != min(_LENGTHS) and "spike" in context.subject.data:  # A maximum may skip the later tiles.
                    yield plan.with_settings(data="spike")
                break


def _shortfall(plan: Plan) -> float:
    """Counts the axes that have a single work-group, with a fraction that falls as a group fills."""
    return sum(
        2 - extent / group
        for each in plan.dispatches
        for extent, group in zip(each.global_size, each.local_size or (1,) * len(each.global_size), strict=True)
        if extent <= group
    )


def _many_groups(context: Context) -> Iterator[Plan]:
    space = context.generator.space
    for plan in itertools.islice(context.drawn((300,), 0.5, "groups"), 1, 5):
        for key, times in itertools.product(space.sizes, (2, 8, 32, 128, 512)):
            larger = growing.solved(context, {**plan.values, key: times + 1 + times // 4})
            is_better = larger and larger.values[key] > plan.values[key] and _shortfall(larger) < _shortfall(plan)
            if larger and is_better and _weight(context, larger) <= MOST_WEIGHT:
                plan = larger
        if plan.dispatches:
            yield plan


DETECTOR = Detector(
    lambda context: growing.in_turns(_many_groups(context), _long(context)),
    lambda examples: min(0.028 * examples, 28),
    order=55,
    applies=lambda context: not context.executor.host.compiles_sizes,
    if_empty="",
    grows=True,
    extra_builds=0.3,
)
