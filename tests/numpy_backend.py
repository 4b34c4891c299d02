"""A backend whose kernels are Python functions, so that a whole check takes no compiler and no process."""

import inspect
import re

import numpy as np

from pitchspec.device.backend import Device
from pitchspec.device.errors import Crash
from pitchspec.device.launch import Outcome, Parameter
from pitchspec.harness import op
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.runs.job import Job, blank_result
from pitchspec.harness.runs.tasks import Check, Task
from pitchspec.harness.search.options import SearchOptions

DEVICE = Device(
    (0, 0), "NumPy", "NumPy", "NumPy", "1.2", "cpu", "system", frozenset(), 1, 1, True, False, 2**30, 1024, "numpy"
)

SOURCE = "__kernel void k(__global float* x, __global float* y, int rows, int n, int x0, int xp, int y0, int yp) {}"
HEADER = {
    "layouts": "input0=bf",
    "global_size": "1",
    "arguments": "input0, output, INPUT0_BATCH_NUM, INPUT0_FEATURE_NUM, "
    "INPUT0_OFFSET, INPUT0_BATCH_PITCH, OUTPUT_OFFSET, OUTPUT_BATCH_PITCH",
}


@op("rows, n", output="rows, n")
def tripled(x):
    return 3 * x


def grid(start, pitch, rows, n):
    """The offsets of a matrix."""
    return start + pitch * np.arange(rows)[:, None] + np.arange(n)


def right(x, y, rows, n, x0, xp, y0, yp):
    y[grid(y0, yp, rows, n)] = 3 * x[grid(x0, xp, rows, n)]


class Pointer:
    """It reaches into the guard bands as a kernel's would, and crashes beyond them."""

    def __init__(self, buffer):
        self.content, self._start = buffer.data.copy(), buffer.guard

    def _places(self, offsets):
        places = np.asarray(offsets) + self._start
        if places.size and not 0 <= places.min() <= places.max() < len(self.content):
            raise Crash("SIGSEGV")
        return places

    def __getitem__(self, offsets):
        return self.content[self._places(offsets)]

    def __setitem__(self, offsets, values):
        self.content[self._places(offsets)] = values


class _Idle:
    def _nothing(self, *_): ...

    is_building = False
    start = close = require_sound = build_ahead = flush = cancel = _nothing


class NumpyBackend(_Idle):
    """Every kernel of a source runs `function`, which is given the arguments that it names."""

    device = DEVICE

    def __init__(self, function):
        self._function, self._signatures = function, {}
        self.launches = 0

    def build(self, program):
        signatures = self._signatures[program] = {}
        for name, declared in re.findall(r"__kernel void (\w+)\(([^)]*)\)", program.text):
            pairs = (re.sub(r"__\w+ ", "", text).strip().rsplit(" ", 1) for text in declared.split(","))
            signatures[name] = [Parameter(name, kind, False) for kind, name in pairs]
        return signatures

    def enqueue(self, launch, timeout):
        return lambda: self.launch(launch, timeout)

    def launch(self, launch, timeout):
        self.launches += 1
        pointers, wanted = list(map(Pointer, launch.buffers)), inspect.signature(self._function).parameters
        for call in launch.calls:
            given = zip(self._signatures[call.program][call.entry], call.arguments, strict=True)
            arguments = {
                p.name: pointers[a] if isinstance(a, int) else None if a is None else a.item()
                for p, a in given
                if p.name in wanted
            }
            with np.errstate(all="ignore"):
                self._function(**arguments)
        return Outcome([pointer.content for pointer in pointers], seconds=[1e-6] * launch.timed_runs)


def backends_for(function):
    return Backends(NumpyBackend(function))


def check_of(folder, source=SOURCE, **header):
    (folder / "k.cl").write_text(source)
    return Check(path=folder / "k.cl", header={**HEADER, "op": tripled, **header})


def result_of(check, function, examples=60, case=None, pins=(), **options):
    """The verdict of a whole search."""
    (kernel,) = check.kernels()
    result = blank_result(kernel, "NumPy")
    job = Job(Task(check, kernel.name, 0), "numpy", SearchOptions(examples=examples, **options), pins, case)
    job.perform(kernel, backends_for(function), result, lambda: None)
    return result
