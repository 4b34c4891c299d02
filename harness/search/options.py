"""What a search is asked to do."""

import dataclasses
import math
from collections.abc import Callable, Collection

from pitchspec.harness.model.settings import Settings


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchOptions(Settings):
    """The run's settings, with `examples` cut to this search's share, and what follows from its check."""

    detectors: Collection[str] = ()
    """The detectors to run. By default they are all that suit the subject."""
    deadline: float = math.inf
    """The moment, by `time.time`, at which its share of the time budget ends."""
    tests_device: bool = False
    """Whether the kernel is known to be right, so that it needs no sanitizer."""
    is_users: bool = True
    """Whether the user chose the subject, and it is not one of the many of a suite or a library."""
    explains: bool = True
    """Whether a failure is shrunk and diagnosed."""
    wanted: Callable[[str, frozenset[str]], bool] | None = None
    """Picks a host's kernels by name and files."""
