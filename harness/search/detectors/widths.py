"""Sub-groups of every width, since a device may give any to a kernel that asks for none."""

from collections.abc import Iterator

from pitchspec.harness.model.case import WIDTH, WIDTHS
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search.detector import Context, Detector


def _cases(context: Context) -> Iterator[Plan]:
    plans = context.drawn() if context.executor.any_width else ()
    return (plan.with_settings(**{WIDTH: width}) for plan in plans for width in WIDTHS[1:])


DETECTOR = Detector(_cases, lambda examples: max(30, 0.15 * examples), order=20, if_empty="")
