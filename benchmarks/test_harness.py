"""Cases checked per second, beside loops that build once for each shape; and the command's time and memory."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

HERE = Path(__file__).parent
KERNELS = HERE.parent / "tests/kernels"
PITCHSPEC = Path(sys.executable).with_name("pitchspec")
PEER_CASES = 60


def measured(command, **environment):
    """Seconds, and the most memory that the process and its workers held together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, sum(map(held, [process, *process.children(recursive=True)])))
            time.sleep(0.25 if time.perf_counter() - start > 2 else 0.005)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def held(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


@pytest.mark.parametrize(
    ("kernel", "examples", "peer"),
    [
        ("first/k01.cl", 10_000, "pyopencl"),
        ("first/k01.cl", 10_000, "kernel_tuner"),
        ("second/correct_constant_sizes.cl", 1000, "pyopencl"),
    ],
)
def test_cases_per_second(kernel, examples, peer, benchmark, tmp_path, capsys):
    pytest.importorskip(peer)
    cold = {name: str(tmp_path / name) for name in ("PITCHSPEC_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME")}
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
    def three_runs():
        runs = {"cold": [], "warm": [], "ten times the cases": ["--examples", "10000"]}
        return {
            name: measured([PITCHSPEC, "run", *flags], PITCHSPEC_CACHE_DIR=str(tmp_path))
            for name, flags in runs.items()
        }

    with capsys.disabled():
        for name, (seconds, peak) in benchmark.pedantic(three_runs).items():
            print(f"\npitchspec run, {name}: {seconds:.0f} s, {peak / 1e6:.0f} MB", end="")
