"""Cases checked per second, beside loops that build once for each shape; and the command's time and memory."""

import json
import os
import subprocess
import sys

import pytest
from processes import HERE, KERNELS, PITCHSPEC, empty_caches, measured

PEER_CASES = 60


@pytest.mark.parametrize(
    ("kernel", "examples", "peer"),
    [
        ("first/k01.cl", 10_000, "pyopencl"),
        ("first/k01.cl", 10_000, "kernel_tuner"),
        ("second/correct_constant_sizes.cl", 10_000, "pyopencl"),
    ],
)
def test_cases_per_second(kernel, examples, peer, benchmark, tmp_path, capsys):
    pytest.importorskip(peer)
    cold = empty_caches(tmp_path)
    loop = [sys.executable, HERE / "build_per_shape.py", KERNELS / kernel, str(PEER_CASES), peer]
    theirs = PEER_CASES / float(subprocess.check_output(loop, env=os.environ | cold))
    command = [PITCHSPEC, "check", KERNELS / kernel, "--examples", str(examples), "--json", tmp_path / "report.json"]
    seconds, _ = benchmark.pedantic(lambda: measured(command, **cold))
    ours = json.loads((tmp_path / "report.json").read_text())["results"][0]["cases"] / seconds
    with capsys.disabled():
        print(f"\n{kernel}: {ours:.0f} cases a second; {peer} {theirs:.1f}; ratio {ours / theirs:.0f}")


@pytest.mark.parametrize("arguments", ["--help", "layout b_fs_yx_fsv16 1x20x4x4"])
def test_start(arguments, benchmark):
    benchmark.pedantic(
        lambda: subprocess.run([PITCHSPEC, *arguments.split()], capture_output=True, check=True), rounds=9
    )


def test_suites(benchmark, tmp_path, capsys):
    def two_runs():
        runs = {"cold": [], "ten times the cases": ["--examples", "10000"]}
        return {
            name: measured([PITCHSPEC, "run", *flags], weigh=True, PITCHSPEC_CACHE_DIR=str(tmp_path))
            for name, flags in runs.items()
        }

    with capsys.disabled():
        for name, (seconds, peak) in benchmark.pedantic(two_runs).items():
            print(f"\npitchspec run, {name}: {seconds:.0f} s, RSS and PSS {peak // 1e6} MB", end="")
