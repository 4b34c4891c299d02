"""Reproducers, compiled with gcc and run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.launch import Outcome
from pitchspec.harness import CannotCheck, Case, Check
from pitchspec.harness.execute.compare import judge
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.report.reproducer import reproducer
from pitchspec.harness.report.segments import segments
from pitchspec.reference import Region
from pitchspec.reference.ops.bounds import Arithmetic
from running import CASE, RIGHT, SPINNING, WRONG, pitchspec, write_kernel
from support import ROOT

pytestmark = [
    pytest.mark.usefixtures("copying_kernels", "shared_workers"),
    pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed"),
]
OVER_READING = "output[to] = input[from]; if (((volatile __global float*)input)[from + 1] == 123) output[to] = 0;"
BLOCKED = {"layouts": "output=b_fs_yx_fsv4", "dtypes": "output=f16"}
BLOCKED_CASE = "v1 reorder b=1 f=3 y=2 x=3 output.lower.x=1 data=specials"


def compiled_and_run(*flags, env=None):
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", *flags, "case.c", "-o", "case", "-ldl"], check=True)
    settings = {"POCL_CACHE_DIR": os.path.abspath("pocl"), **(env or {})}
    done = subprocess.run(["./case"], capture_output=True, text=True, env=os.environ | settings, timeout=200)
    if re.search("could not (load libOpenCL|find an OpenCL device)", done.stderr) and not env:
        pytest.skip("no OpenCL runtime is installed outside Python")
    # The first two lines quote pitchspec; the rest is the program's own.
    return done.returncode, done.stdout.split("\n", 2)[2] + done.stderr


def export(backends, path, line, **header):
    made = reproducer([Check(path=Path(path), header=header)], Case.parse(line), backends)
    Path("case.c").write_text(made.text)
    return made


def test_the_command_writes_a_file_that_shows_the_mismatch():
    name = 'a "b" *\\??é.cl'
    write_kernel(Path(name), f'{WRONG} /* "quoted" \\n ??/ é %s {{{{ 1 }}}} */ // */')
    done = pitchspec("export", name, "--case", CASE, "-D", "UNUSED=1", "-o", "case.c")
    assert done.returncode == 0
    assert "wrong_value" in done.stderr
    assert not re.search(r"#include\s*<(CL|OpenCL)/|pitchspec_sizes\[", Path("case.c").read_text())
    status, output = compiled_and_run("-std=c99")
    assert status == 1
    assert re.search(r"output b=0 f=0 y=0 x=2 \(buffer element 2\): expected -?\d, found 100\nWRONG: 1 element", output)
    assert compiled_and_run(env={"OCL_ICD_VENDORS": "/nonexistent"})[0] == 2


def test_guards_padding_and_inputs_are_checked(backends):
    write_kernel(Path("k.cl"), f"{RIGHT} if (!x) output[-1] = output[0] = output[4] = input[0] = 50;")
    export(backends, "k.cl", f"{CASE} output.lower.x=1")
    status, output = compiled_and_run()
    assert status == 1
    for place in (
        "input0 b=0 f=0 y=0 x=0 (buffer element 0)",
        "output element -1, before the start of its buffer",
        "output b=0 f=0 y=0 x=-1 (lower x padding; buffer element 0)",
        "output element 4, past the end of its 4-element buffer",
    ):
        assert f"{place}: expected it untouched, found 50\n" in output


@pytest.mark.parametrize(
    ("body", "settings", "words"),
    [
        (SPINNING, "", "the launch did not end"),
        (OVER_READING, "launch=page_after", "protected page just after"),
        ("output[to] = get_local_size(0) == 1 ? 100 : input[from];", "launch=repeat", "found 100"),
    ],
)
def test_faults_that_need_a_certain_launch(backends, monkeypatch, body, settings, words):
    monkeypatch.setattr("pitchspec.harness.report.reproducer._TIMEOUT", 0.5)
    export(backends, write_kernel(Path("k.cl"), body), f"{CASE} {settings}")
    status, output = compiled_and_run(*["-DPATIENCE=1"] * (body == SPINNING))
    assert (status, words in output) == (1, True), output


def test_a_stray_read_meets_a_protected_page(backends):
    made = export(backends, write_kernel(Path("k.cl"), OVER_READING), CASE)
    status, output = compiled_and_run()
    assert (status, made.unseen, "protected page just after" in output) == (1, None, True), output


def test_a_fault_that_only_the_sanitizer_sees_is_said_not_to_show():
    write_kernel(
        Path("k.cl"), f"volatile float spare[2] = {{0}}; {RIGHT} if (spare[x] == 77) output[to] = input[from];"
    )
    done = pitchspec("export", "k.cl", "--case", CASE, "-o", "case.c")
    assert "cannot show the sanitizer's invalid_" in done.stderr and "under its sanitizer" in Path("case.c").read_text()


def test_a_case_that_the_device_cannot_run_is_refused(backends):
    with pytest.raises(CannotCheck, match="only the sanitizer can run"):
        export(backends, ROOT / "tests/kernels/language/two_stages.cl", "v1 row_sum n=20", defines="FAULT=0")


@pytest.mark.parametrize(
    ("file", "header", "line", "words"),
    [
        ("reorder.cl", BLOCKED, BLOCKED_CASE, "RIGHT"),
        ("reorder.cl", {"layouts": "input0=oiyx output=image_2d_weights_c1_b_fyx"}, "v1 reorder o=2 i=3 x=2", "RIGHT"),
        ("convolution.cl", {}, "v1 convolution groups=2 split=1 i=3 o=2 y=3 x=4 filter_x=2 bias=1 data=reals", "RIGHT"),
        (ROOT / "tests/kernels/second/tail_lanes_not_zeroed.cl", {}, "v1 reorder f=1", "lane 16; buffer element 16"),
        (ROOT / "tests/kernels/second/half_precision.cl", {}, "v1 convolution data=reals", " to "),
    ],
    ids=["half", "image", "several launches", "tail", "error bound"],
)
def test_the_file_agrees_with_the_harness(backends, file, header, line, words):
    made = export(backends, KERNEL_FOLDER / file, line, **header)
    status, output = compiled_and_run()
    assert (status, words in output) == (int(words != "RIGHT"), True), output
    assert bool(made.fault) == bool(status)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "line", "words"),
    [
        ("half", 0, "twice n=3", "RIGHT"),
        ("half", 2, "twice n=3", "protected page"),
        ("non_uniform", 0, "twice rows=3 n=9", "RIGHT"),
        ("shuffle_down", 0, "row_sum n=11", "RIGHT"),
        ("shuffle_down", 1, "row_sum n=11", "found -nan"),
    ],
)
def test_the_file_holds_the_emulation(backends, name, fault, line, words):
    export(backends, ROOT / f"tests/kernels/language/{name}.cl", f"v1 {line}", defines=f"FAULT={fault}")
    status, output = compiled_and_run()
    assert (status, words in output) == (int(bool(fault)), True), output


def test_two_launches_that_disagree(backends):
    Path("k.cl").write_text("""// op: convolution
        // global_size: 1
        KERNEL(c)(__global float* i, __global float* o, __global float* w)
        { const float sum = i[0] * w[0] + i[1] * w[1]; o[0] = isnan(o[0]) ? sum : nextafter(sum, 9.f); }""")
    assert export(backends, "k.cl", "v1 convolution i=2 data=reals launch=repeat").fault.kind == "unrepeatable"
    status, output = compiled_and_run()
    assert (status, "two launches with the same inputs disagree" in output) == (1, True)


@pytest.mark.slow
def test_a_suites_case_needs_only_its_line():
    done = pitchspec("export", "--case", "v1 index_select kernel=index_select/f16 f=3 indices=2 data=specials")
    Path("case.c").write_text(done.stdout)
    assert (done.returncode, compiled_and_run()[0]) == (0, 0)


@pytest.mark.parametrize("tail", ["zero", "untouched", "any"])
@pytest.mark.parametrize(
    ("layouts", "sizes"),
    [
        ("output=b_fs_yx_fsv4", "f=2 x=2 output.lower.x=1"),
        ("output=b_fs_yx_fsv4", "f=1 output.upper.f=1"),
        ("output=bf8_xy16", "f=2 y=2 x=3"),
        ("input0=oiyx output=image_2d_weights_c4_fyx_b", "o=2 i=3"),
    ],
)
def test_the_tables_allow_at_each_element_what_the_harness_allows(layouts, sizes, tail):
    (kernel,) = Check(path=Path("right.cl"), header={"layouts": layouts, "output_tail": tail}).kernels()
    workload = Workload(
        CaseSpace(kernel).read(Case.parse(f"v1 reorder {sizes}")), Arithmetic("f32", False, 1), guarded=False
    )
    output = workload.buffers[1]
    rules = [stretch.rule for stretch in segments(workload, output)]
    old, packed = output.memory.data, output.tensor.pack(workload.arrays["input0"])
    right = np.where(np.isin(rules, ["SAME_BITS", "ZERO"]), packed, old)
    assert judge(workload, Outcome([None, right])) is None
    takes = {"KEPT": "old", "ZERO": "zero", "ZERO_OR_KEPT": "old zero", "ANYTHING": "old zero other"}
    for place in np.flatnonzero(output.regions != Region.DATA):
        for name, value in {"old": old[place], "zero": 0, "other": 77}.items():
            after = right.copy()
            after[place] = value
            assert (judge(workload, Outcome([None, after])) is None) == (name in takes[rules[place]]), (place, name)


def test_what_cannot_be_exported_is_refused(backends):
    with pytest.raises(CannotCheck, match="not those of any variant"):
        export(backends, "right.cl", CASE.replace("bfyx", "yxfb"))
    with pytest.raises(CannotCheck, match="no launch to export"):
        export(backends, "right.cl", CASE, local_size="2, 1, 1")
    with pytest.raises(CannotCheck, match="take a smaller case"):
        export(backends, "right.cl", CASE.replace("x=3", "x=1000000"))
