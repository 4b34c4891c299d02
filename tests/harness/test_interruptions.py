"""Signals, killed processes, and a machine that lets a run down."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from defusedxml import ElementTree

from pitchspec.device.errors import CannotCheck, Hang
from pitchspec.device.launch import Buffer, Call, Launch, Program
from pitchspec.device.system import cache
from pitchspec.device.system.child import Child
from pitchspec.device.worker.backend import Worker
from pitchspec.harness import Report, check
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.report.console import Display
from pitchspec.harness.runs.runner import Runner
from pitchspec.harness.runs.tasks import Check
from running import CASE, CRASHING, pitchspec, start, statuses, write_kernel

pytestmark = pytest.mark.usefixtures("copying_kernels")
REPORTS = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html")


def eventually(find):
    for _ in range(6000):
        if found := find():
            return found
        time.sleep(0.02)
    pytest.fail("it never happened")


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def spinning_worker(run):
    """The one of the run's processes in which a thread of the runtime's has been busy for a while."""
    for process in psutil.Process(run.pid).children(recursive=True):
        with suppress(psutil.Error):
            busy = any(thread.id != process.pid and thread.user_time > 0.4 for thread in process.threads())
            if busy and "pitchspec.device.worker.server" in process.cmdline():
                return process


@contextmanager
def run_until_it_spins(first, *flags):
    """The run, once `first` has its verdict and spinning.cl is at work; and all its processes."""
    Path("scratch").mkdir()
    words, env = ["check", first, "spinning.cl", "--case", CASE, *REPORTS], {"TMPDIR": os.path.abspath("scratch")}
    hears_hang_ups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # The tests may run under `nohup`.
    with start(*words, *flags, env=env, start_new_session=True, preexec_fn=hears_hang_ups) as run:
        try:
            assert any(first in line for line in run.stdout), run.stderr.read()
            eventually(lambda: spinning_worker(run))
            assert os.listdir("scratch")
            yield run, psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()


@pytest.mark.parametrize(
    ("number", "jobs", "first", "status"),
    [(signal.SIGTERM, 1, "wrong.cl", 1), (signal.SIGHUP, 1, "right.cl", 2), (signal.SIGINT, 2, "right.cl", 2)],
)
def test_a_signal_leaves_partial_reports_and_nothing_else(number, jobs, first, status):
    with run_until_it_spins(first, "--jobs", jobs) as (run, family):
        os.killpg(run.pid, number)  # As a terminal does; and people press twice.
        time.sleep(0.01)
        os.killpg(run.pid, number)
        out, err = run.communicate()
    assert (run.returncode, err) == (status, "")
    assert "the run is not complete" in out
    assert not any(map(alive, family))
    assert not os.listdir("scratch")
    assert json.loads(Path("r.json").read_text())["partial"] is True
    assert statuses(Path("r.json")) == {first: "passed" if first == "right.cl" else "failed", "spinning.cl": "error"}
    assert "partial" in ElementTree.parse("r.xml").find(".//testcase[@name='the run']/error").get("message")
    assert "this report is partial" in Path("r.html").read_text()


def test_a_finding_is_printed_and_written_before_it_is_shrunk():
    with start("check", "crashing.cl", "--json", "r.json") as run:
        line = next(line for line in run.stdout if not line.startswith("device"))
        run.kill()
    assert line.startswith("found   crashing.cl: invalid_read: ")
    assert statuses(Path("r.json")) == {"crashing.cl": "failed"}


def test_a_fault_of_a_check_that_was_cut_short_is_shown_once(capsys):
    (failed,) = check("wrong.cl", case=CASE).results
    report, display = Report(partial=True, results=[failed, replace(failed, name="cut_short.cl")]), Display()
    display.finished(failed)
    display.ended(report)
    out = capsys.readouterr().out
    assert (out.count("failed  wrong.cl"), out.count("failed  cut_short.cl"), out.count("case: v1")) == (1, 1, 2)


def test_an_interrupt_inside_a_finaliser_is_not_lost():
    script = """
import signal, time
from pitchspec.harness.runs.interrupts import catch_interrupts

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

catch_interrupts()
try:
    Doomed()
    time.sleep(20)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    print("interrupted once")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("interrupted once\n", "")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_parent_leaves_no_spinning_worker(jobs):
    with run_until_it_spins("right.cl", "--jobs", jobs) as (run, family):
        run.kill()
        eventually(lambda: not any(map(alive, family)))
    assert not os.listdir("scratch")


@pytest.mark.slow
def test_a_job_that_is_killed_is_tried_again_once():
    with run_until_it_spins("right.cl", "--jobs", 2) as (run, _):
        first = spinning_worker(run)
        first.parent().kill()
        eventually(lambda: not alive(first))
        eventually(lambda: spinning_worker(run)).parent().kill()
        out, _ = run.communicate()
    assert run.returncode == 2
    assert "its process died twice" in out
    assert statuses(Path("r.json")) == {"right.cl": "passed", "spinning.cl": "error"}


def counting(steps):
    """A sound launch that leaves `steps` in its buffer."""
    text = "__kernel void count(volatile __global int* n) { for (int i = 0; i < n[1]; ++i) n[0] += 1; }"
    return Launch([Buffer(np.array([0, steps], np.int32))], [Call(Program(text), "count", [0], (1,), None)])


def launching_process(worker):
    return psutil.Process(worker._launcher.start().process.pid)


@contextmanager
def ready_worker():
    with Worker() as ready:
        ready.launch(counting(1), 10)
        yield ready, launching_process(ready)


def test_a_worker_killed_from_outside_is_replaced_and_is_no_finding():
    with ready_worker() as (ready, process):
        process.suspend()  # So that the request is surely on its way when it dies.
        threading.Timer(0.2, process.kill).start()
        assert ready.launch(counting(5), 10).buffers[0][0] == 5
        assert not alive(process)


def test_a_worker_that_is_killed_every_time_ends_in_a_message(monkeypatch):
    monkeypatch.setattr(Child, "has_answered", lambda self, *_: self.process.kill() or True)
    with Worker() as doomed, pytest.raises(CannotCheck, match="killed from outside three times"):
        doomed.launch(counting(1), 10)


def test_a_stopped_worker_is_no_hang(monkeypatch):
    monkeypatch.setattr("pitchspec.device.system.child._STALL_SECONDS", 0.5)
    with ready_worker() as (ready, process):
        process.suspend()
        threading.Timer(2, process.resume).start()
        assert ready.launch(counting(5), 0.05).buffers[0][0] == 5
        with pytest.raises(Hang):
            ready.launch(counting(2**31 - 1), 0.05)


@pytest.mark.parametrize("width", [30_000, 5_000_000])
def test_a_failed_allocation_is_no_fault_of_the_kernel(width):
    with Runner(Settings(case=CASE)) as runner:
        assert runner.run([Check(path=Path("right.cl"))])
        process = launching_process(runner.backends[None].main)
        process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + 2**22,) * 2)
        starved = Runner(Settings(case=CASE.replace("x=3", f"x={width}")))
        starved.backends = runner.backends
        (result,) = starved.run([Check(path=Path("right.cl"))]).results
    # A small request is refused. A large one cannot even be received, so the worker is replaced, by one with room.
    assert (result.status, "allocate memory" in result.reason) == (
        ("error", True) if width < 2**20 else ("passed", False)
    )


@pytest.mark.slow
def test_a_hundred_crashes_in_one_run_leak_nothing(tmp_path, monkeypatch):
    Path("known.txt").write_text("".join(f"crashing.cl: {CASE} seed={seed}\n" for seed in range(100)))
    write_kernel(Path("crashing.cl"), f'{CRASHING} __asm__("");')  # The sanitizer cannot run it.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    this, files = psutil.Process(), os.listdir()
    before = this.num_fds(), this.children()
    crashed, sound = check("crashing.cl", "right.cl", known_failures="known.txt", examples=1).results
    assert [finding.kind for finding in crashed.known] == ["crash"] * 100
    assert sound.status == "passed"
    assert ((this.num_fds(), this.children()), os.listdir()) == (before, files)


@pytest.mark.slow
def test_two_runs_at_once_share_a_cache_and_damage_to_it_is_harmless():
    words, env = ["check", "right.cl", "wrong.cl", "--case", CASE, "--json", "r.json"], {"PITCHSPEC_CACHE_DIR": "cache"}
    with start(*words, env=env) as one, start(*words, env=env) as other:
        assert [(run.communicate()[1], run.returncode) for run in (one, other)] == [("", 1)] * 2
    assert statuses(Path("r.json")) == {"right.cl": "passed", "wrong.cl": "failed"}
    replaced, *others = Path("cache/binaries").iterdir()
    for cut in others:
        cut.write_bytes(cut.read_bytes()[:-100])
    replaced.unlink()
    replaced.mkdir()
    assert pitchspec(*words, env=env).returncode == 1
    assert statuses(Path("r.json")) == {"right.cl": "passed", "wrong.cl": "failed"}


def test_a_cache_that_cannot_be_written_costs_only_time():
    Path("cache").write_text("a file, in which not even root can make a folder")
    done = pitchspec("check", "wrong.cl", "--examples", 10, env={"PITCHSPEC_CACHE_DIR": "cache/below"})
    assert (done.returncode, done.stderr) == (1, "")
    assert "wrong_value" in done.stdout


def test_the_cache_drops_its_oldest_files(monkeypatch):
    monkeypatch.setenv("PITCHSPEC_CACHE_DIR", "cache")
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2500)
    for key in "abc":
        cache.keep("shelf", key, bytes(1000))
        for path in Path("cache/shelf").iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
    cache.prune("shelf")
    assert [cache.recall("shelf", key) for key in "abc"] == [None, bytes(1000), bytes(1000)]


def test_a_reader_that_leaves_changes_neither_report_nor_status():
    with start("check", "right.cl", "--case", CASE, "--json", "r.json") as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == ("", 0)
    assert statuses(Path("r.json")) == {"right.cl": "passed"}
