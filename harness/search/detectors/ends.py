"""Runs of exact zeros, a spike in the last place, the two ends of a declared range, and the limits of f64."""

from pitchspec.harness.generate.generator import USUAL_BUDGETS
from pitchspec.harness.search.detector import Context, Detector


def _kinds(context: Context) -> list[str]:
    """To most subjects the last two are plain reals, and so are drawn only where they are more."""
    subject = context.subject
    matters = {
        "zeros": True,
        "spike": True,
        "ends": any(operand.between for operand in subject.op.operands),
        "vast": any(form.dtype == "f64" for form in subject.formats.values()),
    }
    return [kind for kind in subject.data if matters.get(kind)]


DETECTOR = Detector(
    lambda context: context.drawn(USUAL_BUDGETS[:4], data=_kinds(context)),
    lambda examples: max(2, 0.035 * examples),
    order=45,
    is_blind=True,
    applies=lambda context: bool(_kinds(context)),
)
