"""Where a generator's choices come from. Options are listed simplest first."""

import random
from collections.abc import Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")


class Chooser(Protocol):
    def pick(self, options: Sequence[T]) -> T: ...


class Simplest:
    def pick(self, options: Sequence[T]) -> T:
        return options[0]


class Seeded:
    """Python keeps `random()` the same for a seed in every version, but not `choice`."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]
