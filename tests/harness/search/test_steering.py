"""The search reaches what the sanitizer's coverage points at, and what random sizes and data never draw."""

import json
from pathlib import Path

import numpy as np
import pytest

from pitchspec.harness import check, op
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import kinds_of
from running import pitchspec

pytestmark = pytest.mark.usefixtures("copying_kernels", "shared_workers")


@op("m, n", "k", output="m, n")
def doubled(x, spare):
    return 2 * x


@op("n", output="n", parameters={"shift": range(3000)})
def shifted(x, shift):
    return x + shift


@op("n", output="n")
def banded(x):
    return np.where((x > 0.7) & (x < 0.7001), 5.0, x)


@op("n", output="n", ranges={"input0": (0.7, 3.0)})
def ranged(x):
    return 2 * x


@op("n", output="n")
def twice(x):
    return 2 * x


@op("n", "2 * n", output="2")
def totals(x, y):
    return np.stack([x.sum(), y.sum()])


def doubling(wrong_if, before="", dtype="f32", **flags):
    """Checks a kernel that is wrong just where a condition holds."""
    kind = {"f32": "float", "f64": "double", "i32": "int"}[dtype]
    Path("k.cl").write_text(f"""{before}
    kernel void k(global {kind}* x, global {kind}* spare, global {kind}* y, int m, int n, int k) {{
        const int i = get_global_id(0);
        const {kind} v = x[i];
        if ({wrong_if})
            y[i] = v + 77;
        else
            y[i] = {"add_sat(v, v)" if dtype == "i32" else "2 * v"};
    }}""")
    arguments = "input0, input1, output, INPUT0_BATCH_NUM, INPUT0_FEATURE_NUM, INPUT1_BATCH_NUM"
    header = {"arguments": arguments, "global_size": "OUTPUT_LENGTH", "dtypes": f"input0={dtype}"}
    (result,) = check("k.cl", op=doubled, **{**header, "examples": 400, **flags}).results
    return result


def settings_of(result):
    assert [finding.kind for finding in result.findings] == ["wrong_value"], result
    return dict(Case.parse(result.findings[0].case).settings)


@pytest.mark.parametrize(
    ("condition", "sizes"),
    [
        ("n == 7777", {"n": 7777}),
        ("3 * k + 5 == 9005", {"k": 3000}),
        ("m == 181 && n == 203", {"m": 181, "n": 203}),
        ("m % 200 == 0 && n % 176 == 0", {"m": 200, "n": 176}),
        ("(m % 96 == 0) & (n % 96 == 0)", {"m": 96, "n": 96}),
        ("(k & 2047) == 0", {"k": 2048}),
        ("m == n && n == k && k > 4", {"m": 5, "n": 5, "k": 5}),
        ("m * n == 10007", None),
        ("i == 2999 && n * m < 3002", None),
        ("k / 1000 == 5", {"k": 5000}),
        ("k == min(k, 1500) && k + 2 > 1500", {"k": 1499}),
    ],
)
def test_a_branch_on_sizes_is_reached(condition, sizes):
    found = settings_of(doubling(condition))
    assert sizes is None or {key: found[key] for key in sizes} == sizes or condition.startswith("m == n"), found


@pytest.mark.parametrize(
    ("condition", "dtype", "low", "high"),
    [
        ("v > 2.7f && v < 2.700001f", "f32", 2.7, 2.700001),
        ("v == 123.456f", "f32", 123.455, 123.457),
        ("fabs(v - 41.3f) < 1e-4f", "f32", 41.2998, 41.3002),
        ("(v + 17) * (v + 17) < 1e-6f", "f32", -17.0011, -16.9989),
        ("v == 424242", "i32", 424242, 424242),
        ("v < -1e200", "f64", -np.inf, -1e200),
    ],
)
def test_a_narrow_band_of_an_input_is_reached(condition, dtype, low, high):
    found = settings_of(doubling(f"isfinite((double)v) && {condition}", dtype=dtype))
    assert low <= float(found["input0.values"]) <= high


def test_a_case_of_a_switch_in_an_included_function_is_reached():
    Path("odd.h").write_text(
        "bool is_odd(int n) { switch (n) { case 3: case 9: return 0; case 1234: return 1; } return 0; }"
    )
    assert settings_of(doubling("is_odd(k)", '#include "odd.h"'))["k"] == 1234


def test_a_size_that_is_compiled_in_is_held_against_the_numbers_of_the_source():
    before = "#if INPUT1_BATCH_NUM == 777\n#define WRONG 1\n#else\n#define WRONG 0\n#endif"
    assert settings_of(doubling("WRONG", before))["k"] == 777


def test_values_stay_within_the_kinds_of_data_that_the_header_takes():
    result = doubling("v == 123.456f", data="integers reals")
    assert result.status == "passed"
    assert "lines_not_run: no case ran k.cl:6" in result.limitations


def one_input(function, body, **flags):
    Path("k.cl").write_text(
        f"""kernel void k(global float* x, global float* y) {{
        const int i = get_global_id(0); const float v = x[i]; {body} }}"""
    )
    header = {"global_size": "OUTPUT_LENGTH", "tensor_views": "none", "examples": 300}
    (result,) = check("k.cl", op=function, **header | flags).results
    return result


def test_a_rare_branch_meets_each_kind_of_data():
    """No comparison shows the fault: only the last element is wrong, and only if an exponential overflows."""
    body = "y[i] = 2 * v; if (OUTPUT_LENGTH == 777) y[i] += 0 * exp(v * (i / 776));"
    result = one_input(twice, body, data="integers reals spike")
    assert settings_of(result)["data"] == "spike"


def test_a_parameter_is_taken_from_its_options():
    assert settings_of(one_input(shifted, "y[i] = v + SHIFT; if (SHIFT == 2718) y[i] = v;"))["shift"] == 2718


def test_a_value_at_a_threshold_that_f32_rounds_is_no_false_alarm():
    result = one_input(banded, "if (v > 0.7f && v < 0.7001f) y[i] = 5; else y[i] = v;")
    assert result.status == "passed", result
    assert "lines_not_run" not in kinds_of(result)


@pytest.mark.parametrize("end", ["0x1.666668p-1f", "0x1.7ffffep1f"])
def test_the_ends_of_a_declared_range_are_drawn_with_no_branch_to_point_at_them(end):
    assert settings_of(one_input(ranged, f"y[i] = 2 * v + (1 - sign(fabs(v - {end})));"))


def test_no_value_leaves_a_declared_range():
    assert one_input(ranged, "y[i] = v < 0.7f || v >= 3 ? 0 : 2 * v;").status == "passed"


@pytest.mark.parametrize(("early", "status"), [("if (!INPUT0_LENGTH) return;", "failed"), ("", "passed")])
def test_a_size_of_0_is_drawn_where_the_header_lists_it(early, status):
    Path("k.cl").write_text(f"""kernel void k(global float* x, global float* y, global float* sums) {{
        {early}
        float a = 0, b = 0;
        for (int i = 0; i < INPUT0_LENGTH; ++i) a += x[i];
        for (int i = 0; i < INPUT1_LENGTH; ++i) b += y[i];
        sums[0] = a, sums[1] = b; }}""")
    header = {"global_size": "1", "tensor_views": "none", "op_parameters": "n=0|1|5"}
    (result,) = check("k.cl", op=totals, examples=60, **header).results
    assert result.status == status, result
    assert all(" n=0" in finding.case and finding.kind == "unwritten" for finding in result.findings)


def test_a_read_of_an_empty_tensor_is_outside_it():
    Path("k.cl").write_text("""kernel void k(global float* x, global float* y, global float* sums) {
        volatile float first = x[0];
        sums[0] = sums[1] = 0; }""")
    header = {"global_size": "1", "tensor_views": "none", "op_parameters": "n=0|1"}
    assert [each.kind for each in check("k.cl", op=totals, case="v1 totals n=0", **header).findings] == ["invalid_read"]


@pytest.mark.parametrize(
    "wrong",
    [
        "!(abs(m - n) + abs(n - k)) * (k / 2)",
        "!((m | n | k) << 27)",
        "(get_group_id(0) / 2) * (m / 2) * (n >> 10) * (k / 2)",
    ],
)
def test_equal_aligned_and_long_sizes_are_drawn_with_no_branch_to_point_at_them(wrong):
    Path(
        "k.cl"
    ).write_text(f"""kernel void k(global float* x, global float* spare, global float* y, uint m, uint n, uint k) {{
        const uint i = get_global_id(0);
        y[i] = 2 * x[i] + ({wrong.replace("m - n", "(int)(m - n)").replace("n - k", "(int)(n - k)")}); }}""")
    arguments = "input0, input1, output, INPUT0_BATCH_NUM, INPUT0_FEATURE_NUM, INPUT1_BATCH_NUM"
    (result,) = check("k.cl", op=doubled, arguments=arguments, global_size="OUTPUT_LENGTH", local_size="1").results
    assert settings_of(result)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_report_and_the_next_run_begins_with_the_useful_cases(tmp_path):
    Path("op.py").write_text("from pitchspec.harness import op\n@op('n', output='n')\ndef same(x): return x")
    Path("k.cl").write_text("""// op: op.py
    // global_size: OUTPUT_LENGTH
    // tensor_views: none
    kernel void k(global float* x, global float* y) {
        const int i = get_global_id(0);
        if (OUTPUT_LENGTH == 7777)
            y[i] = x[i];
        else
            y[i] = x[i]; }""")

    def result_with(cache):
        pitchspec(
            "check", "k.cl", "--examples", 200, "--json", "r.json", env={"PITCHSPEC_CACHE_DIR": str(tmp_path / cache)}
        )
        return json.loads(Path("r.json").read_text())["results"][0] | {"seconds": 0}

    assert result_with("one") == result_with("other")
    Path("k.cl").write_text(Path("k.cl").read_text().replace("y[i] = x[i]", "y[i] = 0", 1))
    after = result_with("one")
    assert [(each["detector"], "n=7777" in each["case"]) for each in after["findings"]] == [("saved", True)]
