"""What a check makes of the sanitizer's reports, beside the device's results."""

from pathlib import Path

import numpy as np
import pytest

from pitchspec.harness import check, op
from pitchspec.harness.model.limitations import kinds_of
from running import CASE, RIGHT, write_kernel

pytestmark = pytest.mark.usefixtures("copying_kernels", "shared_workers")

OVER_READ = "volatile float spare = input[from + 1];"


@op("n", "n", output="n")
def summed(a, b):
    return a + b


@op("n", "n", output="n")
def greater(a, b):
    return np.maximum(a, b)


@op("n", "n", output="n")
def detour(a, b):
    return (a + b) - b


def of_two(function, expression, dtype="i32", **flags):
    kind = {"i32": "int", "f32": "float"}[dtype]
    Path("k.cl").write_text(f"""kernel void k(global {kind}* x, global {kind}* y, global {kind}* z) {{
        const int i = get_global_id(0);
        const {kind} a = x[i], b = y[i];
        z[i] = {expression}; }}""")
    header = {"dtypes": f"input0={dtype} input1={dtype} output={dtype}", "tensor_views": "none"}
    (result,) = check("k.cl", op=function, global_size="OUTPUT_LENGTH", **header, **{"examples": 60, **flags}).results
    return result


@pytest.mark.parametrize(("function", "expression"), [(detour, "a + b - b"), (greater, "a > b ? a : b")])
@pytest.mark.rule("bound.wrap")
def test_an_overflow_in_the_ops_own_steps_is_no_fault(function, expression):
    result = of_two(function, expression)
    assert (result.status, result.sanitized) == ("passed", result.cases), result


def test_an_overflow_of_the_kernels_own_is_a_fault_though_it_wraps_back():
    (finding,) = of_two(greater, "max(a, b) + b - b").findings
    assert (finding.kind, finding.source.partition(": ")[0]) == ("overflow", "k.cl:4")


@pytest.mark.rule("bound.inexact")
def test_an_inexact_division_may_cost_whole_numbers_their_exactness_and_no_more():
    assert (
        of_two(summed, "(a + b) / 3 * 3", "f32", device="sanitizer", case="v1 summed n=64 seed=2 data=reals").status
        == "passed"
    )
    assert of_two(summed, "(3 * a + 3 * b) / 3", "f32", case="v1 summed n=64 seed=2").status == "passed"
    (finding,) = of_two(summed, "trunc((3 * a + 3 * b) / 3)", "f32", case="v1 summed n=64 seed=2").findings
    assert finding.message.startswith("if division and the built-in functions err")


def test_a_kernel_that_the_sanitizer_cannot_run_is_no_pass():
    path = write_kernel(Path("k.cl"), f'{RIGHT} __asm__("");')
    report = check(path, examples=10)
    assert (report.exit_status, "not_sanitized" in kinds_of(report.results[0])) == (2, True)
    (result,) = check(path, examples=10, allow=["not_sanitized"]).results
    assert (result.status, result.sanitized, "pages" in result.detectors) == ("passed", 0, True)


def test_a_case_past_the_limit_on_work_is_left_to_the_device(monkeypatch):
    monkeypatch.setattr("pitchspec.harness.execute.sanitizing.MAX_WORK", 2)
    (result,) = check("right.cl", case=CASE).results
    assert (result.status, result.sanitized, kinds_of(result)) == ("passed", 0, ["work_limit"])
    assert check("wrong.cl", case=CASE).exit_status == 1
    (alone,) = check("right.cl", case=CASE, device="sanitizer").results
    assert (alone.status, alone.sanitized, alone.limitations) == ("passed", 1, [])


def test_a_known_over_read_hides_no_wrong_value():
    Path("known.txt").write_text("v1 reorder")
    path = write_kernel(Path("k.cl"), f"{OVER_READ} {RIGHT}")
    assert check(path, known_failures="known.txt", examples=40).exit_status == 0
    write_kernel(path, f"{OVER_READ} output[to] = x == 2 ? 77 : input[from];")
    assert [finding.kind for finding in check(path, known_failures="known.txt", examples=40).findings] == [
        "wrong_value"
    ]
