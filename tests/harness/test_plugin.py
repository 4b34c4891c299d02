import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import ROOT

GOOD = (ROOT / "harness/templates/reorder.cl").read_text()
FAULTY = GOOD.replace("INPUT0_GET_INDEX(b, f, y, x)", "INPUT0_GET_INDEX(b, f, y, x % 4)")
CONFIGURATION = "[tool.pytest.ini_options]\n[tool.pitchspec]\nexamples = 20\n"


def run_pytest(folder, files, *words, **environment):
    for name, text in {"pyproject.toml": CONFIGURATION, **files}.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "--junit-xml=out.xml", "--strict-markers", *words]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def outcomes(folder):
    """By file and test: its outcome, and the message."""
    found = {}
    for test in ElementTree.parse(folder / "out.xml").iter("testcase"):
        end = next((child for child in test if child.tag != "properties"), None)
        outcome = ("passed", "") if end is None else (end.get("type", end.tag), f"{end.get('message')}\n{end.text}")
        found[f"{test.get('classname')} {test.get('name')}"] = outcome
    return found


@pytest.mark.slow
def test_each_status_has_its_outcome_on_several_workers(tmp_path):
    files = {
        "good.cl": GOOD.replace("output=byxf", "output=byxf|yxfb"),
        "faulty.cl": FAULTY,
        "pinned.cl": FAULTY,
        "known.txt": "pinned.cl: v1 reorder x=6\n",
        "unreadable.cl": GOOD.replace("layouts:", "layuots:"),
        "unbuildable.cl": GOOD + "nonsense",
        "half.cl": GOOD.replace("    OUTPUT_STORE", "    half h = x;\n    OUTPUT_STORE"),
        "library.cl": "// A loop: nothing more.\n",
    }
    done = run_pytest(tmp_path, files, "-n2", "--pitchspec-known-failures=known.txt")
    found = outcomes(tmp_path)
    assert found.pop("half.cl reorder")[0] in ("pytest.skip", "passed")  # It passes where the device has halves.
    assert {name: outcome for name, (outcome, _) in found.items()} == {
        "good.cl reorder[output=f32:byxf]": "passed",
        "good.cl reorder[output=f32:yxfb]": "passed",
        "faulty.cl reorder": "failure",
        "pinned.cl reorder": "pytest.xfail",
        "unreadable.cl header": "failure",
        "unbuildable.cl reorder": "failure",
    }
    assert "replay: pitchspec check" in found["faulty.cl reorder"][1]
    assert "could not check" in found["unbuildable.cl reorder"][1]
    counts = ElementTree.parse(tmp_path / "out.xml").findall(".//property[@name='cases']")
    assert 20 <= max(int(count.get("value")) for count in counts) < 100
    assert done.returncode == 1


def test_the_device_comes_from_the_option_or_else_the_environment(tmp_path):
    assert run_pytest(tmp_path, {"k.cl": GOOD}, PYOPENCL_CTX="absent one").returncode == 1
    assert "absent one" in outcomes(tmp_path)["k.cl reorder"][1]
    options = "--pitchspec-device=sanitizer", "--pitchspec-examples=2", "--pitchspec-seed=3"
    assert run_pytest(tmp_path, {}, *options, PYOPENCL_CTX="absent one").returncode == 0
    assert "sanitizer" in (tmp_path / "out.xml").read_text()


@pytest.mark.slow
def test_suites_are_tests_on_request(tmp_path):
    done = run_pytest(tmp_path, {}, "--pitchspec-suite=index_select", "--pitchspec-examples=2", "-k", "f32")
    assert [outcome for outcome, _ in outcomes(tmp_path).values()] == ["passed"]
    assert " deselected" in done.stdout


def test_a_bad_option_is_an_error_without_a_traceback(tmp_path):
    done = run_pytest(tmp_path, {"k.cl": GOOD}, "--pitchspec-suite=index_selcet")
    assert (done.returncode, "could not check" in done.stdout, "Traceback" in done.stdout) == (2, True, False)


def test_an_unrelated_run_imports_nothing_heavy(tmp_path):
    test = """import sys
def test_light(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("pitchspec")
    assert {"numpy", "pyopencl", "pitchspec.reference", "pydantic"}.isdisjoint(sys.modules)
"""
    assert run_pytest(tmp_path, {"test_it.py": test, "other.cl": "__kernel void k() {}"}).returncode == 0
