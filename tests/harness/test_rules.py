"""For each rule that a kernel owes, a kernel that breaks it, and one that keeps them all."""

import numpy as np
import pytest

from pitchspec.harness import check

KERNEL = """// op: neg
// arguments: input0, output, INPUT0_LENGTH
// global_size: INPUT0_LENGTH
kernel void k(global float* x, global float* y, %s n)
{
    const int i = get_global_id(0);
    local float shared[2][2];
    %s
}
"""
RIGHT = "y[i] = -x[i];"
BLOCKED = {"layouts": "input0=b_fs_yx_fsv4"}
PAIR = {"local_size": "2"}
PADDED = {"tensor_views": "padded"}


def breaking(rule, body, case="x=2", count="int", **header):
    return pytest.param(rule, count, body, case, header, marks=rule, id=rule.args[0])


BROKEN = [
    breaking(pytest.mark.rule("output.value"), "y[i] = x[i] + 100;"),
    breaking(pytest.mark.rule("output.written"), "if (i) y[i] = -x[i];"),
    breaking(pytest.mark.rule("output.fresh"), "y[i] = 0 * y[i] - x[i];"),
    breaking(pytest.mark.rule("tail.zero"), RIGHT, "f=1", **BLOCKED),
    breaking(pytest.mark.rule("tail.untouched"), f"{RIGHT} y[1] = 0;", "f=1", output_tail="untouched", **BLOCKED),
    breaking(pytest.mark.rule("memory.padding"), f"{RIGHT} y[1] = 0;", "output.upper.x=1", **PADDED),
    breaking(pytest.mark.rule("memory.outside"), f"{RIGHT} y[n] = 0;", "x=1"),
    breaking(pytest.mark.rule("memory.input"), f"{RIGHT} x[i] = 99;"),
    breaking(pytest.mark.rule("memory.read"), f"{RIGHT} volatile float next = x[i + 1];"),
    breaking(pytest.mark.rule("memory.write"), f"{RIGHT} float own[2]; volatile float* at = own; at[n] = 1;"),
    breaking(pytest.mark.rule("memory.subscript"), f"{RIGHT} if (!i) shared[0][n] = 1;"),
    breaking(pytest.mark.rule("memory.aligned"), "y[i] = -(i == 1 ? ((global float2*)(x + i))->x : x[i]);", "x=3"),
    breaking(pytest.mark.rule("order.race"), f"{RIGHT} shared[0][0] = i;", **PAIR),
    breaking(pytest.mark.rule("order.barrier"), f"{RIGHT} if (i) barrier(CLK_LOCAL_MEM_FENCE);", **PAIR),
    breaking(pytest.mark.rule("order.sub_group"), f"{RIGHT} if (i) sub_group_reduce_add(i);", **PAIR),
    breaking(pytest.mark.rule("value.initialised"), "float unset; if (n > 5) unset = 0; y[i] = unset - x[i];"),
    breaking(pytest.mark.rule("value.overflow"), "y[i] = -x[i + n * 1073741824 * 2];"),
    breaking(pytest.mark.rule("value.divisor"), "y[i] = -x[i + i / (n - 2)];"),
    breaking(pytest.mark.rule("value.defined"), f"{RIGHT} async_work_group_copy(shared[0], x, 1, 0);", **PAIR),
    breaking(pytest.mark.rule("launch.grid"), RIGHT, "x=3", **PAIR),
    breaking(pytest.mark.rule("launch.range"), RIGHT, "x=200", "char"),
]
pytestmark = pytest.mark.usefixtures("shared_workers")


def checked(tmp_path, count, body, case, **header):
    (tmp_path / "k.cl").write_text(KERNEL % (count, body))
    return check(tmp_path / "k.cl", case=f"v1 neg {case}", **header)


@pytest.mark.parametrize(("mark", "count", "body", "case", "header"), BROKEN)
def test_a_finding_cites_the_rule_that_is_broken(tmp_path, mark, count, body, case, header):
    report = checked(tmp_path, count, body, case, **header)
    assert [finding.rule for finding in report.findings] == [*mark.args], report
    assert f"({mark.args[0]} in SPEC.md)" in repr(report)


def test_the_kernel_that_keeps_them_passes(tmp_path):
    assert checked(tmp_path, "int", RIGHT, "x=2", **PAIR)


@pytest.mark.rule("view.kinds")
@pytest.mark.parametrize("view", ["input0.offset=1", "input0.order=bfxy", "input0.broadcast=x", "input0.upper.x=1"])
def test_a_kernel_is_held_to_the_views_that_it_lists(tmp_path, view):
    views = "padded offset permuted broadcast"
    assert checked(tmp_path, "int", RIGHT, f"y=2 x=2 data=reals {view}", tensor_views=views).exit_status == 1


@pytest.mark.rule("view.aliasing")
def test_an_output_in_place_owes_the_result_of_the_input_as_it_was(tmp_path):
    body = "y[i] = 0; y[i] -= x[i];"
    assert checked(tmp_path, "int", body, "x=2 data=reals")
    assert checked(tmp_path, "int", body, "x=2 data=reals", in_place="output=input0").exit_status == 1


@pytest.mark.rule("order.width")
def test_a_kernel_that_asks_for_no_width_gets_any(tmp_path):
    body = "y[i] = get_max_sub_group_size() == 8 ? -x[i] : 100;"
    assert checked(tmp_path, "int", body, "x=16", local_size="16")
    assert checked(tmp_path, "int", body, "x=16 sub_group.width=16", local_size="16").exit_status == 1


def crashing(x):
    raise RuntimeError


@pytest.mark.parametrize(
    ("function", "label"),
    [
        pytest.param(lambda x: np.zeros((x.size, 7), x.dtype), "output.shape", marks=pytest.mark.rule("output.shape")),
        pytest.param(crashing, "launch.survives", marks=pytest.mark.rule("launch.survives")),
    ],
)
def test_a_function_is_held_to_the_rules_too(function, label):
    assert [finding.rule for finding in check(function, op="neg", examples=5).findings] == [label]
