"""Six kernels of llama.cpp, checked as they are, and then with a fault planted in each."""

import pytest

from pitchspec.harness import check

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_workers")]

FOLDER = "ggml/src/ggml-opencl/kernels"
_SIZES = ("SIZE_X", "SIZE_Y", "FEATURE_NUM", "BATCH_NUM")
_PITCHES = ("X", "Y", "FEATURE", "BATCH")


def ne(tensor, axes=range(4)):
    """ggml numbers the axes from the innermost."""
    return ", ".join(f"{tensor}_{_SIZES[axis]}" for axis in axes)


def nb(tensor, axes=range(4)):
    return ", ".join(f"{tensor}_{_PITCHES[axis]}_PITCH_BYTES" for axis in axes)


def at(*operands):
    return ", ".join(f"{name}, {name.upper()}_OFFSET_BYTES" for name in operands)


def by_rows(tensor, lanes):
    return {"global_size": f"{tensor}_SIZE_Y * {lanes}, {ne(tensor, (2, 3))}", "local_size": f"{lanes}, 1, 1"}


OUTER, ANY_VIEW = (1, 2, 3), "padded offset permuted broadcast"
KERNELS = {
    "kernel_add": {
        "file": "add.cl",
        "op": "add",
        "op_parameters": "broadcast_0=none",
        "tensor_views": ANY_VIEW,
        "arguments": f"{at('input0', 'input1', 'output')}, "
        + ", ".join(f"{ne(tensor)}, {nb(tensor)}" for tensor in ("INPUT0", "INPUT1", "OUTPUT")),
        **by_rows("OUTPUT", 64),
        "fault": ("i10*nb10", "i10*4"),
    },
    "kernel_get_rows_f32": {
        "file": "get_rows.cl",
        "op": "gather",
        "op_parameters": "axis=2 negative_indices=0",
        "precondition": "INPUT0_FEATURE_NUM == 1 && INPUT0_BATCH_NUM == 1",
        "tensor_views": "padded offset",
        "arguments": f"{at('input0', 'input1', 'output')}, INPUT0_SIZE_X, {nb('INPUT0', OUTER)}, "
        f"OUTPUT_SIZE_Y, 4, 0, 0, {nb('OUTPUT', OUTER)}",
        "global_size": "OUTPUT_SIZE_Y * ceil_div(INPUT0_SIZE_X, 100) * 64, 1, 1",
        "local_size": "64, 1, 1",
        "fault": ("(ne00 + nchunks - 1) / nchunks", "ne00 / nchunks"),
    },
    "kernel_cpy_f32_f16": {
        "file": "cpy.cl",
        "op": "cast",
        "dtypes": "output=f16",
        "tensor_views": ANY_VIEW,
        "arguments": f"{at('input0', 'output')}, {ne('INPUT0')}, {nb('INPUT0')}, {ne('OUTPUT')}, {nb('OUTPUT')}",
        **by_rows("INPUT0", 64),
        "fault": ("i2*nb2 + i3*nb3", "i2*nb2 + i3*ne2*nb2"),
    },
    "kernel_concat_b4": {
        "file": "concat.cl",
        "op": "concat",
        "tensor_views": ANY_VIEW,
        "arguments": f"{at('input0', 'input1', 'output')}, {ne('INPUT0')}, {nb('INPUT0')}, {nb('INPUT1')}, "
        f"OUTPUT_SIZE_X, {nb('OUTPUT')}, 3 - AXIS",
        **by_rows("OUTPUT", 64),
        "fault": ("(i2 - o[2])*nb12", "(i2 - o[2])*nb02"),
    },
    "kernel_soft_max": {
        "file": "softmax_f32.cl",
        "op": "softmax",
        "tensor_views": "padded offset",
        "sub_group_size": 32,
        "arguments": f"{at('input0', 'input0', 'input0', 'output')}, INPUT0_SIZE_X, {nb('INPUT0', OUTER)}, "
        f"1, 1, 0, 0, 0, {nb('OUTPUT', OUTER)}, 1.0, 0.0, 1.0, 1.0, 1",
        **by_rows("INPUT0", 32),
        "fault": (": -INFINITY;", ": 0;"),
    },
    "kernel_mul_mv_q8_0_f32": {
        "file": "mul_mv_q8_0_f32.cl",
        "op": "mat_mul",
        "op_parameters": "broadcast_1=none",
        "dtypes": "input0=q8_0 input1=f32 output=f32",
        "layouts": "input1=bfxy output=bfxy",
        "tensor_views": "offset, input0=offset+padded, input1=offset+padded",
        # It reads whole groups of eight rows, and leaves it to its host to have them.
        "precondition": "INPUT0_SIZE_Y % 8 == 0",
        "arguments": f"{at('input0', 'input1', 'output')}, {ne('INPUT0', (0, 1))}, {nb('INPUT0', OUTER)}, "
        f"INPUT1_FEATURE_NUM, {nb('INPUT1', (0, 2, 3))}, {ne('OUTPUT', (1, 0))}, "
        "INPUT1_FEATURE_NUM / INPUT0_FEATURE_NUM, INPUT1_BATCH_NUM / INPUT0_BATCH_NUM",
        "global_size": "ceil_div(INPUT0_SIZE_Y, 8) * 16, OUTPUT_SIZE_X * 2, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM",
        "local_size": "16, 2, 1",
        "fault": ("yb += N_SIMDWIDTH*NB_Q8_0", "yb += N_SIMDWIDTH*4"),
    },
}


@pytest.fixture
def sources(llama_cpp):
    return llama_cpp / FOLDER


def checked(path, entry, **options):
    header = {key: value for key, value in KERNELS[entry].items() if key not in ("file", "fault")}
    return check(path, entry=entry, **header | options)


@pytest.mark.parametrize("entry", KERNELS)
def test_the_kernel_passes_as_it_is(sources, entry):
    report = checked(sources / KERNELS[entry]["file"], entry, examples=60)
    assert report.passed and not report.results[0].not_run, report


@pytest.mark.parametrize("entry", KERNELS)
def test_a_planted_fault_is_caught(sources, entry, tmp_path):
    old, new = KERNELS[entry]["fault"]
    text = (sources / KERNELS[entry]["file"]).read_text()
    assert old in text
    (tmp_path / "k.cl").write_text(text.replace(old, new))
    report = checked(tmp_path / "k.cl", entry)
    assert [finding.kind for finding in report.findings] in (["wrong_value"], ["unwritten"], ["padding_overwritten"]), (
        report
    )
