"""Runs the inputs under cases/, each of which pitchspec once got wrong."""

import json
import re
import shutil

import pytest

from running import pitchspec
from support import ROOT

CASES = sorted(file.parent for file in (ROOT / "tests/cases").rglob("case.json"))


def _marked(case):
    """Each of the real kernels takes several builds, and each of the numerics some whole checks."""
    slow = case.parent.name in ("real_kernels", "numerics")
    return pytest.param(case, id=case.name, marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize("case", map(_marked, CASES))
def test_case(case, tmp_path):
    folder = shutil.copytree(case, tmp_path / case.name)
    for run in json.loads((case / "case.json").read_text())["runs"]:
        done = pitchspec(*run["args"], cwd=folder, env={"COLUMNS": "500", **run.get("env", {})})
        assert done.returncode in run["exit"], (run, done.stdout, done.stderr)
        assert re.search(run.get("says", ""), done.stdout + done.stderr), (run, done.stdout, done.stderr)
