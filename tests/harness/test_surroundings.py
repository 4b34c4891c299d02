"""The command where its output has nowhere to go, is stopped as it starts, or has no device to run on."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pitchspec.device.source.files import MAX_FILE_BYTES, read_text
from pitchspec.harness import CannotCheck
from pitchspec.harness.runs.tasks import checks_of
from running import CASE, COMMAND, pitchspec, statuses
from support import ROOT

pytestmark = pytest.mark.usefixtures("copying_kernels")


@pytest.mark.parametrize(
    ("kernel", "redirection", "status"),
    [("right.cl", ">&- 2>&- <&-", 0), ("right.cl", ">/dev/full", 2), ("wrong.cl", ">/dev/full 2>&1", 1)],
)
def test_the_report_does_not_depend_on_standard_output(kernel, redirection, status):
    words = ["sh", "-c", f'"$@" {redirection}', "sh", COMMAND, "check", kernel, "--case", CASE, "--json", "r.json"]
    done = subprocess.run(words, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, statuses(Path("r.json"))) == (status, {kernel: "failed" if status == 1 else "passed"})
    assert done.stderr == ("error: cannot write to standard output: No space left on device\n" if status == 2 else "")


@pytest.mark.parametrize("words", [["layouts"], ["explain", "ic3ih5oc8kh3"], ["--help"]])
def test_a_reader_that_leaves_is_no_fault(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = pitchspec(*words, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_version_is_that_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert pitchspec("--version").stdout == f"pitchspec {project['version']}\n"


def test_the_help_cuts_no_summary_short():
    commands = pitchspec("--help", env={"COLUMNS": "80"}).stdout.partition("Find faults:")[2]
    assert "audit" in commands
    assert "..." not in commands
    sections = pitchspec("check", "--help").stdout.split("\n\n")
    assert max(section.count("\n  -") for section in sections) < 10


def run_after(setting_up, *words):
    script = f"import os, signal, sys\n{setting_up}\nfrom pitchspec.harness.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)


@pytest.mark.parametrize(("number", "module"), [(signal.SIGTERM, "numpy"), (signal.SIGINT, "rich.progress")])
def test_a_signal_among_the_imports_leaves_a_report(number, module):
    hook = f"lambda event, of: event == 'import' and of[0] == {module!r} and os.kill(os.getpid(), {int(number)})"
    done = run_after(f"sys.addaudithook({hook})", "check", "right.cl", "--json", "r.json")
    assert (done.returncode, done.stderr, json.loads(Path("r.json").read_text())["partial"]) == (2, "", True)


AS_ON_WINDOWS = """
import multiprocessing.connection, numpy, psutil, rich.console, subprocess, typer, zoneinfo
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pyopencl", "rattler", "pocl_binary_distribution"]))
del signal.SIGKILL, signal.SIGHUP, signal.SIGALRM, os.sched_getaffinity, os.O_ACCMODE
"""


@pytest.mark.parametrize("words", [["layout", "nChw8c", "f=3"], ["explain", "ic3ih5oc8kh3"], ["ops", "softmax"]])
def test_the_reference_needs_no_linux(words):
    done = run_after(AS_ON_WINDOWS, *words)
    assert (done.returncode, done.stdout) == (0, pitchspec(*words).stdout), done.stderr


@pytest.mark.parametrize("words", [["check", "right.cl"], ["devices"], ["setup"], ["audit", "clblast"]])
def test_a_device_does(words):
    done = run_after(AS_ON_WINDOWS, *words)
    assert done.returncode == 2 and done.stderr.startswith("error: there is no device on win32"), done.stderr


@pytest.mark.parametrize("platform", [("darwin", "arm64"), ("win32", "AMD64"), ("linux", "aarch64")])
def test_no_runtime_is_required_where_it_has_no_wheel(platform):
    every = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    there = dict(zip(("sys_platform", "platform_machine"), platform, strict=True))
    names = [each.name for each in every if not each.marker or each.marker.evaluate(there)]
    assert "numpy" in names and not any("binary" in name for name in names)


@pytest.mark.slow
@pytest.mark.parametrize("libc", ["gnu", "musl"])
def test_nor_on_musl(libc, tmp_path):
    """sysconfig reads the description of Python's build from the module that the environment names."""
    described = sysconfig.get_config_vars() | {"HOST_GNU_TYPE": f"x86_64-pc-linux-{libc}"}
    (tmp_path / "described.py").write_text(f"build_time_vars = {described!r}")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path, "setuptools>=77"], check=True)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "_PYTHON_SYSCONFIGDATA_NAME": "described"}
    subprocess.run([sys.executable, "setup.py", "-q", "egg_info", "-e", tmp_path], cwd=ROOT, env=env, check=True)
    metadata = (tmp_path / "pitchspec.egg-info/PKG-INFO").read_text()
    assert "Requires-Dist: numpy" in metadata and ("Requires-Dist: pocl-" in metadata) == (libc == "gnu")


def test_the_limit_on_a_file_counts_bytes():
    Path("long.cl").write_text("é" * (MAX_FILE_BYTES // 2))
    assert len(read_text(Path("long.cl"))) == MAX_FILE_BYTES // 2
    Path("long.cl").write_text("é" * (MAX_FILE_BYTES // 2 + 1))
    with pytest.raises(CannotCheck, match="1 MiB"):
        read_text(Path("long.cl"))


def test_the_attribute_files_of_macos_are_no_kernels():
    Path("._right.cl").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    checks, skips = checks_of([Path()], {})
    assert ([check.path.stem for check in checks], skips) == (["crashing", "right", "spinning", "wrong"], [])
