"""What stands in the way of a check ends in exit status 2, and in a message that says what to do."""

import json
import re
from pathlib import Path

import pytest
from defusedxml import ElementTree

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes.choice import choose
from running import CASE, pitchspec, write_kernel

pytestmark = pytest.mark.usefixtures("copying_kernels")


def refusal(*words, **options):
    done = pitchspec(*words, **options)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_no_device():
    env = {"OCL_ICD_VENDORS": "/nonexistent"}
    assert "apt install pocl-opencl-icd" in refusal("devices", env=env)
    said = refusal("check", "right.cl", "--json", "r.json", "--junit", "r.xml", env=env)
    assert "no OpenCL device was found" in said
    assert "no OpenCL device" in json.loads(Path("r.json").read_text())["error"]
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"


def test_no_linker_for_the_wheel():
    said = refusal("check", "right.cl", "--device", "wheel", env={"PATH": "/nonexistent"})
    if "no device matches" in said:
        pytest.skip("the loader does not list the PoCL wheel")
    assert "Install binutils" in said


def test_an_unknown_device_lists_the_known():
    assert re.search(
        r"no device matches 'abacus'; there are:\n  \d:0", refusal("check", "right.cl", "--device", "abacus")
    )


def test_a_build_error_gives_the_users_own_line():
    write_kernel(Path("broken.cl"), "output[to] = nowhere;")
    assert re.search(r"broken\.cl:10:\d+: .*nowhere", refusal("check", "broken.cl", "--case", CASE))


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["right.cl", "--exampels", "3"], "--examples"),
        (["right.cl", "--shard", "3/2"], "I from 1 to N"),
        (["missing.cl"], "cannot read missing.cl: No such file"),
        (["spinning.cl", "--html", "right.cl/r.html"], "cannot write right.cl/r.html"),
    ],
)
def test_wrong_usage(words, advice):
    said = refusal("check", *words)
    assert advice in said
    assert "device:" not in said


def test_a_report_that_fails_late_loses_neither_the_others_nor_the_fault():
    done = pitchspec("check", "wrong.cl", "--case", CASE, "--json", "/dev/full", "--junit", "r.xml")
    assert done.returncode == 1
    assert "cannot write /dev/full: No space left" in done.stderr
    assert ElementTree.parse("r.xml").getroot().get("failures") == "1"


def test_devices_marks_one_default_and_tests_the_sanitizer():
    lines = pitchspec("devices").stdout.splitlines()
    assert (sum(line.startswith("*") for line in lines), lines[-1]) == (1, "the sanitizer is ready")


def device(number, name, kind, origin="system"):
    return Device((number, 0), name, name, name, "", kind, origin, frozenset(), 1, 1, True, True, 1, 1)


def test_the_order_in_which_devices_are_preferred():
    devices = [device(0, "Other", "accelerator"), device(1, "PoCL", "cpu", "wheel")]
    devices += [device(2, "PoCL", "cpu"), device(3, "Card", "gpu")]
    assert [choose(devices[1:count], None).position[0] for count in (2, 3, 4)] == [1, 2, 3]
    asked = {"OTHER": 0, "wheel": 1, "pocl": 2, "cpu": 2, "1": 1, " 0:0 ": 0, "card:0": 3}
    assert {wanted: choose(devices, wanted).position[0] for wanted in asked} == asked
    devices.append(device(4, "PoCL", "cpu", "setup"))
    assert [choose(devices, wanted).position[0] for wanted in (None, "pocl", "setup", "2")] == [3, 4, 4, 2]
    assert choose(devices[:3] + devices[4:], None).position[0] == 4
    with pytest.raises(CannotCheck, match="no OpenCL device"):
        choose([], None)
