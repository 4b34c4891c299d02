"""A Python function as the subject, and a search that goes on after a fault."""

import numpy as np
import pytest

from numpy_backend import check_of, grid, result_of, right, tripled
from pitchspec.harness import Case, check
from pitchspec.harness.runs.known import Pin


def test_a_function_gets_arrays_and_returns_arrays():
    (result,) = check(lambda x: 3 * x, op=tripled, tensor_views="padded offset permuted broadcast", examples=60).results
    assert (result.status, set(result.not_run) - {"pages"}) == ("passed", {"constants"}), result.reason
    assert result.coverage["input0 views"] == "offset, order, broadcast"


def in_memory_order(x):
    return 3 * x.ravel("K").reshape(x.shape)


def in_place(x):
    x *= 3
    return x


def by_halves(x):
    return 3 * x.reshape(-1, 2 if x.size > 2 else 1).reshape(x.shape)


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (in_memory_order, "wrong_value", "input0.order="),
        (in_place, "input_modified", "wrote to input0"),
        (by_halves, "crash", f"test_function.py:{by_halves.__code__.co_firstlineno + 1}: ValueError"),
        (lambda x: 3 * x[:, :9], "wrong_shape", "n=10"),
    ],
)
def test_a_functions_fault_is_found_and_replayed(function, kind, words):
    report = check(function, op=tripled, tensor_views="permuted")
    (finding,) = report.findings
    assert (finding.kind, words in repr(report)) == (kind, True), report
    assert check(function, op=tripled, tensor_views="permuted", case=finding.case).findings[0].kind == kind


def test_a_functions_precondition_may_use_the_ops_own_names():
    assert check(by_halves, op=tripled, precondition="n % 2 == 0", examples=60).passed
    assert check(by_halves, op=tripled, precondition="n % 2 == 1", examples=60).exit_status == 1


def test_a_function_is_held_to_a_standard_op():
    def softmax(x, shifted):
        powers = np.exp(x - x.max(-1, keepdims=True) if shifted else x)
        return powers / powers.sum(-1, keepdims=True)

    with np.errstate(all="ignore"):
        assert check(lambda x: softmax(x, True), op="softmax", examples=40).passed
        assert check(lambda x: softmax(x, False), op="softmax", examples=200).exit_status == 1


def test_what_a_function_cannot_be_given_or_return_is_named():
    assert "returned float64, but output is f32" in repr(check(lambda x: 3.0 * x.astype(float), op=tripled))
    assert "not plain" in repr(check(lambda x: x, op=tripled, layouts="input0=nChw8c"))
    with pytest.raises(TypeError, match="global_size"):
        check(lambda x: x, op=tripled, global_size="1")


def test_keep_going_reports_each_fault_once(tmp_path):
    def kernel(x, y, rows, n, x0, xp, y0, yp):
        right(x, y, rows, n - 1 if n % 8 == 5 else n, x0, xp, y0, yp)
        if rows == 3:
            x[x0] = 0.25
        if yp > n:
            y[grid(y0, yp, 1, 1) + n] = 0

    result = result_of(check_of(tmp_path), kernel, examples=300, keep_going=True)
    found = {finding.kind: dict(Case.parse(finding.case).settings) for finding in result.findings}
    assert len(result.findings) == 3, [(finding.kind, finding.case) for finding in result.findings]
    assert (found["unwritten"]["n"], found["input_modified"]["rows"]) == (5, 3)
    assert found["padding_overwritten"].keys() & {"output.upper.f", "output.lower.f"}
    assert len(result_of(check_of(tmp_path), kernel, examples=300).findings) == 1


@pytest.mark.slow
def test_other_forms_of_a_pinned_fault_are_known_too_and_another_fault_is_not(tmp_path):
    def kernel(x, y, rows, n, x0, xp, y0, yp):
        right(x, y, rows, n, 0, n, y0, yp)

    def worse(x, y, rows, n, x0, xp, y0, yp):
        kernel(x, y, rows, n - (n == 5), x0, xp, y0, yp)

    found = result_of(check_of(tmp_path), kernel, examples=200, keep_going=True).findings
    pins = [Pin("", Case.parse(finding.case), "") for finding in found]
    again = result_of(check_of(tmp_path), kernel, examples=200, keep_going=True, pins=pins)
    assert found and (again.status, again.findings) == ("skipped", [])
    assert result_of(check_of(tmp_path), worse, examples=200, keep_going=True, pins=pins).status == "failed"


def test_keep_going_reports_a_fault_with_no_way_round_once(tmp_path):
    result = result_of(check_of(tmp_path), lambda y, y0: y.__setitem__(y0, 0.5), keep_going=True)
    assert (result.status, len(result.findings)) == ("failed", 1)
