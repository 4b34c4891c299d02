"""Oclgrind, from the `peers` extra, with its checks for races and uninitialised values on."""

import os
import pickle
import sys

import pyopencl as cl

from pitchspec.device.launch import Local


def simulated(launch):
    """Builds the launch. The result runs it and gives the buffers; reports go to standard error."""
    os.environ.update(OCLGRIND_DATA_RACES="1", OCLGRIND_UNINITIALIZED="1")
    (platform,) = (each for each in cl.get_platforms() if each.name == "Oclgrind")
    context = cl.Context(platform.get_devices())
    queue, flags = cl.CommandQueue(context), cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    # Optimised code makes it abort, or report races that are not there.
    kernels = [
        cl.Kernel(cl.Program(context, call.program.text).build([*call.program.options, "-cl-opt-disable"]), call.entry)
        for call in launch.calls
    ]

    def run():
        arrays = [buffer.data.copy() for buffer in launch.buffers]
        memory = [cl.Buffer(context, flags, hostbuf=array) for array in arrays]
        for kernel, call in zip(kernels, launch.calls, strict=True):
            given = [cl.LocalMemory(each.size) if isinstance(each, Local) else each for each in call.arguments]
            kernel.set_args(*(memory[each] if isinstance(each, int) else each for each in given))
            cl.enqueue_nd_range_kernel(queue, kernel, call.global_size, call.local_size)
        for array, each in zip(arrays, memory, strict=True):
            cl.enqueue_copy(queue, array, each)
        return arrays

    return run


if __name__ == "__main__":
    simulated(pickle.load(sys.stdin.buffer))()
