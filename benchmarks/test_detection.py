"""Faults caught and false alarms, beside the two usual ways to test a kernel."""

import json
import os
import pickle
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pytest
from processes import launch_of, launcher_of

from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.worker.backend import Worker
from pitchspec.harness import Check, Result
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.execute.compare import outputs_of
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.search.options import SearchOptions
from pitchspec.harness.search.search import Search
from pitchspec.harness.search.trial import Trial
from pitchspec.reference import convert

KERNELS = Path(__file__).parent.parent / "tests/kernels"
FRIENDLY = {"f": 16, "i": 16, "o": 16, "indices": 16, "y": 8, "x": 8, "filter_y": 3, "filter_x": 3, "bias": 1}
FRIENDLY |= {"top": 1, "bottom": 1, "left": 1, "right": 1, "data": "reals"}


def friendly(path):
    """One well-behaved shape, compiled in, with no padding."""
    (kernel,) = Check(path=path).kernels()
    space = CaseSpace(kernel)
    plan = space.plan(space.defaults | {key: value for key, value in FRIENDLY.items() if key in space.settings})
    plan = Generator(space).solver.solved(plan).with_settings(build="constants")
    return kernel, plan


def allclose_flags(path, worker):
    kernel, plan = friendly(path)
    run = launcher_of(kernel, worker).execute(plan, 60, LaunchOptions(clean=[*plan.tensors]))
    if run.outcome is None:
        return True
    [(buffer, after)] = outputs_of(run.workload, run.outcome)
    found = buffer.logical(after)
    expected = convert(run.workload.expected["output"].value, buffer.tensor.dtype).reshape(found.shape)
    return not np.allclose(found, expected, rtol=1e-3, atol=1e-3)


def oclgrind_flags(path, worker):
    """In a process of its own. Each report names the kernel."""
    kernel, plan = friendly(path)
    _, launch = launch_of(kernel, plan, worker, LaunchOptions(guarded=False, clean=[*plan.tensors]))
    command = [sys.executable, Path(__file__).with_name("peer_simulator.py")]
    return bool(subprocess.run(command, input=pickle.dumps(launch), capture_output=True).stderr.count(b"Kernel:"))


def pitchspec_flags(path, cache):
    """In a new process with an empty cache."""
    command = [Path(sys.executable).with_name("pitchspec"), "check", path]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"PITCHSPEC_CACHE_DIR": str(cache)}, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.returncode == 1, time.perf_counter() - start


def is_faulty(name):
    listed = json.loads((KERNELS / name / "manifest.json").read_text())["kernels"]
    return {KERNELS / name / kernel["file"]: kernel["verdict"] == "faulty" for kernel in listed}


@pytest.mark.parametrize("name", ["first", "second"])
def test_table(name, benchmark, tmp_path, capsys):
    faulty = is_faulty(name)
    # A worker for timing leaves PoCL's compiler as a user's own script finds it.
    with Worker(timing=True) as device, Sanitizer() as sanitizer:
        flagged = {
            "allclose on one shape": {path: allclose_flags(path, device) for path in faulty},
            "Oclgrind on that shape": {path: oclgrind_flags(path, sanitizer) for path in faulty},
        }
    runs = benchmark.pedantic(lambda: {path: pitchspec_flags(path, tmp_path / path.stem) for path in faulty})
    flagged["pitchspec check"] = {path: flags for path, (flags, _) in runs.items()}
    with capsys.disabled():
        print(f"\n{name:28} {'faults caught':>14} {'false alarms':>14}")
        for method, verdicts in flagged.items():
            split = [[flags for path, flags in verdicts.items() if faulty[path] == kind] for kind in (True, False)]
            print(f"{method:28}", *(f"{f'{sum(part)} of {len(part)}':>14}" for part in split))
        for kind, word in ((False, "correct"), (True, "faulty")):
            seconds = [taken for path, (_, taken) in runs.items() if faulty[path] == kind]
            print(f"seconds for a {word} kernel: median {median(seconds):.1f}, most {max(seconds):.1f}")
    assert flagged["pitchspec check"] == faulty


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("is_wrong", [True, False], ids=["faulty", "correct"])
def test_seeds(seed, is_wrong):
    """The default search alone: no saved counterexample goes before it, and no shrinking after."""
    faulty = {
        path: wrong for name in ("first", "second") for path, wrong in is_faulty(name).items() if wrong == is_wrong
    }
    flagged = {}
    with closing(Backends.for_device(None)) as backends:
        for path in faulty:
            (kernel,) = Check(path=path).kernels()
            options = SearchOptions(examples=Settings.examples, seed=seed, explains=False)
            Search(Trial(kernel, backends, options, result := Result(name=path.name, status="error"))).run()
            flagged[path] = bool(result.findings)
            backends.cancel()
    assert flagged == faulty
