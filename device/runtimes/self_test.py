"""A short test of a runtime before its first use, so that a broken one is not taken for a broken kernel."""

from collections.abc import Callable

import numpy as np

from pitchspec.device.backend import Device
from pitchspec.device.errors import BuildError, CannotCheck, Crash, Hang, Unfit
from pitchspec.device.launch import Buffer, Call, Launch, Outcome, Program
from pitchspec.device.system import cache

# A wide built-in function is the first thing to break when a compiler's target and its library disagree.
_ARITHMETIC = """__kernel void test(const __global float* x, __global float* y) {
    vstore16(fmax(vload16(get_global_id(0), x), (float16)(0)), get_global_id(0), y);
}"""
_SECTION = "self-tests"
_PASSED = b""
"""The section holds the last defect that was found."""
_SECONDS = 10

Launcher = Callable[[Launch, float], Outcome]


def pending_test(device: Device, again: bool = False) -> Program | None:
    """Gives the program that `require_sound` will build, unless it remembers a pass."""
    program, key = _test_of(device)
    return program if again or cache.recall(_SECTION, key) != _PASSED else None


def _test_of(device: Device) -> tuple[Program, str]:
    return Program(_ARITHMETIC, cached=False), f"{device.fingerprint} {_ARITHMETIC}"


def require_sound(device: Device, launch: Launcher, again: bool = False) -> None:
    """Runs the self-test. Only a pass is remembered, since a failure may come of a full disk. `again` forgets it."""
    if not pending_test(device, again):
        return
    program, key = _test_of(device)
    defect = _defect(device, program, launch)
    cache.keep(_SECTION, key, defect.encode())
    if not defect:
        return
    if device.origin == "setup":
        remedy = "`pitchspec setup` installs it afresh"
    else:
        remedy = "`pitchspec setup` installs a runtime that works, which `--device setup` picks"
    raise CannotCheck(f"{device.label} fails its self-test: {defect}\n{remedy}")


def _defect(device: Device, program: Program, launch: Launcher) -> str:
    x = np.arange(-16, 16, dtype=np.float32)
    buffers = [Buffer(x), Buffer(np.full_like(x, np.nan))]
    try:
        outcome = launch(Launch([*buffers], [Call(program, "test", [0, 1], (2,), (1,))]), _SECONDS)
    except (BuildError, Crash, Hang) as error:
        return str(error).strip().partition("\n")[0] or "a one-line kernel does not build"
    except Unfit as error:
        raise CannotCheck(f"{device.label} could not run its self-test: {error}") from None
    y = outcome.buffers[1]
    return "" if y is not None and np.array_equal(y, np.maximum(x, 0)) else "a one-line kernel gives wrong values"
