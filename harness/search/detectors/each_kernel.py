"""Cases for each kernel that a host chooses: every option on at once, and then each size past two tiles in turn."""

import itertools
import math
from collections.abc import Iterable, Iterator

from pitchspec.harness.generate.generator import MOST_WEIGHT
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_LENGTHS = (67, 68, 80, 96)


def _changed(context: Context, start: Plan, key: str, values: Iterable[int]) -> Plan:
    """Takes the first value with which the case stays light, and the host keeps to its kernels."""
    route = context.executor.host.route
    most = max(MOST_WEIGHT, 3 * start.weight)
    for plan in filter(None, (growing.solved(context, {**start.values, key: value}) for value in values)):
        if plan.weight <= most and (route(plan) or {}).keys() >= (route(start) or {}).keys():
            return plan
    return start


def _raised(context: Context, plan: Plan, most_options: float) -> Plan:
    """Moves each whole number of which the op lists so few to its next option."""
    for key, setting in context.generator.space.shaping.items():
        if not setting.open and len(set(setting.options)) <= most_options and isinstance(own := plan.values[key], int):
            plan = _changed(context, plan, key, sorted({int(n) for n in setting.options if int(n) > own})[:2])
    return plan


def _cases(context: Context) -> Iterator[Plan]:
    starts, manners = context.lightest(), context.drawn((300,))
    # The switches go first, since another size may meet a known fault that spoils the case.
    raised = (_raised(context, start, most) for most in (2, math.inf) for start in starts)
    lengthened = (
        _changed(context, start, key, (start.values[key] // 64 * 64 + length for length in _LENGTHS))
        for key, start in itertools.product(context.generator.space.sizes, starts)
    )
    for plan, manner in zip(growing.in_turns(raised, lengthened), manners, strict=False):
        if plan not in starts:
            yield plan.with_settings(data=manner.values["data"], seed=manner.values["seed"])


DETECTOR = Detector(
    _cases,
    lambda examples: max(8, 0.15 * examples),
    order=20,
    applies=lambda context: bool(context.executor.host.probes) and not context.executor.host.compiles_sizes,
    if_empty="",
    grows=True,
)
