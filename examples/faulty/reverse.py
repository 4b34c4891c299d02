"""A plain pyopencl program. Its kernel reverses an array, and lacks a barrier."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void reverse(global int* numbers)
{
    local int staged[64];
    staged[get_local_id(0)] = numbers[get_global_id(0)];
    numbers[get_global_id(0)] = staged[63 - get_local_id(0)];
}"""

queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
numbers = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(64, dtype=np.int32))
cl.Program(context, SOURCE).build().reverse(queue, (64,), (64,), numbers)
queue.finish()
