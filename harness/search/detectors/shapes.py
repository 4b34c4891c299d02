"""Random sizes and paddings, on whole and on real numbers. It also spends the examples that the others leave."""

from pitchspec.harness.search.detector import Detector

DETECTOR = Detector(lambda context: context.drawn(), lambda examples: 0.15 * examples, order=10, is_blind=True)
