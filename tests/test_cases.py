"""Runs the inputs under cases/, each of which pitchspec once got wrong."""

import json
import re
import shutil
import subprocess

import pytest

from running import pitchspec
from support import ROOT

CASES = sorted(file.parent for file in (ROOT / "tests/cases").rglob("case.json"))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path, request):
    folder, stated = shutil.copytree(case, tmp_path / case.name), json.loads((case / "case.json").read_text())
    for step in stated.get("before", []):
        subprocess.run(step, cwd=folder, check=True)
    for run in stated["runs"]:
        if run["args"][0] == "audit":
            request.getfixturevalue("layered_runtime")
        done = pitchspec(*run["args"], cwd=folder, env={"COLUMNS": "500", **run.get("env", {})})
        assert done.returncode in run["exit"], (run, done.stdout, done.stderr)
        assert re.search(run.get("says", ""), done.stdout + done.stderr), (run, done.stdout, done.stderr)
