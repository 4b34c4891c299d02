"""What running kernels needs of the machine. The reference needs none of it."""

import os
import sys

from .errors import CannotCheck


def require_linux() -> None:
    if not sys.platform.startswith("linux"):
        raise CannotCheck(
            f"there is no device on {sys.platform}: kernels run on Linux alone, so use a container or WSL. "
            "`pitchspec.reference` and the commands layout, layouts, explain, ops, merge and compare work here"
        )


def usable_cores() -> int:
    require_linux()
    return len(os.sched_getaffinity(0))
