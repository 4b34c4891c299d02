"""Each size just under, at and over each number of the precondition, and of the source if it is compiled in."""

from collections.abc import Iterator

from pitchspec.harness.generate.boundaries import boundary_cases
from pitchspec.harness.generate.space import MAX_DRAWN_BLOCK
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector


def _cases(context: Context) -> Iterator[Plan]:
    kinds, compiled = context.subject.data, growing.compiled_sizes(context.generator, context.executor)
    for number, key, plan in boundary_cases(context.generator, compiled, context.tried):
        plan = plan.with_settings(data="reals" if "reals" in kinds else kinds[0], seed=number)
        is_quick = number <= 4096 or (key not in compiled and growing.is_quick(context, plan, key))
        if is_quick and (number <= MAX_DRAWN_BLOCK or key not in compiled):
            yield plan


DETECTOR = Detector(
    _cases, lambda n: max(15, 0.12 * n, 0.3 * n - 180), order=30, if_empty="", grows=True, extra_builds=0.15
)
