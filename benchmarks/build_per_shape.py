"""The peer of the harness: a loop that builds the kernel for each shape. Prints the seconds that it took.

Usage: build_per_shape.py KERNEL CASES pyopencl|kernel_tuner. The cases are made beforehand, off the clock.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from pitchspec.device.build.program import program_text
from pitchspec.device.build.reader import Reader
from pitchspec.device.emulate.emulation import Emulation
from pitchspec.device.worker.backend import Worker
from pitchspec.device.worker.discovery import handle_of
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
    (kernel,) = Check(path=Path(path)).kernels()
    plans = itertools.islice(Generator(CaseSpace(kernel)).plans("peer", USUAL_BUDGETS), int(count))
    workloads = [Workload(plan, Arithmetic(), guarded=False) for plan in plans]
    reader = Reader(worker, kernel.template, {}, ())
    codes = [reader.code(each.plan.macros) for each in workloads]
platform, device = cl.get_platforms().index(handle.platform), handle.platform.get_devices().index(handle)
queue = cl.CommandQueue(cl.Context([handle]))
entry = f"{min(codes[0].kernels)}_v0"
sources = [
    program_text([(code, {n: v for n, v in each.plan.macros.items() if n in code.names})], None, Emulation(""), False)
    for code, each in zip(codes, workloads, strict=True)
]
jobs = [(source, [b.memory.data for b in each.buffers]) for source, each in zip(sources, workloads, strict=True)]

start = time.perf_counter()
for workload, (source, arrays) in zip(workloads, jobs, strict=True):
    place = [buffer.operand for buffer in workload.buffers].index("output")
    found = workload.buffers[place].logical(globals()[f"with_{peer}"](source, entry, arrays, workload.plan)[place])
    assert np.allclose(
        found, convert(workload.expected["output"].value, workload.buffers[place].tensor.dtype).reshape(found.shape)
    )
print(time.perf_counter() - start)
