"""Builds with every size compiled in, as they are in production."""

from pitchspec.harness.search.detector import Detector

DETECTOR = Detector(
    lambda context: context.drawn(build=["constants"]),
    lambda examples: min(1 + examples / 150, 16),
    order=90,
    obstacle=lambda context: context.subject.opaque,
    shares_builds=False,
    builds_each=True,
)
