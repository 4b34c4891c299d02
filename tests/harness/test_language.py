"""Whole checks of kernels that need emulation, each right and with its faults."""

import shlex

import pytest

from pitchspec.harness import check
from pitchspec.harness.model.limitations import kinds_of
from running import pitchspec
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

KERNELS = ROOT / "tests/kernels/language"
MISUSE = "undefined_sub_group_use"
slow = pytest.mark.slow


def checked(name, fault=0, examples=30, **flags):
    (result,) = check(KERNELS / f"{name}.cl", defines=f"FAULT={fault}", examples=examples, **flags).results
    return result


@slow
@pytest.mark.parametrize("name", ["half", "many", "non_uniform", "dot_product", "shuffle_down", "block_read"])
def test_a_right_kernel_passes_with_oclgrind_too(name):
    result = checked(name)
    assert result.status == "passed", result
    assert result.detectors["oclgrind"] and not {"oclgrind_disagrees", "simulated_only"} & set(kinds_of(result))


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
        ("one_width", 1, "wrong_value", "--sub-group-size 32"),
        ("shuffle_down", 1, MISUSE, "a shuffle names a lane out of range"),
        ("block_read", 1, MISUSE, "a block read is not uniform"),
    ],
)
def test_a_fault_is_named_and_replays(name, fault, kinds, says):
    (finding,) = checked(name, fault, 100).findings
    assert finding.kind in kinds and says in repr(finding), finding
    assert finding.kind != MISUSE or "sub_group_" in finding.source
    assert pitchspec(*shlex.split(finding.replay)[1:]).returncode == 1


@slow
def test_branches_of_sub_groups_that_share_memory_are_checked():
    result = checked("two_stages")
    assert result.status == "passed" and "hidden_races" not in kinds_of(result), result


@slow
def test_a_kernel_that_needs_a_width_and_asks_for_none_is_warned_of():
    result = checked("one_width")
    assert result.status == "passed" and "sub_group_width" in kinds_of(result), result
    assert "right at 32 but wrong at 8, 16:" in result.warnings[0]
    assert "sub_group_width" not in kinds_of(checked("one_width", sub_group_size="32"))
    assert checked("one_width", sub_group_size="16").status == "failed"


def test_races_that_cannot_be_looked_for_are_named():
    result = checked("non_uniform", case="v1 twice rows=2 n=9 launch=oclgrind")
    assert (result.status, kinds_of(result)) == ("passed", ["hidden_races"])


@slow
def test_an_option_rules_out_short_work_groups():
    result = checked("non_uniform", case="v1 twice rows=2 n=9", options="-cl-uniform-work-group-size")
    assert result.findings[0].kind == "bad_grid"
