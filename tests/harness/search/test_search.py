"""The tester, tested: what it draws, what it allows, and when it refuses to call something a pass."""

import hashlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.harness import CannotCheck, Case, Check, check
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import USUAL_BUDGETS, Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.search.detectors import METHODS
from pitchspec.reference.ops.bounds import Arithmetic
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

FIRST = ROOT / "tests/kernels/first"
CONVOLUTION, REORDER, GATHER = (FIRST / f"{name}.cl" for name in ("k01", "k02", "k12"))
COPY = "output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[from];"


def space_of(path, **header):
    (kernel,) = Check(path=path, header=header).kernels()
    return CaseSpace(kernel)


def drawn(path, count=300, seed="0", **header):
    generator = Generator(space_of(path, **header))
    return list(itertools.islice(generator.plans(seed, USUAL_BUDGETS), count))


@pytest.fixture
def edited(tmp_path):
    def edit(path, *pairs):
        text = path.read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / path.name).write_text(text)
        return tmp_path / path.name

    return edit


def test_draws_reach_the_awkward_cases():
    plans = drawn(CONVOLUTION, 600, layouts="weights=os_iyx_osv16")
    values = [plan.values for plan in plans]
    assert {15, 16, 17, 31, 32, 33} <= {v["o"] for v in values}
    assert all(any(v[f"{name}_x"] != v[f"{name}_y"] for v in values) for name in ("stride", "dilation", "filter"))
    for name, side, axis in itertools.product(("input0", "output"), ("lower", "upper"), "bfyx"):
        assert any(getattr(plan.tensors[name], side)[axis] for plan in plans)
    assert sum(all(t.span == t.count for name, t in plan.tensors.items() if name != "weights") for plan in plans) > 60


@pytest.mark.parametrize(
    ("precondition", "holds"),
    [
        ("OUTPUT_SIZE_X == 7 && OUTPUT_FEATURE_NUM % 64 == 0", lambda i, o: o["x"] == 7 and o["f"] % 64 == 0),
        ("INPUT0_SIZE_X == OUTPUT_SIZE_X && INPUT0_SIZE_Y == 224", lambda i, o: i["x"] == o["x"] and i["y"] == 224),
        ("INPUT0_FEATURE_NUM == OUTPUT_FEATURE_NUM && FILTER_IFM_NUM == 1", lambda i, o: i["f"] == o["f"]),
        ("OUTPUT_BATCH_NUM % 16 == 3 && OUTPUT_BATCH_NUM > 40", lambda i, o: o["b"] % 16 == 3 and o["b"] > 40),
        ("(INPUT0_FEATURE_NUM & 31) == 0 && !(OUTPUT_SIZE_X % 4)", lambda i, o: i["f"] % 32 == o["x"] % 4 == 0),
        ("OUTPUT_SIZE_X * OUTPUT_SIZE_Y % 16 == 0", lambda i, o: o["x"] * o["y"] % 16 == 0),
        ("OUTPUT_SIZE_X == OUTPUT_SIZE_Y && OUTPUT_SIZE_X >= 9", lambda i, o: o["x"] == o["y"] >= 9),
    ],
)
def test_a_precondition_steers_the_draws(precondition, holds):
    plans = drawn(CONVOLUTION, 100, precondition=precondition)
    assert len({tuple(plan.tensors.values()) for plan in plans}) >= 90
    assert all(holds(plan.tensors["input0"].sizes, plan.tensors["output"].sizes) for plan in plans)


def test_a_seed_fixes_the_cases():
    first, again, other = ([plan.values for plan in drawn(GATHER, 50, seed)] for seed in "001")
    assert first == again != other


def test_every_case_survives_its_line():
    space = space_of(CONVOLUTION, features="activations post_ops split input_offset")
    for plan in drawn(CONVOLUTION, 100, features="activations post_ops split input_offset"):
        again = space.read(Case.parse(str(space.case(plan))))
        assert (again.tensors, again.constants) == (plan.tensors, plan.constants)


_VALUES = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text().map("_{}".format)


@given(st.dictionaries(st.from_regex(r"[A-Za-z][\w.]{0,9}", fullmatch=True), _VALUES, min_size=1, max_size=5))
def test_any_settings_survive_their_line(settings):
    case = Case("reorder", tuple(settings.items()))
    again = Case.parse(f"  '{str(case).replace('=', ' = ')}'\r\n")
    assert [(key, type(value), value) for key, value in again.settings] == [(k, type(v), v) for k, v in case.settings]


@pytest.mark.parametrize("line", ["", "reorder x=1", "v1", "v1 reorder x", "v1 reorder x=1 x=2", "v1 r " + "x" * 4000])
def test_what_is_no_case_line_is_refused(line):
    with pytest.raises(CannotCheck):
        Case.parse(line)


@pytest.mark.parametrize(
    ("line", "digest"),
    [line.rsplit(" ", 1) for line in (ROOT / "tests/harness/case_lines_v1.txt").read_text().splitlines()],
)
def test_a_stored_line_still_gives_the_same_buffers(line, digest):
    """Users keep these lines, so the digests may never change."""
    case = Case.parse(line)
    plan = space_of({"convolution": CONVOLUTION, "reorder": REORDER, "index_select": GATHER}[case.op]).read(case)
    buffers = b"".join(buffer.memory.data.tobytes() for buffer in Workload(plan, Arithmetic()).buffers)
    assert hashlib.sha256(buffers).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("v9 index_select", "later release"),
        ("v1 index_select x=0", "whole numbers from 1"),
        ("v1 index_select indice=2", "nearest: indices"),
        ("v1 index_select axis=y", "features: axes"),
        ("v1 index_select x=99999999999", "too large"),
        ("v1 reorder", "not those of any variant"),
    ],
)
def test_a_bad_case_line_is_refused(line, complaint):
    try:
        said = repr(check(GATHER, case=line))
    except CannotCheck as error:
        said = str(error)
    assert complaint in said and "passed" not in said


def test_an_impossible_precondition_is_no_pass():
    (result,) = check(GATHER, precondition="OUTPUT_SIZE_X == 3 && OUTPUT_SIZE_X == 4").results
    assert result.status == "error" and "no case was found that meets the precondition" in result.reason


def test_outputs_that_are_all_zero_are_no_pass(edited):
    only_zeros = "PADDING_SIZE_X >= OUTPUT_SIZE_X * STRIDE_SIZE_X && FILTER_SIZE_X == 1 && BIAS_TERM == 0"
    (result,) = check(CONVOLUTION, precondition=only_zeros, features="output_size", examples=30).results
    assert result.status == "error" and "nearly every expected output is zero" in result.reason


def test_cases_that_the_device_refuses_are_no_pass():
    (result,) = check(GATHER, global_size="1000000", local_size="1000000", examples=30).results
    assert result.status == "error" and "only 0 of 30 cases ran" in result.reason


def test_a_gap_in_coverage_warns():
    (result,) = check(
        GATHER,
        global_size="OUTPUT_SIZE_X + 0 * (OUTPUT_SIZE_X / 200), OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM",
        examples=1,
    ).results
    assert result.status == "passed" and result.warnings[-1].startswith("OUTPUT_SIZE_X % 200 was never")


def test_a_detector_that_cannot_run_is_named_and_may_be_required():
    report = check(GATHER, data="integers", examples=20)
    assert report.passed and "not_run: edges" in repr(report) and "data of these kinds is left out" in repr(report)
    assert check(GATHER, data="integers", examples=20, require="edges").exit_status == 2


def test_a_declared_accumulator_is_allowed_and_reported():
    report = check(FIRST / "k07.cl", accumulator="f16", data="integers reals", examples=100)
    assert report.passed and report.results[0].allowances[0] == "sums are kept in f16"
    assert check(FIRST / "k07.cl", accumulator="f16", examples=100).exit_status == 1  # Its sums overflow.


def test_zero_padding_may_be_declared():
    assert check(FIRST / "k32.cl", input_padding="zero", examples=60).passed


def test_a_grid_that_its_local_size_does_not_divide_is_a_fault():
    (finding,) = check(GATHER, local_size="2, 1, 1").findings
    assert finding.kind == "bad_grid"


@pytest.mark.parametrize(("step", "side"), [("+ 1", "after"), ("- 1", "before")])
def test_a_stray_read_is_reported_and_without_the_sanitizer_meets_a_page(edited, backends, step, side):
    path = edited(GATHER, (COPY, f"volatile float spare = input[from {step}]; {COPY}"))
    assert [finding.kind for finding in check(path, case="v1 index_select").findings] == ["invalid_read"]
    (kernel,) = Check(path=path).kernels()
    executor, plan = (
        Executor(kernel, Backends(backends.main), METHODS),
        CaseSpace(kernel).read(Case.parse("v1 index_select")),
    )
    assert not executor.run(plan, 3).fault
    assert f"just {side}" in executor.run(plan.with_settings(launch=f"page_{side}"), 3).fault.message


@pytest.mark.rule("output.repeatable")
def test_a_repeat_sees_old_memory_within_the_error_bound(edited):
    store = "output[GET_DATA_INDEX(OUTPUT, b, f, y, x)]"
    path = edited(CONVOLUTION, (f"{store} = acc;", f"{store} = isnan({store}) ? acc : nextafter(acc, 0.0f);"))
    line = "v1 convolution i=9 data=reals"
    assert check(path, case=line).passed
    assert check(path, case=f"{line} launch=repeat").findings[0].kind == "unrepeatable"


def test_a_kernel_may_not_count_on_the_local_size_that_it_leaves_open(edited):
    path = edited(GATHER, ("x = get_global_id(0)", "x = get_local_id(0)"))
    assert check(path, examples=200).exit_status == 1


@pytest.mark.slow
def test_offsets_past_2_to_the_24_need_large(edited):
    path = edited(GATHER, ("input[from]", "input[(int)(float)from]"))
    assert check(path, examples=30).passed
    (finding,) = check(path, examples=30, large=True).findings
    assert finding.detector == "huge" and "input0.lower" in finding.case


@pytest.mark.slow
def test_offsets_past_2_to_the_31(edited):
    options = {"dtypes": "input0=i8 output=i8", "index_bits": 64, "examples": 20}
    (result,) = check(edited(GATHER, ("const int from", "const long from")), **options).results
    if "index64" in result.not_run:
        pytest.skip(result.not_run["index64"])
    assert result.status == "passed"
    assert [finding.detector for finding in check(GATHER, **options).findings] == ["index64"]


def test_a_fault_that_needs_constant_sizes_is_found(edited):
    path = edited(GATHER, ("input[from]", "__builtin_constant_p(OUTPUT_SIZE_X) ? 0 : input[from]"))
    assert check(path, case="v1 index_select").passed
    assert check(path, case="v1 index_select build=constants").exit_status == 1


@pytest.mark.slow
def test_an_if_on_a_size_sees_its_value(edited):
    path = edited(GATHER, (COPY, f"\n#if OUTPUT_SIZE_X != 3\n{COPY}\n#endif\n"))
    (finding,) = check(path).findings
    assert " x=3 " in finding.case


def test_a_barrier_kernel_that_only_pocl_gets_wrong_is_neither_passed_nor_blamed(edited):
    # The sanitizer compiles for SPIR, so this stands in for a miscompilation.
    only_natively = (COPY, f"{COPY}\n#ifndef __SPIR__\noutput[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = 77;\n#endif\n")
    (finding,) = check(edited(GATHER, only_natively), local_size="1, 1, 1").findings
    assert any("passes under the sanitizer" in note for note in finding.diagnosis)
    with_barrier = edited(GATHER, only_natively, ("#endif\n", "#endif\nbarrier(CLK_LOCAL_MEM_FENCE);\n"))
    report = check(with_barrier, local_size="1, 1, 1")
    if "PoCL" not in repr(report):
        pytest.skip("the device is not PoCL")
    assert report.exit_status == 2 and "try another device" in repr(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake",
    [
        "input[GET_DATA_INDEX(INPUT0, b, (ushort)f0, y, x)]",
        "input[from + (int)(b * OUTPUT_SIZE_Y * (1.0f / OUTPUT_SIZE_Y)) - b]",
    ],
    ids=["an index of 16 bits", "division by a reciprocal"],
)
def test_a_fault_that_needs_a_rare_size_is_found(edited, mistake):
    picked = "const int f0 = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];"
    assert check(edited(GATHER, (COPY, picked + COPY.replace("input[from]", mistake)))).exit_status == 1


def test_a_local_size_that_the_kernel_forbids_is_named(edited):
    path = edited(GATHER, ("KERNEL(", "__attribute__((reqd_work_group_size(2, 1, 1))) KERNEL("))
    (result,) = check(path, local_size="1, 1, 1", examples=20).results
    assert result.status == "error" and "reqd_work_group_size is (2, 1, 1)" in result.reason
