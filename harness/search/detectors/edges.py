"""Data at the edges of a type: infinities, ties, limits, subnormal numbers and the like."""

from collections import Counter
from collections.abc import Iterator

from pitchspec.harness.generate.generator import USUAL_BUDGETS
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search.detector import Context, Detector

_KINDS = ("specials", "ties", "limits", "wide", "specials", "tiny", "far", "matching", "offset", "masked")


def _cases(context: Context) -> Iterator[Plan]:
    turns: Counter[str] = Counter()
    for plan in context.drawn(USUAL_BUDGETS[:4], data=_KINDS):
        # The seed picks one of three forms of a kind, such as far below or far above zero. Each gets its turn.
        seed, kind = plan.values["seed"], plan.values["data"]
        yield plan.with_settings(seed=seed - seed % 3 + turns[kind] % 3)
        turns[kind] += 1


def _obstacle(context: Context) -> str:
    is_plain = set(context.subject.data) <= {"integers", "reals"}
    return "the header's `data` leaves out every edge value" if is_plain else ""


DETECTOR = Detector(_cases, lambda n: max(7, min(10, n / 4), 0.21 * n), order=40, is_blind=True, obstacle=_obstacle)
