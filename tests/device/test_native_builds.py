"""Native builds outlast whatever happens to the cache, and leave nothing behind when they are cut short."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes import native_code
from pitchspec.device.runtimes.native_code import built_once, compiler, from_setup, run_tool
from pitchspec.device.system import cache
from running import pitchspec
from support import ROOT


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PITCHSPEC_CACHE_DIR", "cache")
    monkeypatch.setattr(native_code, "_unpacked", {})
    monkeypatch.setattr(cache, "_pruned", set())


def eventually(find):
    for _ in range(3000):
        if found := find():
            return found
        time.sleep(0.02)
    pytest.fail("it never happened")


@pytest.mark.parametrize(
    ("damage", "builds"), [(Path.touch, 1), (Path.unlink, 2), (lambda path: os.truncate(path, 600), 2)]
)
def test_a_damaged_build_is_made_again(damage, builds):
    made = []

    def build(folder):
        (folder / "lib.so.1").write_text("code")
        (folder / "lib.so").symlink_to("lib.so.1")
        made.append(folder)

    built_once("x", [], build)
    for path in Path("cache/native").iterdir():
        damage(path)
    native_code._unpacked.clear()
    folder = built_once("x", [], build)
    shutil.rmtree("cache")
    assert (len(made), (folder / "lib.so").is_symlink(), (folder / "lib.so").read_text()) == (builds, True, "code")


def test_what_has_long_been_unused_is_pruned_but_no_file_of_the_user():
    cache.keep("native", "used", b"1")
    cache.keep("native", "unused", b"2")
    for name in ("ggml-0123456789abcdef", "mine"):
        Path("cache/native", name, "include").mkdir(parents=True)
    for path in Path("cache/native").iterdir():
        os.utime(path, (0, 0))
    cache.recall("native", "used")
    cache._pruned.clear()
    built_once("x", [], lambda folder: None)
    assert [cache.recall("native", key) for key in ("used", "unused")] == [b"1", None]
    assert [path.name for path in Path("cache/native").iterdir() if path.is_dir()] == ["mine"]


def test_a_build_touches_no_file_in_the_working_folder():
    Path("a.out").write_text("mine")
    run_tool("x", "sh", "-c", "rm -f a.out && touch stray")
    assert Path("a.out").read_text() == "mine" and not Path("stray").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_build_that_is_cut_short_leaves_nothing(number, tmp_path):
    tool = f"""
import os, subprocess, tempfile
tempfile.mkstemp()
compiler = subprocess.Popen(["sleep", "1000"], process_group=0)
os.mkdir(f"{tmp_path}/pid-{{compiler.pid}}")
compiler.wait()
"""
    script = f"""
import signal, sys
from pitchspec.device.runtimes.native_code import built_once, run_tool
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits it as ignored.
built_once("x", [], lambda folder: run_tool("x", sys.executable, "-c", {tool!r}))
"""
    os.mkdir("scratch")
    settings = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen([sys.executable, "-c", script], env=settings, stderr=subprocess.DEVNULL) as run:
        eventually(lambda: list(tmp_path.glob("pid-*")))
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(alive, family)))
    assert not os.listdir("scratch")
    assert [path.suffix for path in Path("cache/native").iterdir()] == [".lock"]


@pytest.mark.slow
@pytest.mark.usefixtures("layered_runtime")
@pytest.mark.parametrize("folder", ["a:b/cache", "file/cache"])
def test_an_audit_needs_no_particular_cache(folder, tmp_path):
    toy = ROOT / "tests/toy_library"
    kernels = shutil.copytree(toy / "kernels", tmp_path / "kernels")  # Its host writes beside them.
    Path("file").touch()
    os.mkdir("a:b")
    settings = {"PYTHONPATH": str(toy), "PITCHSPEC_CACHE_DIR": folder, "TMPDIR": str(tmp_path / "a:b")}
    done = pitchspec("audit", "toy", kernels, "--op", "total", "--examples", 50, "--jobs", 2, env=settings)
    assert done.returncode == 0, done


def test_what_is_missing_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PITCHSPEC_DATA_DIR", str(tmp_path))
    with pytest.raises(CannotCheck, match=r"apt install g\+\+"):
        compiler("CXX")
    with pytest.raises(CannotCheck, match="pitchspec setup"):
        from_setup("bin/cmake")


def test_a_build_is_made_once_and_one_that_fails_leaves_nothing(tmp_path, monkeypatch):
    def failing(folder):
        (folder / "half").touch()
        raise CannotCheck("no")

    monkeypatch.setenv("PITCHSPEC_CACHE_DIR", str(tmp_path))
    with pytest.raises(CannotCheck):
        built_once("x", [b"a"], failing)
    made = built_once("x", [b"a"], lambda folder: (folder / "whole").touch())
    assert [path.name for path in made.iterdir()] == ["whole"]
    assert built_once("x", [b"a"], failing) == made != built_once("x", [b"b"], lambda folder: None)
