"""Offsets past 2^24, where a float no longer holds every index. It runs with `--large`."""

from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Detector

DETECTOR = Detector(
    lambda context: growing.in_turns(growing.by_padding(context, 2**24), growing.by_sizes(context, 2**24)),
    lambda examples: 9,
    order=110,
    applies=lambda context: context.options.large,
    is_extra=True,
    shares_builds=False,
    grows=True,
)
