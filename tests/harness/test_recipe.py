"""The GitHub action, and the workflow that users copy."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from running import COMMAND, statuses
from support import ROOT

STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_the_workflow_and_the_steps_of_the_action(tmp_path):
    workflows, action = tmp_path / ".github/workflows", tmp_path / "third_party/pitchspec"
    for folder, file in ((workflows, "examples/ci/pitchspec.yml"), (action, "action.yml")):
        folder.mkdir(parents=True)
        shutil.copy(ROOT / file, folder)
    inputs = {name: {"type": "string"} for name in ("command", "shard", "name", "alerts")}
    as_workflow = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"a": {"runs-on": "ubuntu-24.04", "steps": STEPS}},
    }
    (workflows / "steps.yml").write_text(yaml.safe_dump(as_workflow))
    (tmp_path / ".git").mkdir()
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def run_action(command, shard=""):
    """Runs the action's main step as GitHub does, and gives its status and the name of its artifact."""
    (script,) = (step["run"] for step in STEPS if step.get("id") == "run")
    Path("outputs").write_text("")
    env = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "GITHUB_OUTPUT": "outputs", "FOLDER": "temp/a"}
    env |= {"COMMAND": command, "SHARD": shard}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | env)
    return done.returncode, Path("outputs").read_text().strip().removeprefix("artifact=")


@pytest.mark.usefixtures("copying_kernels")
def test_it_writes_reports_whatever_happens():
    assert run_action("audit clblast --op 'no such'") == (2, "report")
    assert "unknown op 'no such'" in Path("temp/a/report.xml").read_text()
    (invocation,) = json.loads(Path("temp/a/report.sarif").read_text())["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]


@pytest.mark.usefixtures("copying_kernels")
def test_its_shards_are_merged():
    Path("kernels").mkdir()
    Path("kernels/unfinished.cl").write_text("// op: reorder\n// layouts: output=nonsense\n")
    for number, status in ((1, 2), (2, 0)):
        assert run_action("check kernels", f"{number}/2") == (status, f"shard-{number}-2")
        shutil.move("temp/a", f"temp/a-shards/a-shard-{number}-2")
    assert run_action("merge") == (2, "report")
    assert statuses(Path("temp/a/report.json")) == {"kernels/unfinished.cl": "error"}
    assert "nonsense" in Path("temp/a/report.html").read_text()
