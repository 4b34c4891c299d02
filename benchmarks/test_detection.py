"""Faults caught and false alarms, beside the two usual ways to test a kernel.

PITCHSPEC_SEEDS says on how many seeds pitchspec is tried; each run is a new process with an empty cache.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from pitchspec.device import oclgrind
from pitchspec.harness import Check
from pitchspec.harness.search.compare import output_of
from pitchspec.harness.search.drawing import Drawer
from pitchspec.harness.search.launcher import Workers
from pitchspec.harness.search.rig import Manner, Rig
from pitchspec.harness.search.space import Space
from pitchspec.reference import convert

KERNELS = Path(__file__).parent.parent / "tests/kernels"
SEEDS = range(int(os.environ.get("PITCHSPEC_SEEDS", "1")))
FRIENDLY = {"f": 16, "i": 16, "o": 16, "indices": 16, "y": 8, "x": 8, "filter_y": 3, "filter_x": 3, "bias": 1}
FRIENDLY |= {"top": 1, "bottom": 1, "left": 1, "right": 1, "data": "reals"}


def friendly_run(path, worker, guarded):
    """One well-behaved shape, with no padding, in zeroed memory."""
    (kernel,) = Check(path=path).kernels()
    space = Space(kernel)
    plan = space.plan(space.defaults | {key: value for key, value in FRIENDLY.items() if key in space.settings})
    plan = Drawer(space).steering.steered(plan)
    return Rig(kernel, worker).run(plan, 60, Manner(guarded=guarded, clean=[*plan.tensors]))


def allclose_flags(path, workers):
    run = friendly_run(path, workers.main, guarded=True)
    if run.outcome is None:
        return True
    slot, after = output_of(run.trial, run.outcome)
    found = slot.logical(after)
    expected = convert(run.trial.expected.value, slot.tensor.dtype).reshape(found.shape)
    return not np.allclose(found, expected, rtol=1e-3, atol=1e-3)


def oclgrind_flags(path, workers):
    run = friendly_run(path, workers.tracking, guarded=False)
    return run.outcome is None or bool(oclgrind.reports(run.outcome.log))


def pitchspec_flags(path, seed, cache):
    command = [Path(sys.executable).with_name("pitchspec"), "check", path, "--seed", str(seed)]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"PITCHSPEC_CACHE_DIR": str(cache)}, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.returncode == 1, time.perf_counter() - start


@pytest.mark.parametrize("name", ["first", "second"])
def test_detection(name, benchmark, tmp_path, capsys):
    listed = json.loads((KERNELS / name / "manifest.json").read_text())["kernels"]
    faulty = {KERNELS / name / kernel["file"]: kernel["verdict"] == "faulty" for kernel in listed}
    with closing(Workers(None)) as workers:
        flagged = {
            "allclose on one shape": {(path, 0): allclose_flags(path, workers) for path in faulty},
            "Oclgrind on that shape": {(path, 0): oclgrind_flags(path, workers) for path in faulty},
        }

    def check_all():
        return {(p, seed): pitchspec_flags(p, seed, tmp_path / f"{p.stem}-{seed}") for seed in SEEDS for p in faulty}

    runs = benchmark.pedantic(check_all)
    flagged["pitchspec check"] = {run: flags for run, (flags, _) in runs.items()}
    with capsys.disabled():
        print(f"\n{name}: {'faults caught':>36} {'false alarms':>14}")
        for method, verdicts in flagged.items():
            split = [[flags for (path, _), flags in verdicts.items() if faulty[path] == kind] for kind in (True, False)]
            print(f"{method:28}", *(f"{f'{sum(part)} of {len(part)}':>14}" for part in split))
        for kind, word in ((False, "correct"), (True, "faulty")):
            seconds = [taken for (path, _), (_, taken) in runs.items() if faulty[path] == kind]
            print(f"seconds for a {word} kernel: median {median(seconds):.1f}, most {max(seconds):.1f}")
    assert [(path.name, seed) for (path, seed), (flags, _) in runs.items() if flags != faulty[path]] == []
