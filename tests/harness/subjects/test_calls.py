"""Each way to call a kernel: a correct one passes, and a fault that needs that very way is found and exported."""

import shutil
import subprocess

import pytest

from pitchspec.device.source.structs import layout_of
from pitchspec.harness import CannotCheck, Case, Check, check
from pitchspec.harness.report.reproducer import reproducer
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

CALLS = ROOT / "tests/kernels/calls"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(CALLS, tmp_path / "calls")


def edited(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize("name", ["views", "in_place", "two_passes", "blocks", "images", "hosted"])
def test_a_correct_kernel_passes(name):
    (result,) = check(CALLS / f"{name}.cl", examples=20).results
    assert result.status == "passed", result
    assert result.not_run.keys() <= ({"large"} if name == "images" else set())


def test_the_other_element_types():
    report = check(CALLS / "types.cl", case="v1 reorder x=300 input0.lower.x=1 data=limits")
    assert [result.status for result in report.results] == ["passed"] * 4, report
    stored = check(CALLS / "types.cl", dtypes="input0=f32 output=bf16|u64|bool", case="v1 reorder x=300 data=ties")
    assert [result.status for result in stored.results] == ["passed"] * 3, stored
    truncated = {"defines": {"OUTPUT_STORE(p,i,v)": "((p)[i]=as_uint(v)>>16)"}, "case": "v1 reorder x=30 data=reals"}
    assert check(CALLS / "types.cl", dtypes="input0=f32 output=bf16", **truncated).exit_status == 1
    assert check(CALLS / "types.cl", dtypes="input0=f32 output=bf16", float_rounding="toward_zero", **truncated).passed


@pytest.mark.parametrize(
    ("file", "old", "new", "kind", "needs"),
    [
        ("views.cl", "at.x * nb.x", "at.x * max(nb.x, 4ul)", "wrong_value", "input0.broadcast="),
        (
            "in_place.cl",
            "n = INPUT0_FEATURE_NUM - 1; n >= 0; n--",
            "n = 0; n < INPUT0_FEATURE_NUM; n++",
            "wrong_value",
            "output.in_place=1",
        ),
        ("two_passes.cl", "+ part] = sum", "+ part + 1] = sum", "write_outside", "n=1"),
        ("two_passes.cl", "// zeroed_buffers: output\n", "", "stale_output_read", "n=1"),
        ("blocks.cl", "w + start +", "w +", "wrong_value", "n=32 input0."),
        ("images.cl", "y * get_global_size(0)", "y", "wrong_value", "rows=2 n=8"),
        ("host.py", "n % 4 == 0", "n % 4 == 0 or n == 6", "unwritten", "n=6"),
    ],
)
def test_a_fault_is_found_shrunk_and_exported(folder, backends, file, old, new, kind, needs):
    edited(folder / file, old, new)
    path = folder / file.replace("host.py", "hosted.cl")
    (finding,) = check(path).findings
    assert (finding.kind, needs in finding.case) == (kind, True), finding
    (folder / "case.c").write_text(reproducer([Check(path=path)], Case.parse(finding.case), backends).text)
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", "case.c", "-o", "case", "-ldl"], cwd=folder, check=True)


def test_a_case_that_the_host_does_not_take_is_refused():
    assert "HOST_TAKES" in check(CALLS / "hosted.cl", case="v1 same n=7").results[0].reason


@pytest.mark.parametrize(
    ("name", "header", "complaint"),
    [
        ("views", {"tensor_views": "output=broadcast"}, "output cannot be broadcast"),
        ("views", {"tensor_views": "permutted"}, "nearest: permuted"),
        ("in_place", {"dtypes": "output=f16"}, "cannot lie in input0"),
        ("two_passes", {"entry": "by_eights; total; total"}, "one for each of the 3 launches"),
        ("two_passes", {"scratch_buffers": "output=f32(3)"}, "the name output is taken"),
        ("two_passes", {"arguments": "input0, parts, 1"}, "`output` is not among the arguments"),
        ("blocks", {"dtypes": "output=q8_0"}, "blocks are for an input"),
        ("images", {"image_operands": "input0=(3, 1)"}, "1, 2 or 4 channels"),
        ("images", {"image_operands": "none"}, "takes an image1d_buffer_t, but input0 is a buffer"),
        ("hosted", {"host_rules": lambda case: {"global": 1}}, "nearest: global_size"),
        ("hosted", {"host_rules": lambda case: case["widht"]}, "KeyError: 'widht'"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(name, header, complaint):
    (result,) = check(CALLS / f"{name}.cl", examples=5, **header).results
    assert (result.status, complaint in result.reason) == ("error", True), result.reason


@pytest.mark.parametrize(
    ("source", "name", "size", "offsets"),
    [
        ("", "float3", 16, [0, 4, 8]),
        ("typedef struct __attribute__((packed)) { char a; int b; } t;", "t", 5, [0, 1]),
        ("typedef struct { char a; int b; } __attribute__((packed)) t;", "t", 5, [0, 1]),
        ("typedef struct { char a; int b __attribute__((aligned(16))); } t;", "t", 32, [0, 16]),
        ("typedef struct { short a[2 * 2]; } t;", "t", 8, [0, 2, 4, 6]),
        ("typedef struct { char a; unsigned short b, c[2]; long d; } t;", "t", 16, [0, 2, 4, 6, 8]),
        (
            "struct s { int2 a; char b; }; typedef struct s u; typedef struct n { char c; u v; } t;",
            "t",
            24,
            [0, 8, 12, 16],
        ),
    ],
)
def test_aggregates_are_laid_out_as_in_opencl_c(source, name, size, offsets):
    found = layout_of(name, source)
    assert (found.size, [offset for offset, _ in found.fields]) == (size, offsets)


@pytest.mark.parametrize(
    "source", ["", "typedef struct { __global int* a; } t;", "typedef union { int a; float b; } t;"]
)
def test_a_struct_that_is_not_understood_is_refused(source):
    with pytest.raises(CannotCheck, match="cannot lay out `t`"):
        layout_of("t", source)
