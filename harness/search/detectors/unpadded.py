"""Tensors with no padding, in which a stray access leaves its buffer and the sanitizer sees it."""

from pitchspec.harness.search.detector import Detector

DETECTOR = Detector(
    lambda context: context.drawn(unpadded=0.8),
    lambda examples: max(6, 0.1 * examples),
    order=70,
    is_blind=True,
    applies=lambda context: context.executor.sanitizes,
)
