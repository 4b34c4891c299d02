"""Each example passes, and fails once a fault is planted in it. Those in faulty/ come with theirs."""

import shutil

import pytest

from pitchspec.harness import check
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

EXAMPLES = ROOT / "examples"
WRONG = {"wrong_value"}
# By file: flags that pick one variant, the text to change, what it becomes, and the kinds that may be reported.
FAULTS = {
    "max_pool/max_pool.cl": ({"layouts": "input0=bfyx"}, "largest = -INFINITY", "largest = 0", WRONG),
    "softmax/softmax.cl": ({}, " - largest", "", WRONG),
    "matmul/matmul.cl": ({"defines": "TILE=4"}, "barrier(CLK_LOCAL_MEM_FENCE); // All", "//", {"data_race"}),
    "broadcast_add/broadcast_add.cl": ({"layouts": "input0=bfyx"}, "y % INPUT1_SIZE_Y", "y", WRONG),
    "concat/concat.cl": ({}, "if (f < OUTPUT_FEATURE_NUM)", "", {"padding_overwritten", "tail_overwritten"}),
    "plain_opencl/to_channels_last.cl": ({}, "(image * channels + c)", "(image + c)", WRONG),
    "custom_layer/leaky_relu.xml": ({}, "(T##_OFFSET + ", "(", {"wrong_value", "padding_overwritten", "unwritten"}),
}


def op_for(path):
    return path.with_suffix(".py") if path.suffix == ".xml" else None


def test_every_example_is_listed_and_short():
    kernels = {(EXAMPLES / name).with_suffix(".cl") for name in FAULTS}
    assert kernels == set(EXAMPLES.glob("*/*.cl")) - {*EXAMPLES.glob("faulty/*"), *EXAMPLES.glob("no_header/*")}
    assert max(len(op.read_text().splitlines()) for path in kernels for op in path.parent.glob("*.py")) <= 25


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.slow
def test_it_passes(name):
    report = check(EXAMPLES / name, op=op_for(EXAMPLES / name), examples=8)
    assert {result.status for result in report.results} == {"passed"}, report


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, tmp_path):
    flags, old, new, kinds = FAULTS[name]
    path = shutil.copytree((EXAMPLES / name).parent, tmp_path / "example") / (EXAMPLES / name).name
    source = path.with_suffix(".cl")
    source.write_text(source.read_text().replace(old, new))
    report = check(path, op=op_for(path), examples=100, **flags)
    assert [finding.kind in kinds for finding in report.findings] == [True], report


def test_the_faulty_ones_fail():
    assert {result.status for result in check(EXAMPLES / "faulty", examples=100).results} == {"failed"}
