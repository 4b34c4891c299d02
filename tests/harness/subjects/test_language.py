"""Whole checks of kernels that need emulation, each right and with its faults."""

import shlex
from pathlib import Path

import pytest

from pitchspec.harness import check
from pitchspec.harness.model.limitations import kinds_of
from running import RIGHT, pitchspec, write_kernel
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

MISUSE = "undefined_sub_group_use"
KERNELS = ROOT / "tests/kernels/language"
MISUSE = "undefined_sub_group_use"
slow = pytest.mark.slow


def checked(name, fault=0, examples=30, **flags):
    (result,) = check(KERNELS / f"{name}.cl", defines=f"FAULT={fault}", examples=examples, **flags).results
    return result


@slow
@pytest.mark.parametrize("name", ["half", "many", "non_uniform", "dot_product", "shuffle_down", "block_read"])
def test_a_right_kernel_passes_on_the_device_and_under_the_sanitizer(name):
    result = checked(name)
    assert result.status == "passed", result
    assert result.sanitized == result.cases and "sanitizer_only" not in kinds_of(result)


@slow
@pytest.mark.parametrize(
    ("name", "fault", "kinds", "says"),
    [
        ("half", 1, "wrong_value", ""),
        ("half", 2, "invalid_read", "half.cl:13"),
        ("many", 1, "wrong_value", "n=6"),
        ("non_uniform", 1, "unwritten", "n=9"),
        ("dot_product", 1, "wrong_value", ""),
        ("two_stages", 1, "data_race", "partial"),
        ("two_stages", 2, MISUSE, "is not reached by all lanes"),
        ("two_stages", 3, "data_race", "OUT(0)"),
        ("one_width", 1, "wrong_value", ""),
        ("shuffle_down", 1, MISUSE, "a shuffle from a lane out of range"),
        ("block_read", 1, MISUSE, "a block read different addresses"),
    ],
)
def test_a_fault_is_named_and_replays(name, fault, kinds, says):
    width = {"sub_group_size": 32} if name == "one_width" else {}
    assert checked(name, **width).status == "passed"
    (finding,) = checked(name, fault, 100, **width).findings
    assert finding.kind in kinds and says in repr(finding), finding
    assert finding.kind != MISUSE or "sub_group_" in finding.source
    assert pitchspec(*shlex.split(finding.replay)[1:]).returncode == 1


@slow
def test_branches_of_sub_groups_that_share_memory_are_checked():
    result = checked("two_stages")
    assert result.status == "passed" and "sanitizer_only" in kinds_of(result), result


@slow
def test_a_kernel_that_needs_a_width_must_ask_for_it():
    (finding,) = checked("one_width").findings
    assert any(" 32, 64, and fails at 8" in said for said in finding.diagnosis), finding
    assert checked("one_width", sub_group_size="32").status == "passed"
    assert checked("one_width", sub_group_size="16").status == "failed"


@slow
def test_a_fault_at_a_wide_sub_group_alone_is_in_its_case_line(copying_kernels):
    path = write_kernel(Path("k.cl"), f"if (get_max_sub_group_size() < 64 || x != 1) {RIGHT}")
    (finding,) = check(path, local_size="1, 1, 1", examples=30).findings
    assert finding.case.endswith("x=2 sub_group.width=64")
    assert not check(path, local_size="1, 1, 1", case=finding.case)


@slow
def test_an_option_rules_out_short_work_groups():
    result = checked("non_uniform", case="v1 twice rows=2 n=9", options="-cl-uniform-work-group-size")
    assert result.findings[0].kind == "bad_grid"
