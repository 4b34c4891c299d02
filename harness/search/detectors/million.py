"""A few cases of over 2^20 elements, where they are cheap. A product of an index may overflow only there."""

from collections.abc import Iterator

from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_LIMIT = 2**20
_MOST_STEPS = 2**24


def _cases(context: Context) -> Iterator[Plan]:
    compiled, starts = (
        growing.compiled_sizes(context.generator, context.executor),
        growing.light_cases(context, "million"),
    )
    free = [key for key in context.generator.space.sizes if key not in compiled]
    for key, start in zip(reversed(free), starts, strict=False):
        plan = growing.grown(context, start, (key,), _LIMIT)
        if plan and context.takes(plan) and growing.is_quick(context, plan, key, most_steps=_MOST_STEPS):
            yield plan


DETECTOR = Detector(
    _cases,
    lambda examples: min(examples // 400, 6),
    order=105,
    applies=lambda context: context.executor.sanitizes and not context.executor.host.compiles_sizes,
    if_empty="",
    shares_builds=False,
    grows=True,
)
