"""Each size just under, at and over each number in the source."""

from collections.abc import Iterator

from pitchspec.harness.generate.boundaries import boundary_cases
from pitchspec.harness.generate.space import MAX_DRAWN_BLOCK
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector


def _cases(context: Context) -> Iterator[Plan]:
    kinds = context.subject.data
    for number, key, plan in boundary_cases(context.generator, context.tried):
        plan = plan.with_settings(data="reals" if "reals" in kinds else kinds[0], seed=number)
        if number > MAX_DRAWN_BLOCK:
            is_compiled_in = key in growing.compiled_sizes(context)
            if is_compiled_in or not (number <= 4096 or growing.is_quick(context, plan, key, Limitations())):
                continue
        yield plan


DETECTOR = Detector(
    _cases, lambda n: max(15, 0.15 * n, 0.3 * n - 100), order=30, if_empty="", grows=True, extra_builds=0.15
)
