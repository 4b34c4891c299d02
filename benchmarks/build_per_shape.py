"""The peer of the harness: a loop that builds the kernel for each shape. Prints the seconds that it took.

Usage: build_per_shape.py KERNEL CASES pyopencl|kernel_tuner. The cases are made beforehand, off the clock.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from pitchspec.device.discovery import handle_of
from pitchspec.device.emulation import Emulation
from pitchspec.device.worker import Worker
from pitchspec.harness import Check
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import USUAL_BUDGETS, Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.reference import convert
from pitchspec.reference.ops.bounds import Arithmetic


def with_pyopencl(source, entry, arrays, plan):
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    cl.Kernel(cl.Program(queue.context, source).build(), entry)(
        queue, plan.dispatches[0].global_size, plan.dispatches[0].local_size, *buffers
    )
    for array, buffer in zip(arrays, buffers, strict=True):
        cl.enqueue_copy(queue, array, buffer)
    return arrays


def with_kernel_tuner(source, entry, arrays, plan):
    from kernel_tuner import run_kernel

    blocks = {
        f"block_size_{axis}": size
        for axis, size in zip("xyz", plan.dispatches[0].local_size or (1, 1, 1), strict=False)
    }
    options = {"lang": "OpenCL", "platform": platform, "device": device, "quiet": True}
    return run_kernel(entry, source, plan.dispatches[0].global_size, arrays, blocks, **options)


path, count, peer = sys.argv[1:]
with Worker() as worker:
    handle = handle_of(worker.device)
platform, device = cl.get_platforms().index(handle.platform), handle.platform.get_devices().index(handle)
queue = cl.CommandQueue(cl.Context([handle]))
(kernel,) = Check(path=Path(path)).kernels()
generator = Generator(CaseSpace(kernel))
plans = itertools.islice(generator.plans("peer", USUAL_BUDGETS), int(count))
workloads = [Workload(plan, Arithmetic(), guarded=False) for plan in plans]
entry = f"{min(kernel.template.own.kernels)}_v0"
jobs = [
    (kernel.template.text([t.plan.macros], None, Emulation("")), [s.memory.data for s in t.buffers]) for t in workloads
]

start = time.perf_counter()
for workload, (source, arrays) in zip(workloads, jobs, strict=True):
    place = [buffer.operand for buffer in workload.buffers].index("output")
    found = workload.buffers[place].logical(globals()[f"with_{peer}"](source, entry, arrays, workload.plan)[place])
    assert np.allclose(
        found, convert(workload.expected["output"].value, workload.buffers[place].tensor.dtype).reshape(found.shape)
    )
print(time.perf_counter() - start)
