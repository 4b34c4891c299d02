"""A child that does nothing is noticed, and one that waits for a reason is not."""

import math
import os
import signal
import threading
from contextlib import closing
from functools import partial

import pytest

from pitchspec.device.errors import Crash, Hang
from pitchspec.device.system import child as process
from pitchspec.device.system.child import Child
from pitchspec.device.system.messages import loss_of


@pytest.fixture
def child(monkeypatch):
    monkeypatch.setattr(process, "_IDLE_SECONDS", 0.3)
    monkeypatch.setattr(process, "_SAMPLE_SECONDS", 0.1)
    with closing(Child("pitchspec.device.system.errand", lambda _: os.environ)) as started:
        yield started


def run(child, code):
    modules = "import os, subprocess, sys, threading, time\n"
    return child.ask(partial(exec, modules + code, {}), math.inf)


@pytest.mark.parametrize(
    "code",
    [
        "threading.Event().wait()",
        "while True: time.sleep(0.05)",
        "os.write(int(sys.argv[1]), (100).to_bytes(8)); time.sleep(1e6)",
    ],
    ids=["a deadlock", "a loop that polls", "half an answer"],
)
def test_a_child_that_does_nothing_hangs(child, code):
    with pytest.raises(Hang, match="did nothing"):
        run(child, code)


def test_a_child_that_does_not_read_a_large_request_hangs(child):
    assert (
        run(child, "import pitchspec.device.system.messages as m; m.Connection.receive = lambda _: time.sleep(1e6)")
        is None
    )
    with pytest.raises(Hang, match="did nothing"):
        child.send(bytes(2**24))


@pytest.mark.parametrize(
    "code",
    [
        "threading.Thread(target=time.sleep, args=[1e6], daemon=False).start(); raise EOFError",
        "os._exit(1) if os.fork() else time.sleep(1e6)",
    ],
    ids=["an error beside a thread", "a fork that holds the connection"],
)
def test_a_child_that_fails_is_not_waited_for(child, code):
    with pytest.raises(Crash, match=r"exited \(1\)"):
        run(child, code)


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run(['sleep', '1.5'], start_new_session=True)",
        "def spin():\n while time.process_time() < 1.5: pass\nt = threading.Thread(target=spin); t.start(); t.join()",
    ],
    ids=["a subprocess", "a thread"],
)
def test_a_child_may_wait_for_its_helpers(child, code):
    assert run(child, code) is None


def test_a_child_may_pause_after_a_long_wait_for_a_subprocess(child, monkeypatch):
    monkeypatch.setattr(process, "_IDLE_SECONDS", 1.2)
    assert run(child, "subprocess.run(['sleep', '2']); time.sleep(0.4)") is None


def test_a_child_may_sleep_while_a_gpu_works(child):
    child.may_sleep = True
    assert run(child, "time.sleep(1.5)") is None


def test_a_stopped_child_is_waited_for(child):
    child.process.send_signal(signal.SIGSTOP)
    threading.Timer(1.5, child.process.send_signal, [signal.SIGCONT]).start()
    assert run(child, f"assert len({'x' * 2**20!r}) == 2**20") is None


def test_an_abort_is_known_by_its_assertion_and_not_by_the_backtrace_after_it():
    log = "starting\nhost.cpp:12: ASSERT(n > 0) failed\nlibhost.so(abort+0x1d)[0x7f51c2a4]\npython[0x55d0]\n"
    crash = loss_of(-signal.SIGABRT, log)
    assert (str(crash), crash.place) == ("the worker died of SIGABRT: host.cpp:12: ASSERT(n > 0) failed", "host.cpp:12")
