import json
import os
import subprocess
import sys

import numpy as np
import pytest

from pitchspec.harness import CannotCheck, Case, Check, check, op
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.reference import Tensor
from pitchspec.reference.ops.bounds import Arithmetic

pytestmark = pytest.mark.usefixtures("shared_workers")

IMPORTS = "import numpy as np\nfrom pitchspec.harness import op\n"
SAME = '"b, f, y, x", output="b, f, y, x"'
TWICE = f"{IMPORTS}@op({SAME})\ndef twice(x):\n    return 2 * x\n"
KERNEL = """// op: {op}
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
KERNEL(k)(const __global float* input, __global float* output)
{{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    const float v = input[INPUT0_GET_INDEX(b, f, y, x)];
    output[OUTPUT_GET_INDEX(b, f, y, x)] {statement};
}}
"""


def write(folder, python, name="mine.py", statement="= 2 * v"):
    (folder / "mine.py").write_bytes(python.encode())
    (folder / "k.cl").write_text(KERNEL.format(op=name, statement=statement))
    return folder / "k.cl"


def pitchspec(*words, **options):
    command = [sys.executable, "-c", "from pitchspec.harness.cli import main; main()", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def plan(folder, declared, settings="", **header):
    (kernel,) = Check(path=write(folder, IMPORTS + declared), header=header).kernels()
    return CaseSpace(kernel).read(Case.parse(f"v1 {kernel.op.name} {settings}"))


def expected(declared, arrays, **sizes):
    values = sizes | {operand.name: "f32:bfyx" for operand in declared.operands}
    shapes = declared.shapes(values, {operand.name: Tensor("bfyx", {}).definition for operand in declared.operands})
    return declared.expect(values, shapes, arrays, Arithmetic())["output"]


def test_shapes_parameters_and_types(tmp_path):
    declared = """@op("n, k", "1, 1, z, 2 * n, k", output="ceil_div(n, step)", dtypes={"input1": "i32"},
    parameters={"step": range(1, 4), "gain": [1, 0.5], "mode": ["max", "mean"]}, ranges={"input1": (0, "k")})
def mine(a, b): ...
"""
    found = plan(tmp_path, declared, "n=5 k=3 z=2 step=2 gain=0.5 mode=mean", layouts="input0=oi output=bf")
    assert {name: (t.dtype, t.layout, t.shape) for name, t in found.tensors.items()} == {
        "input0": ("f32", "oi", (5, 3)),
        "input1": ("i32", "bfzyx", (1, 1, 2, 10, 3)),
        "output": ("f32", "bf", (3, 1)),
    }
    assert {"STEP": 2, "GAIN": 0.5, "MODE_MAX": 0, "MODE_MEAN": 1}.items() <= found.macros.items()
    assert found.operands[1].range_in(found.values) == (0, 3)


def test_a_case_that_leaves_no_output_is_refused(tmp_path):
    with pytest.raises(CannotCheck, match="breaks the precondition"):
        plan(tmp_path, '@op("n", output="n - 2")\ndef mine(a): ...', "n=2")


def test_a_copy_is_exact_and_a_sum_is_bounded():
    x = {"input0": np.array([[0.1, -3.0, 2.5]], np.float32)}
    flip = expected(op("b, f", output="b, f")(flipped), x, b=1, f=3)
    total = expected(op("b, f", output="b, 1")(summed), x, b=1, f=3)
    assert (flip.value.tolist(), flip.radius) == ([[2.5, -3.0, x["input0"][0, 0]]], None)
    assert abs(x["input0"].sum() - total.value) <= total.radius < 1e-5


def flipped(x):
    return x[:, ::-1]


def summed(x):
    return x.sum(axis=1)


def test_an_op_may_give_its_own_bound_and_the_report_says_so(tmp_path):
    sloppy, case = "= 2.001f * v", "v1 twice x=9 data=reals"
    assert check(write(tmp_path, TWICE, statement=sloppy), case=case).exit_status == 1
    for share, status in ((1e-3, "passed"), (1e-4, "failed")):
        declared = TWICE.replace(SAME, f"{SAME}, bound=lambda x, result: {share} * abs(result)")
        (result,) = check(write(tmp_path, declared, statement=sloppy), case=case).results
        assert (result.status, "its own error bound" in result.allowances[0]) == (status, True)


def test_an_op_may_read_its_output(tmp_path):
    declared = f"{IMPORTS}@op({SAME})\ndef add_to(x, output):\n    return output + x\n"
    assert check(write(tmp_path, declared, statement="+= v"), case="v1 add_to x=9")
    assert check(write(tmp_path, declared, statement="= v"), case="v1 add_to x=9").exit_status == 1


def test_a_fault_stays_a_fault_when_the_diagnosis_upsets_the_function(tmp_path):
    declared = f"""{IMPORTS}@op({SAME}, parameters={{"n": [0, 1]}}, requires="n > 0")
def mine(x, n):
    return x * (1 // n)
"""
    assert check(write(tmp_path, declared), examples=5).exit_status == 1


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("2 * x", "2 *", "mine.py:5: SyntaxError"),
        ("numpy", "nmupy", "mine.py:1: ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit(0)", "mine.py:1: SystemExit"),
        ("2 * x", "np.exq(x)", "mine.py:5: AttributeError"),
        ("2 * x", "x.repeat(2)", "mine.py:3: twice: for (1, 1, 1, 1) it returned float64 (2,), but"),
        ("return ", "", "mine.py:3: twice: for (1, 1, 1, 1) it returned NoneType"),
        ("2 * x", "1j * x", "returned complex128"),
        ("twice(x)", "twice(x, gain)", "mine.py:3: twice: unknown size or parameter 'gain'"),
        ("twice(x)", "twice()", "mine.py:3: twice takes fewer arguments"),
        (f"@op({SAME})", "@op", "mine.py:3: give each tensor's shape as one string"),
        (f"@op({SAME})", "", "declares no op"),
        ('"b, f, y, x", ', "(1, 2), ", "mine.py:3: give each tensor's shape as one string"),
        ('"b, f, y, x", ', '"b f y x", ', "mine.py:3: the shape of input0: unexpected 'f'"),
        (SAME, SAME + ', requires="xx > 1"', "mine.py:3: requires: unknown name 'xx'; nearest: x"),
        (SAME, SAME + ', parameters={"n": 3}', "mine.py:3: the parameter n needs a list"),
        (SAME, SAME + ', parameters={"n": [np.nan]}', "the parameter n needs a list"),
        (SAME, SAME + ', parameters={"kernel": [3]}', "'kernel' cannot name"),
        (SAME, SAME + ', dtypes={"input": "f32"}', "nearest: input0"),
        (SAME, SAME + ', dtypes={"input0": "f128"}', "unknown element type"),
        (SAME, SAME + ', ranges={"input0": (1,)}', "is a pair"),
        (SAME, SAME + ", bound=lambda x: -1", "none of them negative"),
        ("2 * x", f"2 * x\n@op({SAME})\ndef other(x): ...", "declares twice, other; say which"),
    ],
)
def test_a_mistake_in_the_file_is_told_with_its_line(tmp_path, old, new, complaint):
    with pytest.raises(CannotCheck) as error:
        (kernel,) = Check(path=write(tmp_path, TWICE.replace(old, new))).kernels()
        expected(kernel.op, {"input0": np.ones(1, np.float32)}, b=1, f=1, y=1, x=1)
    assert complaint in str(error.value)


@pytest.mark.parametrize(
    "name", ["mes opés/a b.py:twice", '"mes opés/a b.py" : TWICE', "mes opés/../mes opés/a b.py::twice"]
)
def test_a_file_is_found_from_the_kernel_and_may_import_its_neighbours(tmp_path, name):
    (tmp_path / "mes opés").mkdir()
    (tmp_path / "mes opés/neighbour_of_an_op.py").write_text(TWICE.replace("twice", "other"))
    text = "\ufefffrom neighbour_of_an_op import other\n" + TWICE
    (tmp_path / "mes opés/a b.py").write_bytes(text.replace("\n", "\r\n").encode())
    assert Check(path=write(tmp_path, "", name)).kernels()[0].op.name == "twice"
    with pytest.raises(CannotCheck, match=r"k\.cl:1: op: .*nearest: other"):
        Check(path=write(tmp_path, "", "mes opés/a b.py:otter")).kernels()


@pytest.mark.slow
def test_the_command_with_jobs_and_an_error_in_the_function(tmp_path):
    write(tmp_path, TWICE, "mine.py")
    (tmp_path / "broken.py").write_text(TWICE.replace("2 * x", "1 / 0"))
    (tmp_path / "j.cl").write_text(KERNEL.format(op="broken.py", statement="= 2 * v"))
    done = pitchspec("check", ".", "--jobs", 2, "--json", "out.json", "--case", "v1 twice x=2", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "")
    broken, sound = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (sound["status"], broken["reason"]) == ("passed", "broken.py:5: ZeroDivisionError: division by zero")


@pytest.mark.slow
def test_packages_add_ops_and_layouts(tmp_path):
    write(
        tmp_path,
        TWICE + "from pitchspec.reference import Layout\nTILES = Layout('tiles', 'b f y/2 x/2 y%2 x%2')",
        "Twice",
    )
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[pitchspec.ops]\ntwice = mine:twice\nbad = mine:np\n[pitchspec.layouts]\ntiles = mine:TILES\n"
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(points)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    case = "--layouts", "input0=tiles output=bfyx", "--case", "v1 twice y=3 x=5"
    assert pitchspec("check", "k.cl", *case, **options).returncode == 0
    assert "b f y/2 x/2 y%2 x%2" in pitchspec("layouts", **options).stdout
    assert "data at b=0 f=0 y=1 x=0" in pitchspec("layout", "tiles", "y=2,x=4", "--offset", 2, **options).stdout
    done = pitchspec("check", "k.cl", "--op", "bad", **options)
    assert (done.returncode, "`bad = mine:np` in pitchspec.ops: it is a module" in done.stdout) == (2, True)


ROWS = """// op: mine.py
// arguments: input0, output, {length}
// global_size: INPUT0_BATCH_NUM
__kernel void k(const __global {type}* x, __global {type}* y, int n)
{{
    const int row = get_global_id(0);
    {body}
}}
"""


def check_rows(folder, result, body, dtype="f32", length="INPUT0_FEATURE_NUM", examples=200):
    declared = f'@op("rows, n", output="rows", dtypes={{"input0": "{dtype}"}})\ndef mine(x):\n    return {result}\n'
    (folder / "mine.py").write_text(IMPORTS + declared)
    (folder / "k.cl").write_text(
        ROWS.format(length=length, type={"f32": "float", "f16": "half", "i32": "int"}[dtype], body=body)
    )
    return check(folder / "k.cl", examples=examples)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype", "start", "status"),
    [
        ("max", "f32", "-1e30f", 1),
        ("min", "f32", "1e30f", 1),
        ("max", "i32", "-INT_MAX", 1),
        ("max", "f32", "-FLT_MAX", 1),
        ("max", "f32", "-INFINITY", 0),
    ],
)
def test_an_extreme_must_start_beyond_all_data(tmp_path, name, dtype, start, status):
    body = f"y[row] = {start}; for (int i = 0; i < n; ++i) y[row] = {name}(y[row], x[row * n + i]);"
    assert check_rows(tmp_path, f"x.{name}(axis=1)", body, dtype, examples=None).exit_status == status


@pytest.mark.parametrize(
    ("store", "blamed"), [("vstore_half_rtz(v,", True), ("vstore_half(fabs(v) < 2e-7f ? 0 : v,", False)]
)
def test_a_rounding_is_blamed_only_if_it_fits_the_passes_too(tmp_path, store, blamed):
    report = check_rows(tmp_path, "x[:, 0] * 0.7", f"float v = vload_half(row * n, x) * 0.7f; {store} row, y);", "f16")
    assert report.exit_status == 1 and ("as by vstore_half_rtz" in repr(report)) == blamed


def test_a_header_may_name_a_size_of_the_op(tmp_path):
    named, by_macro = (check_rows(tmp_path, "x[:, 0]", "", length=each) for each in ("n", "INPUT0_FEATURE_NUM"))
    assert named.exit_status == by_macro.exit_status != 2
