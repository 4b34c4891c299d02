"""The self-test, the limits of a build, inherited settings, and failed allocations."""

import os
import signal
import time
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

from pitchspec.device.backend import Device
from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck, Crash, Unfit
from pitchspec.device.launch import Buffer, Call, Launch, Outcome, Program
from pitchspec.device.runtimes.self_test import require_sound
from pitchspec.device.system.child import Child
from pitchspec.device.worker import backend, context
from pitchspec.device.worker.backend import Worker

SOURCE = "__kernel void k(__global int* n) { n[get_global_id(0)] += 1; }"
COUNT = Launch([Buffer(np.zeros(4, np.int32))], [Call(Program(SOURCE), "k", [0], (4,), (1,))])


def device(tmp_path, kind="cpu"):
    return Device(
        (0, 0), "abacus", "", "Beads 1", "", kind, "system", frozenset(), 1, 1, True, True, 1, 1, str(tmp_path)
    )


def raising(error):
    def launch(*_):
        raise error

    return launch


def sound(launch, _):
    return Outcome([None, np.array([max(x, 0) for x in launch.buffers[0].data])])


@pytest.mark.parametrize(
    "broken", [raising(BuildError("LLVM ERROR")), raising(Crash("SIGILL")), lambda *_: Outcome([None, np.zeros(32)])]
)
def test_a_runtime_that_fails_is_named_and_only_a_pass_is_remembered(tmp_path, broken):
    with pytest.raises(CannotCheck, match=r"abacus \(Beads 1\) fails its self-test: .*\n`pitchspec setup`"):
        require_sound(device(tmp_path), broken)
    require_sound(device(tmp_path), sound)
    require_sound(device(tmp_path), broken)
    for again in (True, False):
        with pytest.raises(CannotCheck, match="fails its self-test"):
            require_sound(device(tmp_path), broken, again)


def test_a_lack_of_memory_is_not_remembered(tmp_path):
    with pytest.raises(CannotCheck, match="could not run its self-test"):
        require_sound(device(tmp_path), raising(Unfit("out of memory")))
    require_sound(device(tmp_path), sound)


@pytest.mark.parametrize(("limit", "value", "said"), [("SECONDS", 0.3, "processor time"), ("BYTES", 2**26, "memory")])
def test_a_build_has_limits(monkeypatch, limit, value, said):
    doubling = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
    with Worker() as limited:
        limited.launch(COUNT, 10)
        monkeypatch.setattr(backend, f"MAX_BUILD_{limit}", value)
        with pytest.raises(BuildLimit, match=said):
            limited.build(Program(f"#define A0 ++*n;\n{doubling}__kernel void k(__global int* n) {{ A40 }}"))


def test_inherited_settings_change_nothing(monkeypatch):
    for name in ("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS"):
        monkeypatch.setenv(name, "-Dn=0")
    uncached = Launch(COUNT.buffers, [COUNT.calls[0]._replace(program=Program(SOURCE, cached=False))])
    with Worker(retest=True) as each:
        assert each.launch(uncached, 10).buffers[0].tolist() == [1] * 4


def test_a_command_that_failed_to_allocate_is_told_from_one_that_crashed():
    event = SimpleNamespace(command_execution_status=cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)
    with pytest.raises(MemoryError):
        context._wait_for([event])


@pytest.mark.parametrize(
    ("deaths", "error"),
    [
        ([signal.SIGABRT], Unfit),
        ([signal.SIGSEGV] * 2, Unfit),
        ([signal.SIGSEGV], Crash),
        ([signal.SIGABRT, None, signal.SIGABRT], Crash),
    ],
    ids=["it aborts once", "it dies with no kernel too", "it faults with the kernel", "it aborts with it each time"],
)
def test_a_runtime_that_dies_of_an_allocation_is_no_crash_of_the_kernel(deaths, error, monkeypatch):
    with Worker() as doomed:
        doomed.launch(COUNT, 10)
        send, left = Child.send, list(deaths)

        def dying(child, requests):
            if requests[0][0] == "launch" and left and (number := left.pop(0)):
                # LLVM's handler swallows the first signal.
                while not os.waitid(os.P_PID, child.process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                    os.kill(child.process.pid, number)
                    time.sleep(0.02)
            return send(child, requests)

        monkeypatch.setattr(Child, "send", dying)
        with pytest.raises(error):
            doomed.launch(COUNT, 10)
