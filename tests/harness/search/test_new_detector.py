"""The example of the architecture's page is a whole detector."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from running import RIGHT, write_kernel
from support import ROOT


@pytest.mark.slow
def test_one_file_adds_a_detector_with_its_own_way_to_launch(tmp_path):
    for folder in ("reference", "device", "harness"):
        shutil.copytree(ROOT / folder, tmp_path / "pitchspec" / folder)
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    (tmp_path / "pitchspec/harness/search/detectors/twins.py").write_text(next(b for b in blocks if "DETECTOR" in b))
    write_kernel(tmp_path / "k.cl", RIGHT)
    command = [sys.executable, "-c", "from pitchspec.harness.cli import main; main()", "check", "k.cl"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([*command, "--json", "r.json"], cwd=tmp_path, env=environment, capture_output=True, check=True)
    (result,) = json.loads((tmp_path / "r.json").read_text())["results"]
    assert result["detectors"]["twins"] == 10
