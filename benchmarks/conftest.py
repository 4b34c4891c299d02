"""Times the project and a peer in turns, so that both meet the same load, and prints their ratios."""

import os
import time
from collections import defaultdict
from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

import pytest
from processes import launch_of
from rich.console import Console
from rich.table import Table

from pitchspec.device.worker.backend import Worker
from pitchspec.harness.bench.tuned import tuned_plan
from pitchspec.harness.execute.compare import judge
from pitchspec.harness.execute.execution import LaunchOptions

ROUNDS = 4
SETTLING_SECONDS = 0.15
"""Thread pools spin for a while after their work, which would slow whoever comes next."""


class Row(NamedTuple):
    name: str
    project: float
    peer: float
    """Both in the table's unit, of which more is faster."""


class Stopwatch:
    """pytest-benchmark's timer. It moves only by what each round reports, which may be a device's own time."""

    seconds = 0.0

    def __call__(self):
        return self.seconds


STOPWATCH = Stopwatch()
TABLES = defaultdict(list)


def pytest_collection_modifyitems(items):
    for item in items:
        if "beside" in item.fixturenames:
            item.add_marker(pytest.mark.benchmark(timer=STOPWATCH))


@pytest.fixture
def beside(benchmark):
    """Adds a row to a table. `project` and `peer` return seconds; `amount` is in the unit, times a second."""

    def compare(table, name, amount, project, peer):
        ours, theirs = [], []

        def round_of_peer():
            time.sleep(SETTLING_SECONDS)
            theirs.append(peer())

        def round_of_project():
            time.sleep(SETTLING_SECONDS)
            ours.append(project())
            STOPWATCH.seconds += ours[-1]

        benchmark.group = table
        benchmark.pedantic(round_of_project, setup=round_of_peer, rounds=ROUNDS)
        benchmark.extra_info |= {"peer_seconds": min(theirs), "speed_ratio": min(theirs) / min(ours)}
        TABLES[table].append(Row(name, amount / min(ours), amount / min(theirs)))

    return compare


@pytest.fixture(scope="session")
def worker():
    with Worker(os.environ.get("PYOPENCL_CTX"), timing=True) as worker:
        yield worker


@pytest.fixture
def tuned(worker):
    """Checks the device's tuned kernel on a case, and gives a function that returns its best time in so many runs."""

    def prepare(case, runs, **arrays):
        # PoCL gives the width of the CPU's vectors, even where it is told to compile for narrower ones.
        narrow = os.environ.get("POCL_KERNELLIB_NAME") == "avx2"
        device = replace(worker.device, vector_width=8) if narrow else worker.device
        plan = tuned_plan(device, case).with_settings(build="constants", data="reals")
        workload, launch = launch_of(plan.contract, plan, worker, LaunchOptions(timed_runs=runs), **arrays)
        assert judge(workload, worker.launch(launch, 60)) is None
        return lambda: min(worker.launch(launch, 60).seconds)

    return prepare


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    console = Console(width=120, markup=False, color_system=None)
    for title, rows in TABLES.items():
        table = Table("", "pitchspec", "peer", "speed ratio", box=None)
        mean = Row("geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:]))
        for name, project, peer in [*rows, mean]:
            table.add_row(name, f"{project:.1f}", f"{peer:.1f}", f"{project / peer:.2f}")
        terminalreporter.section(title)
        with console.capture() as captured:
            console.print(table)
        terminalreporter.write(captured.get())
