"""`pitchspec sanitize`, on programs whose faults are known."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from running import pitchspec, start

HOSTS = Path(__file__).with_name("hosts")
ENV = {"PYOPENCL_NO_CACHE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
FAULTS = {
    "s_overrun_in_many_launches": ("invalid_write", "byte 256 of `y`, which has 256 bytes"),
    "s_past_a_sub_buffer": ("invalid_write", "which has 128 bytes"),
    "s_overlapping_sub_buffers": ("data_race", "races with"),
    "s_missing_barrier": ("data_race", "of `a`"),
    "s_write_to_read_only": ("invalid_write", "read-only"),
    "s_read_of_write_only": ("invalid_read", "write-only"),
    "s_unwritten_result": ("uninitialised_value", "unwritten memory of `y` reaches a result that the host reads"),
    "s_unwritten_and_never_read": ("uninitialised_value", "unwritten memory of `x`"),
    "s_unwritten_branch": ("uninitialised_value", r"reaches a branch, in work-item \(63\)"),
    "s_two_queues": ("host_race", "a launch of `writes_first` writes on another queue"),
    "s_out_of_order": ("host_race", "clEnqueueReadBuffer reads .* on the same out-of-order queue"),
    "s_still_mapped": ("host_race", "mapped for writing"),
    "s_same_host_memory": ("host_race", "`y`, which was made over the same host memory as `x`"),
    "s_migrated_without_content": ("uninitialised_value", "unwritten memory of `x`"),
    "s_unwritten_image": ("uninitialised_value", r"reaches a branch, in work-item \(56\)"),
    "s_released_argument": ("released_object", "`x` has been released"),
    "s_argument_of_wrong_size": ("bad_argument", "`n`: it is given 4 bytes, but its type, long, has 8"),
    "s_argument_never_set": ("bad_argument", "`x` has not been set"),
    "s_large_group": ("past_device_limit", "512, but the GPU takes 256"),
    "s_much_local_memory": ("past_device_limit", "65540, but the GPU takes 65536"),
    "s_ragged_grid": ("bad_grid", "does not divide"),
}
HOST_FAULTS = [
    ("invalid_write", "mapped only for reading"),
    ("host_race", "changes the memory that it gave clEnqueueWriteBuffer"),
    ("released_object", "clReleaseMemObject"),
    ("past_device_limit", "clCreateBuffer"),
    ("past_device_limit", "the width of its image2d_t is 16385"),
    ("invalid_call", "ends at byte 260 of a buffer of 256"),
    ("host_race", "never waits"),
]


def sanitize(host, *scenes, flags=(), **options):
    return pitchspec("sanitize", *flags, "--", sys.executable, HOSTS / host, *scenes, env=ENV, **options)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    file = tmp_path_factory.mktemp("faulty") / "r.json"
    done = sanitize("faulty.py", flags=["--json", file, "--html", file.with_suffix(".html")])
    report = json.loads(file.read_text())
    assert done.returncode == 1 and not report["error"], done.stderr
    return report, {result["name"]: result["findings"] for result in report["results"] if result["findings"]}


@pytest.mark.rule("driver.limits", "driver.order", "driver.lifetime", "driver.calls", "launch.arguments")
def test_each_fault_is_one_finding(faulty):
    report, found = faulty
    assert found.keys() == {*FAULTS, "the host"}
    for name, wanted in [*((name, [each]) for name, each in FAULTS.items()), ("the host", HOST_FAULTS)]:
        assert [each["kind"] for each in found[name]] == [kind for kind, _ in wanted], found[name]
        assert all(re.search(words, each["message"]) for each, (_, words) in zip(found[name], wanted, strict=True))
    assert ["pile up" in warning for warning in report["warnings"]] == [True]
    (overrun,) = found["s_overrun_in_many_launches"]
    assert overrun["source"].endswith(":4: y[i] = x[i];")
    assert overrun["diagnosis"] == [
        "arguments: x = buffer of 256 bytes, y = buffer of 256 bytes",
        "grid: global size 65",
    ]


@pytest.mark.parametrize("name", ["s_overlapping_sub_buffers", "s_unwritten_branch", "s_unwritten_image"])
def test_an_exported_launch_shows_its_finding_again(faulty, name):
    (finding,) = faulty[1][name]
    command = "--", sys.executable, HOSTS / "faulty.py", name
    assert pitchspec("export", "--case", finding["case"], "-o", "r.c", *command, env=ENV).returncode == 0
    subprocess.run(["cc", "-Wall", "-Werror", "r.c", "-o", "r", "-ldl"], check=True)
    done = pitchspec("sanitize", "./r")
    assert done.returncode == 1 and f"{finding['kind']}: " in done.stderr and finding["message"][-34:] in done.stderr


def test_correct_programs_pass_with_their_own_results():
    done = sanitize("correct.py", flags=["--json", "r.json"])
    report = json.loads(Path("r.json").read_text())
    assert (done.returncode, report["warnings"]) == (0, []), done.stderr
    assert "said 3\n" in done.stdout and "pitchspec" not in done.stdout
    assert "in_child" in [result["name"] for result in report["results"]]


@pytest.mark.parametrize(
    ("command", "words"),
    [(["true"], "launched no kernel"), (["sh", "-c", "exit 3"], "status 3"), (["./absent"], "cannot run ./absent")],
)
def test_a_command_that_fails_or_launches_nothing_is_no_pass(command, words):
    done = pitchspec("sanitize", "--", *command)
    assert done.returncode == 2 and words in done.stderr


def test_a_launch_that_never_runs_is_no_pass():
    script = "from common import *; kernel('', '', 'early')(queue, (1,), None); gate = cl.UserEvent(context)\n"
    script += "kernel('', '', 'late')(queue, (1,), None, wait_for=[gate]); import os; os._exit(0)"
    done = pitchspec("sanitize", "--", sys.executable, "-c", script, env=ENV | {"PYTHONPATH": str(HOSTS)})
    assert done.returncode == 2 and "a launch never ran" in done.stderr


def test_a_process_that_outlives_the_command_is_named():
    assert "sleep outlives the command" in pitchspec("sanitize", "--", "sh", "-c", "sleep 4 >&- 2>&- &").stderr


def test_a_race_belongs_to_both_its_kernels():
    assert sanitize("faulty.py", "s_two_queues", flags=["--kernel", "writes_first"]).returncode == 1


def test_input_and_output_pass_through():
    with start("sanitize", "cat", stdin=subprocess.PIPE) as process:
        assert process.communicate("through")[0] == "through"


def test_known_failures_and_kernel_choose_what_is_reported():
    known, both = ["--known-failures", "known.txt"], ("s_past_a_sub_buffer", "s_missing_barrier")
    assert sanitize("faulty.py", both[0], "s_wide_image", flags=[*known, "--update-known-failures"]).returncode == 1
    assert sanitize("faulty.py", both[0], "s_wide_image", flags=known).returncode == 0
    done = sanitize("faulty.py", *both, "s_large_allocation", flags=known)
    assert done.returncode == 1 and re.findall("^failed  (.*)", done.stderr, re.MULTILINE) == [both[1], "the host"]
    assert sanitize("faulty.py", both[1], "s_leak", flags=["--kernel", "s_leak"]).returncode == 0
    assert "s_leak" in sanitize("faulty.py", "s_leak", flags=["--kernel", "s_lek"]).stderr


def test_lines_are_named_in_the_files_that_the_host_read():
    Path("k.cl").write_text(
        '#include "h.h"\nkernel void k(global int* x) {\n    if (x[0])\n        x[0] = 5;\n    f(x);\n}\n'
    )
    Path("h.h").write_text("void f(global int* x)\n{\n    x[64] = 1;\n}\n")
    script = "from common import *; text = '\\n\\n' + open('k.cl').read()\n"
    script += "cl.Program(context, text).build().k(queue, (1,), None, filled())"
    env = ENV | {"PYTHONPATH": str(HOSTS)}
    done = pitchspec("sanitize", "--lcov", "k.info", "--", sys.executable, "-c", script, env=env)
    assert "at h.h:3: x[64] = 1;" in done.stderr
    record = next(each for each in Path("k.info").read_text().split("SF:") if each.startswith(os.path.abspath("k.cl")))
    assert {"DA:3,1", "DA:4,0", "BRDA:3,0,1,1"} <= set(record.split())


@pytest.mark.parametrize(("gpu", "words"), [("adreno", "1024"), ("Small", "128"), ("own.toml", "48")])
def test_a_stand_in_holds_the_host_to_its_own_limits(gpu, words):
    Path("own.toml").write_bytes(b'\xef\xbb\xbfLike = "adreno-650"\r\nmax-group = 48\r\n')
    done = sanitize("faulty.py", "s_large_group", flags=["--gpu", gpu])
    assert done.returncode == 1 and f"but the GPU takes {words}\n" in done.stderr


def test_an_adreno_has_wide_vectors_and_its_own_shuffle():
    body = """float32 v = (float32)(1); v.hi.hi = (float8)(i); v.sg = 5;
        int other = qcom_sub_group_shuffle_xor(i, 1, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, 0);
        x[i] = v.sf + 10 * v.hi.s0 + 100 * v.sv + 10000 * other;"""
    script = f"""if 1:
        from common import *
        top = "#pragma OPENCL EXTENSION cl_qcom_extra_vector_types : enable"
        kernel({body!r}, "global int* x", "k", "-cl-std=CL3.0", top)(queue, (N,), (N,), x := empty())
        assert read(x).tolist() == [51 + 100 * i + 10000 * (i ^ 1) for i in range(N)]"""
    env = ENV | {"PYTHONPATH": str(HOSTS)}
    done = pitchspec("sanitize", "--gpu", "adreno", "--", sys.executable, "-c", script, env=env)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lane = 8", "lanes"),
        ("lanes = 0", "cannot be 0"),
        ('extensions = ["cl_khr_gl_sharing"]', "cannot offer"),
        ("[", "own.toml"),
    ],
)
def test_a_bad_stand_in_is_refused(text, words):
    Path("own.toml").write_text(text)
    done = pitchspec("sanitize", "--gpu", "own.toml", "--", "true")
    assert done.returncode == 2 and words in done.stderr


def test_an_interrupt_ends_the_command_and_keeps_what_was_found():
    script = f"{sys.executable} {HOSTS / 'faulty.py'} s_ragged_grid; exec {shutil.which('sleep')} 1000"
    with start("sanitize", "--json", "r.json", "--", "sh", "-c", script, env=ENV) as process:
        assert "s_ragged_grid" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert process.returncode == 1 and json.loads(Path("r.json").read_text())["partial"]
