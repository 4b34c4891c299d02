"""The GitHub Actions workflow that users copy."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from running import COMMAND, statuses
from support import ROOT

RECIPE = ROOT / "examples/ci/pitchspec.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_it():
    done = subprocess.run(["actionlint", RECIPE], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_its_audit_writes_reports_whatever_happens(tmp_path):
    (audit,) = re.findall(r"run: (mapfile .*)", RECIPE.read_text())
    env = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "AUDIT": "clblast --op 'no such'"}
    assert subprocess.run(["bash", "-c", audit], cwd=tmp_path, env=env).returncode == 2
    assert "unknown op 'no such'" in (tmp_path / "audit.xml").read_text()


@pytest.mark.usefixtures("copying_kernels")
def test_its_commands_run():
    Path("kernels").mkdir()
    Path("kernels/unfinished.cl").write_text("// op: reorder\n// layouts: output=nonsense\n")
    check, merge = re.findall(r"run: (pitchspec .*)", RECIPE.read_text())
    env = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "KERNELS": "kernels", "SHARDS": "2"}
    steps = [(check, "1"), (check, "2"), (merge, "")]
    assert [subprocess.run(step, shell=True, env=env | {"SHARD": n}).returncode for step, n in steps] == [2, 0, 2]
    assert statuses(Path("report.json")) == {"kernels/unfinished.cl": "error"}
    assert "nonsense" in Path("report.html").read_text()
