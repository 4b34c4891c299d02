"""Whole commands, timed from outside."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.model.limitations import Limitations

HERE = Path(__file__).parent
KERNELS = HERE.parent / "tests/kernels"
PITCHSPEC = Path(sys.executable).with_name("pitchspec")


def empty_caches(folder):
    return {name: str(folder / name) for name in ("PITCHSPEC_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME")}


def measured(command, statuses=(0,), weigh=False, **environment):
    """Seconds, and with `weigh` the most that the process and its workers held together: RSS and PSS."""
    start, peak = time.perf_counter(), np.zeros(2)
    with psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        while weigh and process.poll() is None:
            peak = np.maximum(peak, np.sum([*map(held, [process, *process.children(recursive=True)])], axis=0))
            time.sleep(0.5)
    assert process.returncode in statuses
    return time.perf_counter() - start, peak


def held(process):
    """RSS counts a shared page in each process, and PSS divides it among them."""
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return 0, 0
    return memory.rss, memory.pss


def launcher_of(subject, backend):
    return Launcher(subject.host(limitations := Limitations()), backend, limitations)


def launch_of(subject, plan, backend, options, **arrays):
    """Gives a case's workload, and the launch that the backend would get for it."""
    launcher = launcher_of(subject, backend)
    workload = Workload(plan, launcher.arithmetic, options.guarded, options.clean)
    workload.arrays |= arrays
    submission = next(launcher.host.run(plan, workload.buffers, options.guarded))
    return workload, launcher.submitted(plan, submission, options).launch
