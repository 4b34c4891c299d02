"""For each kernel that a host chooses, each of the sizes that an op lists, where it cannot take any size."""

from collections.abc import Iterator

from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_MOST_WEIGHT = 2**22


def _lists(context: Context) -> dict[str, list[int]]:
    shaping = context.generator.space.shaping
    found = {key: sorted({n for n in each.options if type(n) is int}) for key, each in shaping.items() if not each.open}
    return {key: numbers for key, numbers in found.items() if len(numbers) > 3}


def _swept(context: Context, start: Plan) -> Iterator[Plan]:
    """Moves all the sizes at once, each through those values with which the host keeps to its builds."""
    route, space = context.executor.host.route, context.generator.space

    def changed(plan: Plan, key: str, value: int) -> Plan | None:
        other = space.valid({**plan.values, key: value})
        return other if other and other.weight <= _MOST_WEIGHT and route(other) == route(start) else None

    left = {
        key: [n for n in numbers if n != start.values[key] and changed(start, key, n)]
        for key, numbers in _lists(context).items()
    }
    while any(left.values()):
        plan = start
        for key, numbers in left.items():
            if numbers and (other := changed(plan, key, numbers[-1])):
                plan = other
                numbers.pop()
        yield plan


def _cases(context: Context) -> Iterator[Plan]:
    starts = filter(context.executor.host.route, context.lightest())
    plans = growing.in_turns(*(_swept(context, start) for start in starts))
    for plan, manner in zip(plans, context.drawn((300,)), strict=False):
        yield plan.with_settings(data=manner.values["data"], seed=manner.values["seed"])


DETECTOR = Detector(
    _cases,
    lambda examples: min(1.5 * examples, 48),
    order=22,
    applies=lambda context: (
        bool(context.executor.host.probes and _lists(context)) and not context.executor.host.compiles_sizes
    ),
    if_empty="",
    grows=True,
)
