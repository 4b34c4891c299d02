"""The outcomes of a host's latest launches.

While a fault is shrunk, a host converts the same weights for each variation, and that is most of the work.
"""

import hashlib
import pickle
from collections.abc import Callable

from pitchspec.device.launch import Buffer, Launch, Outcome

_LEAST_WORK = 2**16
"""A launch with fewer steps is as soon made again."""
_MOST_BYTES = 2**25


class RecentLaunches:
    """The sanitizer gives the same outcome for the same launch."""

    def __init__(self) -> None:
        self._outcomes: dict[bytes, bytes] = {}
        self._size = 0

    def outcome(self, keys: list[str], launch: Launch, make: Callable[[list[str], Launch], Outcome]) -> Outcome:
        if not (key := _key(keys, launch)):
            return make(keys, launch)
        if stored := self._outcomes.pop(key, None):
            self._outcomes[key] = stored
            recalled: Outcome = pickle.loads(stored)
            return recalled
        outcome = make(keys, launch)
        if outcome.work >= _LEAST_WORK and not outcome.reports:  # A report may name an allocation by its number.
            self._outcomes[key] = pickle.dumps(outcome, protocol=5)
            self._size += len(self._outcomes[key])
            while self._size > _MOST_BYTES:
                self._size -= len(self._outcomes.pop(next(iter(self._outcomes))))
        return outcome


def _key(keys: list[str], launch: Launch) -> bytes:
    """Gives a digest of all but the numbers of its allocations, or none if it is no host's launch."""
    buffers = [each for each in launch.buffers if isinstance(each, Buffer)]
    numbers = [each.part_of[0] for each in buffers if each.part_of]
    if not numbers or len(buffers) < len(launch.buffers):
        return b""
    placed = [
        each._replace(part_of=each.part_of and (numbers.index(each.part_of[0]), each.part_of[1])) for each in buffers
    ]
    digest = hashlib.sha256()
    described = keys, launch._replace(buffers=[*placed])
    digest.update(pickle.dumps(described, protocol=5, buffer_callback=lambda part: digest.update(part.raw())))
    return digest.digest()
