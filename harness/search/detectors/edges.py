"""Data at the edges of a type: infinities, ties, limits, subnormal numbers and the like."""

from collections import Counter
from collections.abc import Iterator

from pitchspec.harness.generate.generator import USUAL_BUDGETS
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search.detector import Context, Detector

_KINDS = ("specials", "ties", "limits", "wide", "specials", "tiny", "far", "matching", "offset", "masked", "zeros")


def _cases(context: Context) -> Iterator[Plan]:
    turns: Counter[str] = Counter()
    for plan in context.drawn(USUAL_BUDGETS[:4], data=[*_KINDS, *_own_kinds(context)]):
        # The seed picks one of three forms of a kind, such as far below or far above zero. Each gets its turn.
        seed, kind = plan.values["seed"], plan.values["data"]
        yield plan.with_settings(seed=seed - seed % 3 + turns[kind] % 3)
        turns[kind] += 1


def _own_kinds(context: Context) -> Iterator[str]:
    """Gives the kinds that are plain reals to most subjects, and so are drawn only where they are more."""
    subject = context.subject
    if any(operand.between for operand in subject.op.operands):
        yield "ends"
    if any(form.dtype == "f64" for form in subject.formats.values()):
        yield "vast"


def _obstacle(context: Context) -> str:
    is_plain = set(context.subject.data) <= {"integers", "reals"}
    return "the header's `data` leaves out every edge value" if is_plain else ""


DETECTOR = Detector(_cases, lambda n: max(7, min(len(_KINDS), n / 4), 0.23 * n), order=40, obstacle=_obstacle)
