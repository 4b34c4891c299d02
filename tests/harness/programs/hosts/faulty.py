"""Each function has one fault, and names its kernel after itself."""

import ctypes
from contextlib import suppress

import numpy as np
import pyopencl as cl
from common import RAMP, N, api, context, device, empty, filled, flags, kernel, pointer, queue, read, run_all

COPY = "y[i] = x[i];"
refused = suppress(cl.Error)


def s_overrun_in_many_launches():
    k = kernel(COPY)
    for extra in range(1, 20):
        k(queue, (N + extra,), None, filled(), empty())


def s_past_a_sub_buffer():
    kernel("y[i] = 1;")(queue, (33,), None, filled(), filled()[:128])


def s_overlapping_sub_buffers():
    whole = filled()
    kernel("y[i] = x[i + 33] - 9;")(queue, (31,), None, whole[:], whole[128:])


def s_missing_barrier():
    body = "local int a[16]; a[i] = x[i];\ny[i] = a[15 - i];\ny[i] += a[(i + 1) % 16];"
    kernel(body)(queue, (16,), (16,), filled(), y := empty())
    read(y)


def s_write_to_read_only():
    kernel(COPY)(queue, (N,), None, filled(), filled(more=flags.READ_ONLY))


def s_read_of_write_only():
    kernel(COPY)(queue, (N,), None, filled(more=flags.WRITE_ONLY), empty())


def s_unwritten_result():
    kernel("y[i] += x[i];")(queue, (N,), None, filled(), y := empty())
    cl.enqueue_copy(queue, z := empty(), y)
    kernel(COPY, name="passes_it_on")(queue, (N,), None, z, y)
    read(y)


def s_unwritten_and_never_read():
    kernel("y[i] = 2 * x[i];")(queue, (N,), None, empty(), empty())


def s_unwritten_branch():
    cl.enqueue_copy(queue, x := empty(), RAMP[:-1])
    kernel("if (x[i]) y[i] = 1;")(queue, (N,), None, x, filled())


def s_two_queues():
    other = cl.CommandQueue(context)
    kernel(COPY, name="writes_first")(queue, (N,), None, filled(), y := empty())
    queue.flush()
    kernel(COPY)(other, (N,), None, y, empty())
    queue.finish(), other.finish()


def s_out_of_order():
    loose = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    kernel(COPY)(loose, (N,), None, filled(), y := filled())
    read(y, loose)


def s_still_mapped():
    mapped, _ = cl.enqueue_map_buffer(queue, x := filled(), cl.map_flags.WRITE, 0, N, "i4")
    kernel(COPY)(queue, (N,), None, x, empty())
    mapped.base.release(queue)


def s_same_host_memory():
    x, y = (cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=own) for own in [RAMP.copy()] * 2)
    kernel(COPY)(queue, (N,), None, x, y)


def s_migrated_without_content():
    cl.enqueue_migrate_mem_objects(queue, [x := filled()], cl.mem_migration_flags.CONTENT_UNDEFINED)
    kernel("if (x[i]) y[i] = 1;")(queue, (N,), None, x, filled())


def s_unwritten_image():
    image = cl.create_image(context, 0, cl.ImageFormat(cl.channel_order.R, cl.channel_type.SIGNED_INT32), (8, 8))
    cl.enqueue_copy(queue, image, RAMP, origin=(0, 0), region=(8, 7))
    body = "if (read_imagei(x, (int2)(i % 8, i / 8)).x != i) y[i] = 1;"
    kernel(body, "read_only image2d_t x, global int* y")(queue, (N,), None, image, filled())


def s_write_through_a_map_for_reading():
    mapped, _ = cl.enqueue_map_buffer(queue, filled(), cl.map_flags.READ, 0, N, "i4")
    ctypes.memset(mapped.ctypes.data, 9, 1)
    mapped.base.release(queue)


def s_source_changed_too_soon():
    written = cl.enqueue_copy(queue, empty(), source := RAMP.copy(), is_blocking=False)
    source[5] = 0
    written.wait()


def s_released_argument():
    (k := kernel(COPY)).set_args(x := filled(), y := empty())
    x.release()
    with refused:
        cl.enqueue_nd_range_kernel(queue, k, (N,), None)
    assert y


def s_released_twice():
    handle = pointer(x := filled())
    x.release()
    assert api.clReleaseMemObject(handle) == -38


def s_argument_of_wrong_size():
    k = kernel("", "long n")
    assert api.clSetKernelArg(pointer(k), 0, ctypes.c_size_t(4), ctypes.byref(ctypes.c_int(1))) == -51
    with refused:
        cl.enqueue_nd_range_kernel(queue, k, (1,), None)


def s_argument_never_set():
    with refused:
        cl.enqueue_nd_range_kernel(queue, kernel(COPY), (N,), None)


def s_large_group():
    with refused:
        kernel("", "")(queue, (2 * device.max_work_group_size,), (2 * device.max_work_group_size,))


def s_much_local_memory():
    with refused:
        kernel("local int own[1]; own[0] = 0;", "local int* a")(
            queue, (1,), None, cl.LocalMemory(device.local_mem_size)
        )


def s_ragged_grid():
    with refused:
        kernel("", "")(queue, (10,), (4,))


def s_large_allocation():
    with refused:
        empty(device.max_mem_alloc_size + 1)


def s_wide_image():
    form = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    with refused:
        cl.create_image(context, 0, form, (device.image2d_max_width + 1, 1))


def s_read_past_the_end():
    with refused:
        cl.enqueue_copy(queue, np.empty(N + 1, "i4"), filled())


def s_leak():
    k = kernel(COPY)
    for _ in range(12):
        k(queue, (N,), None, x := filled(), empty())
        api.clRetainMemObject(pointer(x))


def s_read_never_awaited():
    size, place = ctypes.c_size_t(4), ctypes.c_void_p(RAMP.ctypes.data)
    own, x = cl.CommandQueue(context), filled()
    api.clEnqueueReadBuffer(pointer(own), pointer(x), 0, None, size, place, 0, None, None)


run_all(globals())
