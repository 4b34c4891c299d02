"""Offsets past 2^16, by padding and by sizes."""

from collections.abc import Iterator

from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_LIMIT = 2**16


def _cases(context: Context) -> Iterator[Plan]:
    by_sizes = growing.by_sizes(context, _LIMIT)
    by_sizes = _positive_first(by_sizes) if "positive" in context.subject.data else by_sizes
    return growing.in_turns(growing.by_padding(context, _LIMIT), by_sizes)


def _positive_first(plans: Iterator[Plan]) -> Iterator[Plan]:
    """Among small whole numbers a maximum comes early, but sums are exact, so the light cases get those as well."""
    light = []
    for plan in plans:
        light += [plan] * (plan.work <= 16 * _LIMIT)
        yield plan.with_settings(data="positive")
    yield from light


DETECTOR = Detector(
    _cases,
    lambda examples: max(2, min(examples / 20, 30)),
    order=100,
    obstacle=lambda context: "each size costs the host a build" if context.executor.host.compiles_sizes else "",
    shares_builds=False,
    grows=True,
)
