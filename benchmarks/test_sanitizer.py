"""The sanitizer beside Oclgrind on the same launches, by processor time."""

import itertools
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from peer_simulator import simulated
from processes import KERNELS, launch_of

from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.harness.api import Check
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace

REPEATS = 100
"""Of the sanitizer's launch, since its worker's time is counted in hundredths of a second."""


def workers_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def timed(run, clock, repeats):
    def seconds():
        start = clock()
        for _ in range(repeats):
            run()
        return (clock() - start) / repeats

    return seconds


@pytest.mark.parametrize(
    "file", ["first/k01.cl", "first/k02.cl", "second/correct_partial_tile.cl", "second/correct_tree_reduction.cl"]
)
def test_beside_oclgrind(file, beside):
    """The case is the heaviest of a hundred that are drawn as a check draws its heavier ones."""
    kernel = Check(path=Path(KERNELS, file)).kernels()[0]
    plans = itertools.islice(Generator(CaseSpace(kernel)).plans("benchmark", [150_000]), 100)
    plan = max(plans, key=lambda plan: plan.work).with_settings(data="integers")
    with Sanitizer() as sanitizer:
        _, launch = launch_of(kernel, plan, sanitizer, LaunchOptions(guarded=False))
        ours, theirs = (lambda: sanitizer.launch(launch, 600).buffers), simulated(launch)
        for found, wanted in zip(ours(), theirs(), strict=True):
            assert found is None or np.array_equal(found, wanted, equal_nan=True)
        timers = timed(ours, workers_seconds, REPEATS), timed(theirs, time.process_time, 1)
        beside("launches a second, beside Oclgrind", file, 1, *timers)
