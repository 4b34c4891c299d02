"""What the test programs share. They are plain pyopencl programs, with ctypes for what that would not let through."""

import ctypes
import sys
import warnings

import numpy as np
import pyopencl as cl

warnings.simplefilter("ignore")
(platform,) = cl.get_platforms()
(device,) = platform.get_devices()
context = cl.Context([device])
queue, flags, api = cl.CommandQueue(context), cl.mem_flags, ctypes.CDLL("libOpenCL.so.1")
N = 64
RAMP = np.arange(N, dtype="i4")


def kernel(body, parameters="global int* x, global int* y", name="", options="", top=""):
    """The kernel has the name of the function that asks for it."""
    name = name or sys._getframe(1).f_code.co_name
    text = f"{top}\nkernel void {name}({parameters}) {{\n    int i = get_global_id(0);\n    {body}\n}}"
    return cl.Kernel(cl.Program(context, text).build(options), name)


def filled(array=RAMP, more=0):
    return cl.Buffer(context, flags.COPY_HOST_PTR | more, hostbuf=array)


def empty(size=4 * N):
    return cl.Buffer(context, 0, size)


def read(buffer, on=queue, dtype="i4"):
    cl.enqueue_copy(on, array := np.empty(buffer.size, "u1").view(dtype), buffer)
    return array


def pointer(thing):
    return ctypes.c_void_p(thing.int_ptr)


def run_all(scenes):
    for name, scene in list(scenes.items()):
        if name.startswith("s_") and name in (sys.argv[1:] or [name]):
            scene()
            print(name, flush=True)
