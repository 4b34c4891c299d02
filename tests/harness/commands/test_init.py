"""`pitchspec init`, and headers that are wrong."""

import re
from pathlib import Path

import pytest

from pitchspec.harness import check
from running import pitchspec

RELU = """kernel void relu(global const float* data, ulong data_offset, global float* y, int n)
{
    const int i = get_global_id(0);
    if (i < n) y[i] = fmax(data[data_offset + i], 0.0f);
}
"""
SCALE_OP = """from pitchspec.harness import op
@op("rows, cols", "cols", output="rows, cols", parameters={"gain": [1.0, 0.5]})
def scale(x, factors, gain):
    return gain * x * factors
"""
SCALE = """kernel void scale(global const float* x, global const float* by, global float* y,
    int rows, int cols, float gain)
{
    const int c = get_global_id(0), r = get_global_id(1);
    if (c < cols && r < rows) y[r * cols + c] = gain * x[r * cols + c] * by[c];
}
"""
MAT_MUL = """kernel void product(int M, int N, int K,
    global const float* A, int lda, global const float* B, global float* C)
{
    const int row = get_global_id(0), column = get_global_id(1);
    if (row >= M || column >= N) return;
    float sum = 0;
    for (int k = 0; k < K; ++k) sum += A[row * lda + k] * B[k * N + column];
    C[row * N + column] = sum;
}
"""
IMAGE = """kernel void negate(int global_size_dim0, int global_size_dim1,
    read_only image2d_t in, write_only image2d_t out)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x < global_size_dim0 && at.y < global_size_dim1) WI_F(out, at, -(FLOAT4)RI_F(in, at));
}
"""
IN_PLACE = (
    "kernel void add(global half* sum, global const half* more) { sum[get_global_id(0)] += more[get_global_id(0)]; }"
)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch, shared_workers):
    monkeypatch.chdir(tmp_path)
    Path("scale.py").write_text(SCALE_OP)


def init(source, *flags, file="k.cl"):
    Path(file).write_bytes(source.encode())
    return pitchspec("init", file, *flags)


def confirm(file="k.cl"):
    Path(file).write_text(re.sub(r"// unconfirmed_guesses:.*\n", "", Path(file).read_text()))


@pytest.mark.parametrize(
    ("source", "op"), [(RELU, "relu"), (SCALE, "scale.py"), (MAT_MUL, "mat_mul"), (IMAGE, "neg"), (IN_PLACE, "add")]
)
def test_a_usual_kernel_passes_once_the_guesses_are_confirmed(source, op):
    assert init(source, "--op", op).returncode == 0
    (result,) = check("k.cl", examples=20).results
    assert result.status == "error" and "no case fails" in result.reason, result.reason
    confirm()
    assert check("k.cl", examples=40)


def test_a_failure_under_a_guess_is_shown_but_is_no_verdict():
    init(SCALE.replace("by[c]", "by[0]"), "--op", "scale.py")
    assert "rows=rows,\n" in Path("k.cl").read_text() and "gain=GAIN\n" in Path("k.cl").read_text()
    report = check("k.cl")
    assert report.exit_status == 2 and "at output rows=0 cols=1 (" in report.findings[0].message
    arguments = "input0, input1, output, rows, cols, GAIN"
    assert check("k.cl", arguments=arguments, global_size="cols, rows").exit_status == 1


def test_the_file_keeps_its_bytes_and_its_mode_and_is_written_once():
    source = "\ufeff" + RELU.replace("\n", "\r\n")
    assert "// op: relu" in init(source, "--op", "relu", "--dry-run").stdout
    assert Path("k.cl").read_bytes() == source.encode()
    Path("k.cl").chmod(0o640)
    pitchspec("init", "k.cl", "--op", "relu")
    written = Path("k.cl").read_bytes()
    assert written.startswith("\ufeff// op: relu\r\n".encode()) and written.endswith(source[1:].encode())
    assert Path("k.cl").stat().st_mode & 0o777 == 0o640
    assert pitchspec("init", "k.cl", "--op", "neg").returncode == 2 and Path("k.cl").read_bytes() == written


def test_paths_in_the_header_start_from_the_kernel():
    Path("kernels").mkdir()
    init(SCALE, "--op", "scale.py", file="kernels/k.cl")
    assert Path("kernels/k.cl").read_text().startswith("// op: ../scale.py\n")


@pytest.mark.parametrize(
    ("source", "flags", "words"),
    [
        (RELU, [], "with --op"),
        (RELU + SCALE, ["--op", "relu"], "say which with --entry: relu, scale"),
        (RELU, ["--op", "relu", "--entry", "rely"], "nearest: relu"),
        ("int f();", ["--op", "relu"], "defines no kernel"),
    ],
)
def test_what_cannot_be_proposed_leaves_the_file_alone(source, flags, words):
    done = init(source, *flags)
    assert done.returncode == 2 and words in done.stderr and Path("k.cl").read_text() == source


def test_what_has_no_guess_is_asked_for():
    init(RELU.replace("int n", "int n, int flavour").replace("0.0f", "FLOOR"), "--op", "relu")
    reason = check("k.cl").results[0].reason
    assert "in place of FLOOR=?" in reason and "in place of flavour=?" in reason


def test_a_wrong_header_gives_all_its_mistakes_at_once():
    header = """// op: relu
// layouts: input0=bfxz input7=bfyx
// dtypes: input0=f33
// arguments: input0, output, INPUT0_LENGHT
// globl_size: align(COUNT, 64)
// local_size 64
// output_tail: zeroes
"""
    Path("k.cl").write_text(header + RELU)
    reasons = check("k.cl").results[0].reason.splitlines()
    wanted = [
        "'globl_size'",
        "with a colon",
        "'bfxz'",
        "'input7'",
        "'f33'",
        "'zeroes'",
        "LENGHT'",
        "'COUNT'",
        "takes 4",
    ]
    assert sorted(next(word for word in wanted if word in reason) for reason in reasons) == sorted(wanted), reasons
    places = [int(reason.split(":")[1]) for reason in reasons[:6]]
    assert places == sorted(places), reasons


def test_a_licence_may_touch_the_header_and_a_define_may_name_another():
    header = """// op: relu
// defines: GROUP=64 GROUPS=(ceil_div(INPUT0_LENGTH, GROUP))
// arguments: input0, INPUT0_OFFSET, output, INPUT0_LENGTH
// global_size: GROUP * GROUPS
///
/// Copyright (c) 2026 The authors
"""
    Path("k.cl").write_text(header + RELU.replace("if (i < n)", "if (i < n && i < GROUPS * GROUP)"))
    assert check("k.cl", examples=30)


def test_an_input_that_is_never_passed_is_no_fault_of_the_kernel():
    Path("k.cl").write_text(RELU)
    (result,) = check(
        "k.cl", op="mul", arguments="input0, 0, output, INPUT0_LENGTH", global_size="INPUT0_LENGTH"
    ).results
    assert result.status == "error" and result.reason.startswith("the op reads input1")


def test_a_maximum_that_skips_the_end_of_a_long_row_is_found():
    source = """kernel void k(global const float* x, global float* y, int rows, int cols)
{
    const int row = get_global_id(0);
    if (row >= rows) return;
    float top = -INFINITY, sum = 0;
    for (int i = 0; i < min(cols, 0x3FF); ++i) top = fmax(top, x[row * cols + i]);
    for (int i = 0; i < cols; ++i) sum += exp(x[row * cols + i] - top);
    for (int i = 0; i < cols; ++i) y[row * cols + i] = exp(x[row * cols + i] - top) / sum;
}
"""
    init(source, "--op", "softmax", "--data", "integers reals spike")
    confirm()
    assert [finding.detector for finding in check("k.cl").findings] == ["tiles"]
