"""The time of a verdict, beside that of the release from which the speed targets are counted."""

import json
import subprocess
import sys
from statistics import median

import pytest
from processes import HERE, KERNELS, PITCHSPEC, empty_caches, measured

BASELINE = "99a09b2"
POINTWISE = [HERE.parent / "device/kernels/convolution_1x1.cl", "--layouts", "weights=os_iyx_osv16"]


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", f"git+file://{HERE.parent}@{BASELINE}"], check=True)
    return folder / "bin/pitchspec"


@pytest.fixture
def both(baseline, tmp_path_factory):
    """For each release, a command's seconds and its results. The baseline knows no runtime of `pitchspec setup`."""

    def one(program, arguments):
        folder = tmp_path_factory.mktemp("run")
        command = [program, *arguments, "--json", folder / "report.json"]
        seconds, _ = measured(command, PITCHSPEC_DATA_DIR=str(folder), **empty_caches(folder))
        return seconds, json.loads((folder / "report.json").read_text())["results"]

    return lambda *arguments: [one(program, arguments) for program in (baseline, PITCHSPEC)]


def show(capsys, title, before, now):
    with capsys.disabled():
        print(f"\n{title}: {BASELINE} {before:.1f} s, now {now:.1f} s, ratio {now / before:.2f}")


def test_a_correct_kernel(both, capsys):
    listed = [(path, json.loads(path.read_text())["kernels"]) for path in sorted(KERNELS.glob("*/manifest.json"))]
    files = [path.with_name(k["file"]) for path, kernels in listed for k in kernels if k["verdict"] != "faulty"]
    pairs = [both("check", file) for file in files]
    assert all(before[0]["cases"] <= now[0]["cases"] for (_, before), (_, now) in pairs)
    for name, pick in (("median", median), ("slowest", max)):
        show(capsys, f"{name} of {len(files)}", *(pick(pair[side][0] for pair in pairs) for side in (0, 1)))


def test_the_suites(both, capsys):
    """Checks overlap, so those that the baseline lacks are taken off at their own time, which is the least."""
    (before, old), (now, new) = both("run")
    names = {result["name"] for result in old}
    assert names <= {result["name"] for result in new}
    show(capsys, f"run, {len(new)} checks now", before, now)
    show(capsys, f"its {len(old)} checks", before, now - sum(r["seconds"] for r in new if r["name"] not in names))


def test_emulated_sub_groups(both, capsys):
    (before, _), (now, _) = both("check", *POINTWISE, "--examples", "100")
    show(capsys, "1x1 convolution", before, now)
