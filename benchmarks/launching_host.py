"""A plain pyopencl program: it makes a pickled launch so many times, on the first platform with a word in its name."""

import pickle
import sys
from pathlib import Path

import pyopencl as cl


def main(file, repeats, word):
    arrays, calls = pickle.loads(Path(file).read_bytes())
    platform = next(each for each in cl.get_platforms() if word in each.name)
    queue = cl.CommandQueue(context := cl.Context(platform.get_devices()))
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    kernels = []
    for text, options, entry, arguments, *grid in calls:
        # Optimised code makes Oclgrind abort, or report races that are not there.
        program = cl.Program(context, text).build([*options, *["-cl-opt-disable"] * (word == "Oclgrind")])
        kernels.append((kernel := cl.Kernel(program, entry), *grid))
        given = (cl.LocalMemory(*each) if type(each) is tuple else each for each in arguments)
        kernel.set_args(*(buffers[each] if type(each) is int else each for each in given))
    for _ in range(int(repeats)):
        for kernel in kernels:
            cl.enqueue_nd_range_kernel(queue, *kernel)
    queue.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
