"""Faults in a reduction of the user's own that show on long rows alone, or on data far from zero."""

import pytest

from pitchspec.harness import check

pytestmark = pytest.mark.usefixtures("shared_workers")

KERNEL = """// op: rows.py
// global_size: OUTPUT_BATCH_NUM
#define AT(f) input[GET_DATA_INDEX(INPUT0, b, f, 0, 0)]
#define EACH(n) for (int f = 0; f < n; ++f)
KERNEL(rows)(const __global float* input, __global float* output)
{{
    const int b = get_global_id(0), n = INPUT0_FEATURE_NUM;
    float result = 0;
    {body}
    output[GET_DATA_INDEX(OUTPUT, b, 0, 0, 0)] = result;
}}
"""
MEAN = "float mean = 0; EACH(n) mean += AT(f); mean /= n;"
VARIANCE = "((x - x.mean(axis=1, keepdims=True)) ** 2).mean(axis=1)"
TWO_PASSES = f"{MEAN} EACH(n) result += (AT(f) - mean) * (AT(f) - mean); result /= n;"
ONE_PASS = f"{MEAN} EACH(n) result += AT(f) * AT(f); result = result / n - mean * mean;"


def checked(folder, formula, body, declared="", **options):
    declaration = f'from pitchspec.harness import op\n@op("b, f", output="b, 1", {declared})\n'
    (folder / "rows.py").write_text(f"{declaration}def rows(x):\n    return {formula}\n")
    (folder / "rows.cl").write_text(KERNEL.format(body=body))
    return check(folder / "rows.cl", **options)


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.slow
@pytest.mark.parametrize(("reduction", "step"), [("sum", "result + AT(f)"), ("max", "fmax(result, AT(f))")])
def test_a_reduction_that_stops_early_in_a_long_row_fails(tmp_path, reduction, step):
    formula, body = f"x.{reduction}(axis=1)", f"result = AT(n - 1); EACH(COUNT) result = {step};"
    assert checked(tmp_path, formula, body.replace("COUNT", "n - 1"), examples=400).passed
    assert kinds(checked(tmp_path, formula, body.replace("COUNT", "min(n - 1, 4096)"))) == ["wrong_value"]


def test_a_variance_in_one_pass_passes_only_in_any_order_and_by_the_derived_bound(tmp_path):
    assert checked(tmp_path, VARIANCE, ONE_PASS, examples=100, operation_order="any").passed
    assert kinds(checked(tmp_path, VARIANCE, ONE_PASS, examples=100)) == ["wrong_value"]
    tight = 'ranges={"input0": (1000, 1002)}, requires="f < 100", bound=lambda x: 1e-3'
    assert checked(tmp_path, VARIANCE, TWO_PASSES, tight, examples=100).passed
    assert kinds(checked(tmp_path, VARIANCE, ONE_PASS, tight, examples=100, operation_order="any")) == ["wrong_value"]


def test_a_saved_counterexample_gives_way_to_the_header(tmp_path):
    truncating = "EACH(n) result += trunc(AT(f));"
    assert kinds(checked(tmp_path, "x.sum(axis=1)", truncating, examples=20)) == ["wrong_value"]
    assert checked(tmp_path, "x.sum(axis=1)", truncating, examples=20, data="integers").passed
