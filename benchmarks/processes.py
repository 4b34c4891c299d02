"""Whole commands, timed from outside."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).parent
KERNELS = HERE.parent / "tests/kernels"
PITCHSPEC = Path(sys.executable).with_name("pitchspec")


def empty_caches(folder):
    return {name: str(folder / name) for name in ("PITCHSPEC_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME")}


def measured(command, statuses=(0,), **environment):
    """Seconds, and the most memory that the process and its workers held together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, sum(map(held, [process, *process.children(recursive=True)])))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
    assert process.returncode in statuses
    return time.perf_counter() - start, peak


def held(process):
    """Pages that several share count once for each."""
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
