"""The standard ops in the harness: their names, `op_parameters`, their cases, and the faults that those catch."""

import hashlib
import itertools
import json
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest

from pitchspec.harness import CannotCheck, check, ops
from pitchspec.harness.cli.ops import ops as ops_command
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import DATA_KINDS, Case
from pitchspec.harness.ops.standard import STANDARD
from pitchspec.harness.ops.standard.kernels import kernel_files, kernel_text
from pitchspec.harness.runs.tasks import Check
from pitchspec.reference.ops.bounds import Arithmetic
from pitchspec.reference.ops.standard import OPERATORS

pytestmark = pytest.mark.usefixtures("shared_workers")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def space_of(op, source="KERNEL(k)() {}", **header):
    Path("k.cl").write_text(source)
    (kernel,) = Check(path=Path("k.cl"), header={"op": op, "global_size": "1", **header}).kernels()
    return CaseSpace(kernel)


def plans_of(space, count):
    generator = Generator(space)
    plans = list(itertools.islice(generator.plans("0", [600]), count))
    assert len(plans) == count
    return plans


def drawn(space, *keys):
    return {tuple(plan.values[key] for key in keys) for plan in plans_of(space, 40)}


def test_every_op_goes_by_both_spellings_and_has_a_kernel():
    for name, operator in OPERATORS.items():
        assert ops.find_op(name, Path()) is ops.find_op(operator.snake_name, Path()) is STANDARD[operator.snake_name]
    assert kernel_files().keys() == STANDARD.keys()
    assert not {name.replace("_", "") for name in STANDARD} & {name.replace("_", "") for name in ops.BUILT_IN}


def test_an_installed_op_wins_over_a_standard_one_but_not_over_a_released_one(monkeypatch):
    installed = {name: EntryPoint(name, "theirs:op", "pitchspec.ops") for name in ("log_softmax", "reorder")}
    monkeypatch.setattr(ops, "installed_ops", lambda: installed)
    monkeypatch.setattr(ops, "loaded", lambda point, *_: point)
    assert ops.find_op("LogSoftmax", Path()) is ops.find_op("log_softmax", Path()) is installed["log_softmax"]
    assert ops.find_op("onnx.LogSoftmax", Path()) is STANDARD["log_softmax"]
    assert ops.find_op("reorder", Path()) is ops.BUILT_IN["reorder"]


OTHER_FORMATS = [
    *((name, {"layouts": "input0=bfzyx"}) for name in ("conv", "transpose", "reduce_sum", "gather_nd", "mat_mul")),
    *((name, {"layouts": "input0=bfx"}) for name in ("max_pool", "attention", "rotary_embedding", "resize")),
    *((name, {"dtypes": "input0=i8"}) for name in ("div", "pow", "reduce_mean", "scatter_nd", "gemm", "max_pool")),
    ("gather", {"layouts": "input0=bf output=bfx"}),
    ("softmax", {"layouts": "input0=bf", "dtypes": "input0=f16"}),
]


@pytest.mark.parametrize(("name", "header"), [*((name, {}) for name in STANDARD), *OTHER_FORMATS], ids=str)
def test_cases_are_valid_calls_with_derived_bounds(name, header):
    space = space_of(name, features=" ".join(STANDARD[name].features) or "none", **header)
    for plan, kind in zip(plans_of(space, len(DATA_KINDS)), DATA_KINDS, strict=True):
        assert space.read(space.case(plan)).shapes == plan.shapes
        for expected in Workload(plan.with_settings(data=kind), Arithmetic()).expected.values():
            assert not expected.estimated


def test_case_lines_keep_their_meaning():
    """The file is never written again: only lines are added."""
    pinned = json.loads((Path(__file__).parents[1] / "pinned_standard_cases.json").read_text())
    assert {Case.parse(line).op for line in pinned} == STANDARD.keys()
    assert {line: digest_of(Case.parse(line)) for line in pinned} == pinned


def digest_of(case):
    plan = space_of(case.op, features=" ".join(STANDARD[case.op].features) or "none").read(case)
    digest = hashlib.sha256(repr(plan.shapes).encode())
    for kind in ("integers", "reals", "wide", "ties", "limits", "specials", "tiny", "far", "positive"):
        for seed in range(4):
            for array in Workload(plan.with_settings(data=kind, seed=seed), Arithmetic()).arrays.values():
                digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.parametrize(
    ("op", "header", "source", "keys", "values"),
    [
        ("softmax", {}, "", ["axis"], {(-1,)}),
        ("softmax", {}, "// AXIS\n#define AXIS 1\nAXIS", ["axis"], {(-1,)}),
        ("softmax", {"op_parameters": "AXIS = 1 | 2"}, "AXIS", ["axis"], {(1,), (2,)}),
        ("gelu", {}, "APPROXIMATE_TANH", ["approximate"], {("none",), ("tanh",)}),
        ("gelu", {"op_parameters": "approximate=any"}, "", ["approximate"], {("none",), ("tanh",)}),
        ("top_k", {"global_size": "1 + LARGEST", "op_parameters": "k=3"}, "", ["largest", "k"], {(0, 3), (1, 3)}),
        ("elu", {"op_parameters": "alpha=0.7f"}, "", ["alpha"], {(0.7,)}),
        (
            "reduce_max",
            {"op_parameters": "axes=[2, -1]|f, keepdims=0"},
            "",
            ["axes", "keepdims"],
            {("yx", 0), ("f", 0)},
        ),
        ("transpose", {"op_parameters": "perm=0,2,3,1"}, "", ["perm"], {("byxf",)}),
        ("conv", {"op_parameters": "kernel_shape=3|[1,7]"}, "", ["kernel_shape_y", "kernel_shape_x"], {(3, 3), (1, 7)}),
        ("conv", {"op_parameters": "pads=[0,1,2,3]"}, "", ["pads_before_x", "pads_after_y"], {(1, 2)}),
        ("conv", {}, "STRIDES_X", ["strides_y"], {(1,), (2,), (3,)}),
        ("resize", {"op_parameters": "scales=2|0.5"}, "", ["scales_y", "scales_x"], {(2.0, 2.0), (0.5, 0.5)}),
        ("add", {"op_parameters": "broadcast=none"}, "", ["broadcast_0", "broadcast_1"], {("none", "none")}),
    ],
)
def test_a_parameter_varies_if_it_is_read_or_listed(op, header, source, keys, values):
    assert drawn(space_of(op, f"KERNEL(k)() {{\n{source}\n}}", **header), *keys) == values


def test_a_flag_replaces_the_headers_pair_and_the_case_line_spells_pins_out():
    space = space_of("arg_max", "// op: arg_max\n// op_parameters: axis=9 keepdims=0\n", op_parameters="axis=2")
    assert {"axis": 2, "keepdims": 0}.items() <= dict(space.case(plans_of(space, 1)[0]).settings).items()


def test_a_users_op_takes_op_parameters_too():
    Path("mine.py").write_text(
        "from pitchspec.harness import op\n"
        "@op('n', output='n', parameters={'gain': [1, 2, 8]})\n"
        "def mine(x, gain): return gain * x\n"
    )
    assert drawn(space_of("mine.py", op_parameters="gain=2|4 n=16"), "gain", "n") == {(2, 16), (4, 16)}


@pytest.mark.parametrize(
    ("op", "text", "complaint"),
    [
        ("softmax", "axsi=1", "nearest: axis"),
        ("softmax", "axis", "no pair"),
        ("softmax", "axis=", "takes one value"),
        ("softmax", "axis=1,2", "between alternatives"),
        ("softmax", "axis=1.5", "whole numbers from -8 to 7"),
        ("conv", "strides=0", "whole numbers from 1"),
        ("conv", "strides=[1,1,1]", "strides_y, strides_x"),
        ("elu", "alpha=nan", "finite"),
        ("resize", "mode=bilinear", "nearest: linear"),
        ("reduce_sum", "axes=[1,-3]", "each once"),
        ("transpose", "perm=[1,0]", "all the axes"),
        ("resize", "scales=[1,2]|[2,1]", "one list"),
    ],
)
def test_bad_parameters_are_refused(op, text, complaint):
    with pytest.raises(CannotCheck, match=complaint):
        space_of(op, op_parameters=text)


@pytest.mark.parametrize(("pointers", "present"), [(3, (0, 1)), (4, (1, 1)), (6, (1, 3))])
def test_a_kernel_has_the_optional_operands_that_it_has_room_for(pointers, present):
    parameters = ", ".join(f"__global float* p{n}" for n in range(pointers))
    assert drawn(space_of("layer_normalization", f"KERNEL(k)({parameters}) {{}}"), "bias", "outputs") == {present}


@pytest.mark.parametrize(
    ("fourth", "pins", "present"),
    [
        ("#if INPUT3_TERM\nfloat* mask,\n#endif", "none", {(0, 0), (1, 0)}),
        ("float* mask,", "none", {(1, 0)}),
        ("int* lengths,", "nonpad_kv_seqlen=1", {(0, 1)}),
    ],
)
def test_flags_that_are_read_or_pinned_leave_the_rest_to_the_count(fourth, pins, present):
    source = f"KERNEL(k)(float* q, float* k, float* v,\n{fourth}\nfloat* y) {{}}"
    assert drawn(space_of("attention", source, op_parameters=pins), "attn_mask", "nonpad_kv_seqlen") == present


def test_the_ops_command(capsys):
    ops_command()
    listed = capsys.readouterr().out
    assert all(f"\n  {name} " in listed for name in (*STANDARD, "convolution"))
    for name in (*STANDARD, *ops.BUILT_IN):
        ops_command(name)
    assert "wholly masked rows" in capsys.readouterr().out


slow = pytest.mark.slow
FAULTS = [
    pytest.param("softmax", "top = -INFINITY", "top = -1e6f", id="scores below -1e6", marks=slow),
    pytest.param("attention", "total == 0 ? 0 : sum", "sum", id="a wholly masked row", marks=slow),
    pytest.param("attention", "if (score == -INFINITY)", "if (false)", id="a masked first key", marks=slow),
    pytest.param("attention", "top = -INFINITY", "top = -1e6f", id="a mask below -1e6", marks=slow),
    pytest.param("attention", "top = -INFINITY", "top = 0", id="scores far below zero", marks=slow),
    pytest.param("arg_max", "VALUE > top ||", "VALUE >= top ||", id="ties", marks=slow),
    pytest.param("top_k", "return i < j", "return i > j", id="ties in order", marks=slow),
    pytest.param("max_pool", "value = -INFINITY", "value = 0", id="a window below zero", marks=slow),
    pytest.param("average_pool", "? on_padded", "? 1", id="an overhang", marks=slow),
    pytest.param("gather", "index + ROW_LENGTH", "0", id="negative indices", marks=slow),
    pytest.param("scatter_nd", "++count;", "++count; break;", id="repeated indices", marks=slow),
    pytest.param(
        "rms_normalization",
        "rsqrt(squares / COUNT + EPSILON)",
        "1 / (sqrt(squares / COUNT) + EPSILON)",
        id="epsilon",
        marks=slow,
    ),
    pytest.param("softplus", "fmax(v, 0) + log1p(exp(-fabs(v)))", "log(1 + exp(v))", id="overflow", marks=slow),
    pytest.param("quantize_linear", "rint(", "round(", id="halves", marks=slow),
    pytest.param("equal", "a == b", "as_int(a) == as_int(b)", id="zeros of both signs", marks=slow),
    pytest.param("resize", "floor(x)", "x", id="a negative position", marks=slow),
]


@pytest.mark.parametrize(("name", "right", "wrong"), FAULTS)
def test_hard_cases_catch_their_faults(name, right, wrong):
    assert right in kernel_text(name)
    Path("k.cl").write_text(kernel_text(name).replace(right, wrong))
    (result,) = check("k.cl").results
    assert result.status == "failed"


@slow
@pytest.mark.parametrize("name", STANDARD)
def test_the_kernel_to_start_from_passes(name):
    Path("k.cl").write_text(kernel_text(name))
    assert "OP_" not in kernel_text(name)
    assert check("k.cl", examples=40)
