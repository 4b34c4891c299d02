"""`pitchspec bench`, and the choice of a tuned kernel. No test depends on how long anything takes."""

import math
import re
import shlex
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.bench.timing import best_built_in, large_case
from pitchspec.harness.bench.tuned import tuned_plan
from pitchspec.harness.cli.bench_table import named_cases
from pitchspec.harness.cli.commands import app
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.subjects.kernel.load import load_kernels
from pitchspec.reference import SpecError
from running import RIGHT, write_kernel

CPU = Device(
    position=(0, 0),
    name="a CPU",
    platform="",
    runtime="",
    opencl="",
    kind="cpu",
    origin="system",
    extensions=frozenset(),
    compute_units=2,
    vector_width=16,
    denormals=True,
    images=True,
    max_allocation=2**30,
    max_group=1024,
)
GPU = replace(CPU, kind="gpu", compute_units=132, vector_width=1)


def case(text):
    [(_, found)], _ = named_cases([text], (), None)
    return found


def invoke(*words):
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("device", "problem", "chosen"),
    [
        (CPU, "mb1ic64ih56oc64kh1", "tuned_convolution_cpu[TILE_F=32]"),
        (CPU, "mb1ic64ih56oc16kh1", "tuned_convolution_cpu[TILE_F=16]"),
        (CPU, "g2mb1ic64ih56oc96kh1", "tuned_convolution_cpu[TILE_F=16]"),
        (replace(CPU, vector_width=8), "mb1ic64ih56oc64kh1", "tuned_convolution_cpu[TILE_F=16]"),
        (CPU, "mb1ic64ih56oc64kh3ph1", "tuned_winograd_cpu[TILE_F=32]"),
        (CPU, "mb1ic64ih56oc64kh3ph1sh2", "tuned_convolution_cpu[TILE_F=32]"),
        (GPU, "mb32ic64ih56oc64kh1", "tuned_convolution_gpu[TILE_X=64,ITEM_F=8]"),
        (GPU, "mb32ic1024ih14oc256kh1", "tuned_convolution_gpu[TILE_X=64,ITEM_F=4]"),
        (GPU, "mb32ic2048ih7oc512kh1", "tuned_convolution_gpu[TILE_X=32,ITEM_F=4]"),
        (replace(GPU, compute_units=24), "mb32ic2048ih7oc512kh1", "tuned_convolution_gpu[TILE_X=64,ITEM_F=8]"),
        (GPU, "mb32ic128ih28oc128kh3ph1", "tuned_winograd_gpu[ITEM_X=8]"),
        (GPU, "mb32ic128ih56oc128kh3ph1sh2", "tuned_convolution_gpu[TILE_X=64,ITEM_F=8]"),
        (CPU, "g32ic32ih14oc32kh3", "tuned_depthwise_cpu"),
        (GPU, "g32ic32ih14oc32kh3", "tuned_depthwise_gpu"),
        (CPU, "gather:2x3x4x5:f=7", "tuned_gather_cpu"),
        (GPU, " Gather : 2x3x4x5 : F=7", "tuned_gather_gpu"),
    ],
)
def test_the_choice_follows_the_device_and_the_problem(device, problem, chosen):
    assert tuned_plan(device, case(problem)).contract.name == chosen


@pytest.mark.parametrize(
    ("device", "problem", "reason"),
    [
        (CPU, case("g8ic32ih14oc32kh3"), "precondition"),
        (GPU, case("gather:2x3x4x5:x=7"), "axes"),
        (CPU, Case.parse("v1 reorder output=f32:byxf f=3"), "no variant"),
        (replace(GPU, max_group=64), case("reorder:2x3x4x5"), "work-groups"),
    ],
)
def test_what_no_tuned_kernel_takes_is_refused(device, problem, reason):
    with pytest.raises(NotTaken, match=reason):
        tuned_plan(device, problem)


def test_explain_names_the_tuned_kernel_only_for_a_device():
    problems = "mb1ic64ih14oc16kh1", "g8ic32ih14oc32kh3", "gather:2x3x4x5:f=7"
    said = re.findall(r"(?m)^tuned  +(\S+)", invoke("explain", *problems, "--device", "cpu").output)
    assert said == ["tuned_convolution_cpu[TILE_F=16]", "none:", "tuned_gather_cpu"]
    assert "tuned" not in invoke("explain", *problems).output


def test_a_convolution_meets_the_tuned_kernel_or_else_a_general_one():
    [kernel] = load_kernels(KERNEL_FOLDER / "convolution.cl")
    with Worker(timing=True) as worker:
        dense = best_built_in(kernel, case("mb2ic5ih9oc20kh3"), worker)
        grouped = best_built_in(kernel, case("g2mb2ic4ih9oc4kh3"), worker)
    assert dense.plan.contract.name.startswith("tuned_convolution")
    assert dense.rate == (pytest.approx(2 * (2 * 20 * 7 * 7) * (5 * 3 * 3) / dense.seconds / 1e9), "GFLOP/s")
    assert grouped.plan.contract.name.startswith("convolution")


@pytest.mark.slow
def test_rows_give_the_time_the_rate_and_the_ratio(tmp_path):
    batch = tmp_path / "net.batch"
    batch.write_text('ic3ih8oc4kh1n"first"')
    kernel = write_kernel(tmp_path / "copy.cl", RIGHT)
    result = invoke("bench", kernel, "--examples", 5, "--problem", "reorder:2x32x50x60", "--batch", batch)
    assert result.exit_code == 0, result.output
    row = re.search(r"reorder:2x32x50x60 +(\S+) ms +(\S+) GB/s +\S+ times the speed of tuned_reorder", result.output)
    assert float(row[1]) * float(row[2]) * 1e6 == pytest.approx(2 * 32 * 50 * 60 * 8, rel=0.05)
    assert re.search(r"1 first +skipped: the problem is of convolution", result.output)


def test_any_op_is_timed_on_given_settings_or_on_a_large_case(tmp_path):
    kernel = tmp_path / "relu.cl"
    kernel.write_text(
        "// op: relu\n// arguments: input0, output\n// global_size: INPUT0_LENGTH\n// data: reals\n"
        "__kernel void relu(__global float* x, __global float* y)"
        "{ y[get_global_id(0)] = fmax(x[get_global_id(0)], 0); }"
    )
    given = invoke("bench", kernel, "--examples", 5, "--problem", "y=300 x=500").output
    row = re.search(r"y=300 x=500 +(\S+) ms +(\S+) GB/s$", given, re.MULTILINE)
    assert float(row[1]) * float(row[2]) * 1e6 == pytest.approx(300 * 500 * 8, rel=0.05)
    large = large_case(CaseSpace(load_kernels(kernel)[0]))
    assert 2**21 <= math.prod(size for key, size in large.settings if key in "bfyx") <= 2**24


def test_a_kernel_that_fails_its_check_is_not_timed(tmp_path):
    kernel = write_kernel(tmp_path / "copy.cl", "output[to] = x ? 100 : input[from];")
    result = invoke("bench", kernel, "--examples", 20, "--problem", "reorder:1x2x3x1")
    assert result.exit_code == 1
    assert "wrong_value" in result.output and "GB/s" not in result.output


@pytest.mark.slow
def test_a_kernel_that_is_wrong_on_the_problem_alone_is_not_timed(tmp_path):
    kernel = write_kernel(tmp_path / "copy.cl", "output[to] = x * y == 41 * 43 ? 100 : input[from];")
    result = invoke("bench", kernel, "--examples", 5, "--problem", "reorder:1x1x42x44")
    assert result.exit_code == 1
    assert "passed" in result.output and "y=41 x=43" in result.output and "GB/s" not in result.output
    assert invoke(*shlex.split(re.search(r"replay: pitchspec (.*)", result.output)[1])).exit_code == 1


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("--problem", "z=3"), "takes none of the problems"),
        (("--problem", "reorder"), "write reorder:SHAPE"),
        (("--problem", "reorder:2x3"), "bfyx"),
        (("--problem", "reorder:q=3"), "q=3 needs other layouts"),
        (("--problem", "gather:2x3x4x5:7"), "write gather:SHAPE"),
        (("--problem", "ic3ih8oc4kh1"), "takes none of the problems"),
        (("--problem", "reorder:9999x9999x9999x9999"), "too large"),
        (("--problem", "reorder:2x3x4x5", "--device", "sanitizer"), "no device"),
    ],
)
def test_bad_input_is_refused(tmp_path, words, complaint):
    with pytest.raises((CannotCheck, SpecError), match=complaint):
        invoke("bench", write_kernel(tmp_path / "copy.cl", RIGHT), *words)
