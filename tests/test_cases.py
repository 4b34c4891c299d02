"""Runs the inputs under cases/, each of which pitchspec once got wrong."""

import json
import re
import shutil

import pytest

from running import pitchspec
from support import ROOT

CASES = sorted(file.parent for file in (ROOT / "tests/cases").rglob("case.json"))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    folder = shutil.copytree(case, tmp_path / case.name)
    for run in json.loads((case / "case.json").read_text())["runs"]:
        done = pitchspec(*run["args"], cwd=folder, env={"COLUMNS": "500", **run.get("env", {})})
        assert done.returncode in run["exit"], (run, done.stdout, done.stderr)
        assert re.search(run.get("says", ""), done.stdout + done.stderr), (run, done.stdout, done.stderr)
