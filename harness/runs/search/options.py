"""What a search is asked to do."""

import dataclasses
import math
from collections.abc import Callable, Collection


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchOptions:
    examples: int
    seed: int = 0
    detectors: Collection[str] = ()
    """By default, all that suit the kernel."""
    large: bool = False
    keep_going: bool = False
    require: Collection[str] = ()
    deadline: float = math.inf
    """By `time.time`."""
    tests_device: bool = False
    """Whether the kernel is known to be right, so that it needs no sanitizer."""
    explains: bool = True
    """Whether a failure is shrunk and diagnosed."""
    wanted: Callable[[str, frozenset[str]], bool] | None = None
    """Picks a host's kernels by name and files."""
