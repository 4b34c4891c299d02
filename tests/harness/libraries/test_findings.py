"""Replays every line of docs/findings.md."""

import ctypes.util
import importlib.util
import json
import re
import sys

import pytest

from pitchspec.harness import audit
from running import pitchspec
from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("layered_runtime", "shared_workers")]
ROWS = re.findall(r"^\| ([A-Z])(\d+) \| (.*?) \|.*\| `(.*)` \|$", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)


def rows_of(letter):
    rows = [(f"{letter}{number}", last) for own, number, _, last in ROWS if own == letter]
    assert rows
    return rows


def test_no_line_is_left_out():
    assert len(ROWS) == len(re.findall(r"^\| [A-Z]\d+ ", (ROOT / "docs/findings.md").read_text(), re.MULTILINE))
    assert {row[0] for row in ROWS} == set("GAVBC")


def passing(letter, *library, **options):
    return [name for name, case in rows_of(letter) if not audit(*library, case=f"v1 {case}", **options).findings]


@pytest.mark.parametrize(("letter", "gpu"), [("G", "intel"), ("A", "adreno")])
def test_ggml(llama_cpp, letter, gpu):
    assert passing(letter, "ggml", llama_cpp, gpu=gpu) == []


@pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="the extra `openvino` is not installed")
def test_openvino():
    assert passing("V", "openvino") == []


@pytest.mark.skipif(not ctypes.util.find_library("clblast"), reason="libclblast is not installed")
def test_clblast():
    assert set(passing("B", "clblast")) <= {"B1", "B3"}  # Releases since 1.6.0 have mended these.


@pytest.mark.skipif(not importlib.util.find_spec("cv2"), reason="the extra `peers` is not installed")
def test_opencv(tmp_path):
    script, environment = ROOT / "docs/findings/opencv_umat.py", {"OPENCV_OPENCL_CACHE_ENABLE": "0"}
    pitchspec("sanitize", "--json", tmp_path / "r.json", "--", sys.executable, script, env=environment)
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    found = {f"{result['name']}: {each['kind']}" for result in results for each in result["findings"]}
    assert found == {last for _, last in rows_of("C")}
