"""Sums of few terms. The bound grows with a sum's length, so too narrow a type shows best in the lightest cases."""

from pitchspec.harness.search.detector import Detector

DETECTOR = Detector(
    lambda context: context.drawn((40, 150, 600), data=("reals", "wide")),
    lambda n: max(2, 0.04 * n),
    order=50,
    is_blind=True,
)
