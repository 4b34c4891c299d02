"""The sanitizer beside Oclgrind on the same launches, by the processor time of the worker that makes them."""

import itertools
from pathlib import Path

import numpy as np
import psutil
import pytest
from processes import KERNELS

from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.worker import Worker
from pitchspec.harness.api import Check
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.subject import LaunchOptions

REPEATS = 100
"""Of the sanitizer's launch, since processor time is counted in hundredths of a second."""


@pytest.fixture(scope="module")
def backends():
    with Sanitizer() as sanitizer, Worker("oclgrind") as oclgrind:
        yield sanitizer, oclgrind


def processor_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def timed(backend, launch, repeats):
    def seconds():
        start = processor_seconds()
        for _ in range(repeats):
            backend.launch(launch, 600)
        return (processor_seconds() - start) / repeats

    return seconds


@pytest.mark.parametrize(
    "file",
    [
        "first/k01.cl",
        "first/k02.cl",
        "second/correct_partial_tile.cl",
        "second/correct_tree_reduction.cl",
        "language/half.cl",
        "language/shuffle_down.cl",
        "language/two_stages.cl",
    ],
)
def test_beside_oclgrind(file, backends, beside):
    """The case is the heaviest of a hundred that are drawn as a check draws its middling ones."""
    kernel = Check(path=Path(KERNELS, file), header={"defines": "FAULT=0"}).kernels()[0]
    plans = itertools.islice(Generator(CaseSpace(kernel)).plans("benchmark", [50_000]), 100)
    plan = max(plans, key=lambda plan: plan.work).with_settings(data="integers")
    timers, results = [], []
    for backend, repeats in zip(backends, (REPEATS, 1), strict=True):
        executable = kernel.executable(backend, Limitations())
        buffers = Workload(plan, executable.arithmetic, False).buffers
        launch = executable.launch_of(plan, buffers, LaunchOptions(guarded=False))
        results.append(backend.launch(launch, 600).buffers[: len(buffers)])
        timers.append(timed(backend, launch, repeats))
    np.testing.assert_equal(*results)
    beside("launches a second, beside Oclgrind", file, 1, *timers)
