import os
import subprocess
import sys

import numpy as np
import pytest

from pitchspec.device.build.builder import Builder
from pitchspec.device.build.request import Request
from pitchspec.device.build.template import Template
from pitchspec.device.causes import Cause, Divergence
from pitchspec.device.errors import BuildError, Crash, Hang, Unfit, Unsupported
from pitchspec.device.launch import Buffer, Call, Launch, Parameter, Program
from pitchspec.device.sanitizer import toolchain
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.sanitizer.front_end import translated
from pitchspec.device.sanitizer.ir import Module
from pitchspec.device.source.files import load_source

SPINS = Program("kernel void k(global int* y, int n) { y[n] = 1; while (n) {} }")


def spinning(n, **settings):
    return Launch([Buffer(np.zeros(1, np.int32))], [Call(SPINS, "k", [0, np.int32(n)], (1,), None)], **settings)


def test_a_hang_costs_only_its_own_launch(sanitizer):
    before, hung, after = (sanitizer.enqueue(spinning(n), 0.2) for n in (0, 1, 0))
    sanitizer.flush()
    assert before().buffers[0].tolist() == [1]
    with pytest.raises(Hang):
        hung()
    assert after().buffers[0].tolist() == [1]


def test_a_crash_is_contained(run):
    top = "int deep(int n, global int* y) { if (n) *y = deep(n - 1, y); return *y; }"
    with pytest.raises(Crash):
        run("y[0] = deep(1 << 30, y);", top=top)
    assert run("y[i] = 1;").y.tolist() == [1] * 16


def test_work_is_counted_and_what_was_found_is_kept(sanitizer):
    needed = sanitizer.launch(spinning(0), 20).work
    assert not sanitizer.launch(spinning(0, max_work=needed), 20).cut_short
    assert sanitizer.launch(spinning(0, max_work=needed - 1), 20).cut_short
    stopped = sanitizer.launch(spinning(1, max_work=1000), 20)
    assert stopped.cut_short and [report.kind for report in stopped.reports] == ["invalid_write"]


@pytest.mark.parametrize(
    ("condition", "divergence"),
    [
        ("i >= 0", Divergence.none),
        ("i < 8", Divergence.none),
        ("l < 4", Divergence.sub_groups),
        ("lane < 2", Divergence.lanes),
    ],
)
def test_it_says_who_made_different_calls(run, condition, divergence):
    outcome = run(f"if ({condition}) y[i] = sub_group_shuffle(x[i], 0);")
    assert (outcome.divergence, outcome.reports) == (divergence, [])


def test_an_undefined_result_is_all_ones_unless_an_overflow_may_wrap(run):
    body = "y[i] = x[i] + INT_MAX - 1;"
    assert run(body).y[:3].tolist() == [2**31 - 2, -1, -1]
    wrapped = run(body, tolerated=Cause.signed_overflow)
    assert (wrapped.y[:3].tolist(), wrapped.reports) == ([2**31 - 2, 2**31 - 1, -(2**31)], [])


def test_a_builder_keeps_sizes_and_widths_as_data(sanitizer, tmp_path):
    text = "__attribute__((intel_reqd_sub_group_size(W)))\nkernel void k(global int* y) {\n"
    text += "y[get_global_id(0)] = sub_group_reduce_add(N); }"
    builder = Builder(sanitizer, Template(load_source([(tmp_path / "k.cl", text)])), ["-cl-std=CL2.0"], None)
    for n in (1, 5):
        constants, buffers = {"N": n, "W": 4}, [Buffer(np.zeros(10, np.int32))]
        build = builder.get(Request(constants, (8,), non_uniform=True))
        outcome = sanitizer.launch(Launch(buffers, build.calls(constants, buffers, [0], (10,), (8,))), 20)
        assert (outcome.reports, outcome.buffers[0].tolist()) == ([], [4 * n] * 8 + [2 * n] * 2)
    assert len(builder) == 1


def test_structures_vectors_and_halves_are_passed_by_value(sanitizer):
    program = Program(
        """typedef struct { char c; long n; } pair;
        kernel void k(global float* y, pair p, float3 v, half h) { p.n += p.c; y[get_global_id(0)] = p.n + v.z + h; }"""
    )
    pair, vector = np.void(np.array([3, 40], np.int64).tobytes()), np.void(np.float32([0, 0, 500, 0]).tobytes())

    def launch(*arguments):
        return sanitizer.launch(
            Launch([Buffer(np.zeros(2, np.float32))], [Call(program, "k", [*arguments], (2,), None)]), 20
        )

    assert sanitizer.build(program)["k"][0] == Parameter("y", "float*", False)
    assert launch(0, pair, vector, np.float16(0.5)).buffers[0].tolist() == [543.5] * 2
    with pytest.raises(Unfit, match="half h"):
        launch(0, pair, vector, np.float32(0.5))


@pytest.mark.parametrize("linkage", ["", "static", "inline"])
def test_a_sources_own_overload_hides_no_built_in_function(run, linkage):
    top = f"__attribute__((overloadable)) {linkage} int fabs(int n) {{ return 7; }}"
    assert run("y[i] = fabs(i) + fabs(-2.0f);", top=top).y.tolist() == [9] * 16


@pytest.mark.parametrize("head", ["inline", "static inline", "extern inline", "int used(int); inline"])
def test_a_whole_program_keeps_the_inline_functions_that_it_calls(head):
    text = f"{head} int used(int n) {{ return n; }} inline void spare(void) {{}}"
    program = Program(text + "kernel void k(global int* y) { *y = used(1); }")
    whole, part = (
        {each.name for each in Module(translated(program, is_whole)).functions} for is_whole in (True, False)
    )
    assert {"k", "used"} <= whole and "spare" in part
    assert "spare" not in whole or "extern" in head or "used(int);" in head


@pytest.mark.parametrize("width", [4, 8, 16])
def test_a_vector_stays_whole_while_comparisons_are_noted(run, width):
    body = f"""const float{width} value = convert_float{width}(vload{width}(0, x) + 1);
        vstore{width}(convert_int{width}(fault < 1 ? max(value * value, 3.0f) : value), 0, y);"""
    assert run(body, size=1, local=1).y[:width].tolist() == [max(n * n, 3) for n in range(1, width + 1)]


def test_a_function_may_have_any_name(run):
    top = "int größe(int n) { return __builtin_clz(n); } int memset(int n) { return n + 1; }"
    assert run("y[i] = größe(memset(0));", top=top).y.tolist() == [31] * 16


def test_generic_pointers_know_their_space(run):
    top = "int where(int* p) { return to_global(p) ? 1 : to_local(p) ? 2 : to_private(p) ? 3 : 0; }"
    assert run("local int a; int b; y[i] = 100 * where(x) + 10 * where(&a) + where(&b);", top=top).y[0] == 123


def test_printf_goes_to_the_log(run):
    body = 'if (i == 3) printf("%s, %03d %v2hhx %.1v2hlf %lu%%\\n", "a b", -i, (char2)(-1, 2), (float2)(i), 1ul << 40);'
    assert run(body).log == "a b, -03 ff,2 3.0,3.0 1099511627776%\n"


@pytest.mark.parametrize(
    ("body", "top", "error", "words"),
    [
        ("y[i] = nothing;", "", BuildError, "k.cl:1:.*nothing"),
        ("y[i] = absent();", "int absent(void);", BuildError, "absent"),
        ("", 'void f(void) { __asm__("nop"); }', Unsupported, "inline assembly"),
    ],
)
def test_what_cannot_run_is_refused(run, body, top, error, words):
    with pytest.raises(error, match=words):
        run(body, top=top)


@pytest.mark.slow
def test_processes_that_start_together_build_one_runtime(tmp_path):
    command = [sys.executable, "-c", "from pitchspec.device.sanitizer import toolchain; toolchain.runtime_library()"]
    processes = [subprocess.Popen(command, env=os.environ | {"PITCHSPEC_DATA_DIR": str(tmp_path)}) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert [path.suffix for path in (tmp_path / "sanitizer").iterdir() if path.name != "lock"] == [".so"]


@pytest.mark.slow
def test_it_runs_where_the_data_folder_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PITCHSPEC_DATA_DIR", str(tmp_path / "file"))
    with Sanitizer() as sanitizer:
        assert sanitizer.launch(spinning(0), 20).buffers[0].tolist() == [1]


@pytest.mark.slow
def test_the_arithmetic_is_the_same_on_the_oldest_processors(tmp_path):
    """A `sitecustomize` hides the processor's features from the workers."""
    hook = "from pitchspec.device.sanitizer import toolchain\ntoolchain.cpu_flags = frozenset\n"
    (tmp_path / "sitecustomize.py").write_text(hook)
    tests = os.path.join(os.path.dirname(__file__), "test_arithmetic.py")
    settings = {"PYTHONPATH": str(tmp_path), "PITCHSPEC_DATA_DIR": str(tmp_path / "data")}
    subprocess.run([sys.executable, "-m", "pytest", "-q", tests], env=os.environ | settings, check=True)
    (library,) = (tmp_path / "data/sanitizer").glob("*.so")
    assert toolchain.processor() == "x86-64" or toolchain.fingerprint() not in library.name
