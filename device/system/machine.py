"""What running kernels needs of the machine. The reference needs none of it."""

import ctypes
import gc
import os
import sys

from pitchspec.device.errors import CannotCheck

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def require_linux() -> None:
    if not sys.platform.startswith("linux"):
        raise CannotCheck(
            f"there is no device on {sys.platform}: kernels run on Linux alone, so use a container or WSL. "
            "`pitchspec.reference` and the commands layout, layouts, explain, ops, merge and compare work here"
        )


def usable_cores() -> int:
    require_linux()
    return len(os.sched_getaffinity(0))


def tune_process() -> None:
    """Tunes a process that handles cases, whose arrays would otherwise be fresh pages that fault one by one."""
    gc.freeze()
    gc.set_threshold(20_000)
    if hasattr(libc := sys.platform == "linux" and ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 2**24)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**25)
