"""`pitchspec check --watch`."""

import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from running import CASE, RIGHT, WRONG, start, write_kernel


@contextmanager
def watching(*words):
    """Gives a function that reads one round's output, and the process."""
    with start("check", *words, "--case", CASE, "--watch", stderr=subprocess.STDOUT) as process:
        guard = threading.Timer(120, process.kill)
        guard.start()

        def next_round():
            lines = []
            for line in process.stdout:
                if line.startswith("watching"):
                    return "".join(lines)
                lines.append(line)
            pytest.fail(f"it ended after {lines}")

        try:
            yield next_round, process
        finally:
            guard.cancel()
            process.kill()


@pytest.mark.slow
def test_each_save_is_checked_with_the_last_failure_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k").mkdir()
    Path("k/body.h").write_text(WRONG)
    write_kernel(Path("k/a.cl"), RIGHT)
    write_kernel(Path("k/b.cl"), '#include "body.h"')
    with watching("k", "--json", "k/report.json") as (next_round, process):
        said = next_round()
        assert said.index("passed  k/a.cl") < said.index("failed  k/b.cl")
        Path("k/body.h").write_text(RIGHT)
        said = next_round()
        assert said.index("passed  k/b.cl") < said.index("passed  k/a.cl")
        write_kernel(Path("c.cl"), "no code").rename("k/c.cl")
        assert "does not build" in next_round()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 2 and "Traceback" not in process.stdout.read()


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_workers_start_before_the_save_and_end_with_the_watch(end, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_kernel(Path("a.cl"), RIGHT)
    with watching("a.cl") as (next_round, process):
        next_round()
        watcher = psutil.Process(process.pid)
        while len(family := watcher.children(recursive=True)) < 3:
            time.sleep(0.05)
        process.send_signal(end)
        assert "Traceback" not in process.stdout.read()  # It is read until all have closed it.
        assert process.wait() == (0 if end == signal.SIGINT else -end)
        alive = psutil.wait_procs(family, 30)[1]
        assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
