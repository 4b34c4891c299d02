"""Each size past two tiles in turn, in each kernel that a host chooses. A long random size leaves the others at 1."""

import itertools
from collections.abc import Iterator

from pitchspec.harness.generate.generator import MOST_WEIGHT
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_LENGTHS = (67, 68, 80, 96)
"""The first with which the host keeps to the kernel is taken."""


def _cases(context: Context) -> Iterator[Plan]:
    space, route = context.generator.space, context.executor.host.route
    manners = context.drawn((300,))
    for key, start in itertools.product(space.sizes, context.lightest()):
        manner = next(manners, start).values
        for length in _LENGTHS:
            plan = growing.solved(context, {**start.values, key: start.values[key] // 64 * 64 + length})
            is_light = plan and space.weight(plan.values, plan.shapes) <= MOST_WEIGHT
            if plan and is_light and (route(plan) or {}).keys() >= (route(start) or {}).keys():
                yield plan.with_settings(data=manner["data"], seed=manner["seed"])
                break


DETECTOR = Detector(
    _cases,
    lambda examples: max(4, 0.15 * examples),
    order=20,
    applies=lambda context: bool(context.executor.host.probes) and not context.executor.host.compiles_sizes,
    if_empty="",
    grows=True,
)
