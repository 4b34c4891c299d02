import numpy as np
import pytest

from pitchspec.device.launch import Local, Parameter
from pitchspec.harness import CannotCheck, check, op
from pitchspec.harness.model.host import BadLaunch
from pitchspec.harness.subjects.kernel.arguments import Given, bind, read_arguments

pytestmark = pytest.mark.usefixtures("shared_workers")

BUFFERS = {"input0": 0, "output": 1}


def bound(text, signature):
    declared = [part.strip().rsplit(" ", 1) for part in signature.split(",")]
    parameters = [Parameter(name=n, type=t.removeprefix("local "), local=t.startswith("local")) for t, n in declared]
    return bind(read_arguments(text, BUFFERS), parameters, Given(BUFFERS, lambda expression: expression({"N": 300})))


def test_scalars_take_the_type_of_their_parameter():
    text = "Output, max(N, 2) + 1, N, 0.5f, 1e-3, (int) -N, (float)(N / 7), local(4 * N)"
    found = bound(text, "float* o, long a, unsigned short b, float c, double d, index_t e, float f, local float* g")
    expected = [np.int64(301), np.uint16(300), np.float32(0.5), np.float64(0.001), np.int32(-300), np.float32(42)]
    assert [(type(value), value) for value in found] == [(type(value), value) for value in (1, *expected, Local(1200))]


def test_named_arguments_come_in_any_order():
    assert bound("n = N == 300, to=output, from = input0", "float* from, float* to, int n") == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "signature", "complaint"),
    [
        ("input0, output", "float* a, float* b, int n", r"takes 3 arguments \(.*int n\), but would be given 2"),
        ("output, N, N", "float* a, int n", "takes 2 arguments"),
        ("output, input0", "float* a, int n", "`int n` takes a number, but input0 is a buffer"),
        ("output, N", "float* a, float* b", "takes a buffer"),
        ("output, input0", "float* a, local float* b", "takes local memory"),
        ("output, (int) N", "float* a, long n", "takes 8 bytes"),
        ("output, (int) N", "float* a, float n", "given as int"),
        ("output, 0.5", "float* a, int n", "given as float"),
        ("output, N", "float* a, int4 n", "needs a cast"),
        ("output, (float) N / 7", "float* a, float n", "would divide integers"),
        ("a=output, N", "float* a, int n", "name every parameter"),
        ("a=output, widht=N", "float* a, int width", "unknown parameter 'widht'; nearest: width"),
        ("a=output, a=input0", "float* a, float* b", "named twice"),
    ],
)
def test_mismatches_are_refused(text, signature, complaint):
    with pytest.raises(CannotCheck, match=complaint):
        bound(text, signature)


def test_a_parameter_too_narrow_for_its_value_is_a_fault():
    with pytest.raises(BadLaunch, match="cannot hold N, which is 300"):
        bound("output, N", "float* a, uchar n")


# It uses our macros' names for things of its own, borrows one, and holds a second kernel.
SOURCE = """// op: reorder
// layouts: input0=bf
// entry: copy
// defines: COLUMNS=INPUT0_FEATURE_NUM
// arguments: input0, output, INPUT0_BATCH_PITCH, OUTPUT_BATCH_PITCH, local(4)
// global_size: INPUT0_BATCH_NUM
// local_size: 1
__kernel void other(__global int* a) { a[0] = 0; }
__kernel void copy(__global const uint* a, __global uint* b, int a_pitch, long OUTPUT_OFFSET, __local uint* CAT)
{
    for (int n = 0; n < min(COLUMNS, OUTPUT_FEATURE_NUM); ++n) {
        CAT[0] = a[get_global_id(0) * a_pitch + n];
        b[get_global_id(0) * OUTPUT_OFFSET + n] = CAT[0];
    }
}
"""


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "copy.cl").write_text(SOURCE)
    return tmp_path / "copy.cl"


def test_plain_opencl_gets_just_the_padding_that_it_is_told_of(kernel):
    (result,) = check(kernel, examples=20).results
    assert result.status == "passed", result
    assert not result.allowances
    swapped = "input0, output, OUTPUT_BATCH_PITCH, INPUT0_BATCH_PITCH, local(4)"
    assert ".upper.f=1" in check(kernel, arguments=swapped, examples=50).findings[0].case


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"entry": "none"}, "defines copy, other; say which"),
        ({"entry": "cpoy"}, "no kernel 'cpoy'"),
        ({"arguments": "input0, output"}, "takes 5 arguments"),
        ({"arguments": "input0, output, 1, (int) 1, local(4)"}, "takes 8 bytes"),
    ],
)
def test_the_built_kernel_is_held_against_the_header(kernel, flags, complaint):
    (result,) = check(kernel, case="v1 reorder", **flags).results
    assert result.status == "error"
    assert complaint in result.reason


ROW_SUMS = """__kernel void k(const __global float* a, __global float* sums, int start, int pitch, int n) {{
    float sum = 0;
    for (int j = 0; j < n; ++j) sum += a[{index}];
    sums[get_global_id(0)] = sum;
}}"""


@op("m, n", output="m")
def row_sums(a):
    return a.sum(axis=1)


@pytest.mark.parametrize(
    ("pitch", "index", "needs"),
    [
        ("INPUT0_BATCH_PITCH", "start + get_global_id(0) * pitch + j", None),
        ("INPUT0_BATCH_PITCH", "start + get_global_id(0) * n + j", "input0."),
        ("INPUT0_FEATURE_NUM", "start + get_global_id(0) * pitch + j", None),
        ("INPUT0_FEATURE_NUM", "get_global_id(0) * pitch + j", "input0.lower."),
    ],
)
def test_a_kernel_gets_just_the_padding_that_its_arguments_tell_of(tmp_path, pitch, index, needs):
    (tmp_path / "k.cl").write_text(ROW_SUMS.format(index=index))
    arguments = f"input0, output, INPUT0_OFFSET, {pitch}, INPUT0_FEATURE_NUM"
    report = check(tmp_path / "k.cl", op=row_sums, arguments=arguments, global_size="OUTPUT_BATCH_NUM", examples=60)
    (result,) = report.results
    assert needs in result.findings[0].case if needs else report.passed, report


def test_padding_that_is_presumed_absent_may_be_in_a_given_case(tmp_path):
    (tmp_path / "k.cl").write_text(ROW_SUMS.format(index="start + get_global_id(0) * pitch + j"))
    arguments = "input0, output, INPUT0_OFFSET, INPUT0_FEATURE_NUM, INPUT0_FEATURE_NUM"
    header = {"op": row_sums, "arguments": arguments, "global_size": "OUTPUT_BATCH_NUM"}
    assert check(tmp_path / "k.cl", examples=60, allow="no_padding", **header)
    (result,) = check(tmp_path / "k.cl", case="v1 row_sums m=2 n=3 input0.lower.f=1", **header).results
    assert result.status == "failed"
