"""Correct uses of the API. Each checks its own results."""

import os
import threading

import numpy as np
import pyopencl as cl
from common import RAMP, N, context, device, empty, filled, flags, kernel, queue, read, run_all

COPY = "y[i] = x[i];"


def s_overlapping_sub_buffers_in_place():
    whole = filled()
    kernel("y[i] = x[i + 32] + 1; y[i] += x[i + 32];")(queue, (32,), None, whole, whole[128:])
    assert read(whole).tolist() == [*range(32), *range(66, 130, 2)]


def s_two_queues_that_share_a_buffer_but_no_byte():
    other, x = cl.CommandQueue(context), filled()
    k = kernel("x[2 * i + odd] *= -1;", "global int* x, int odd")
    done = [k(each, (N // 2,), None, x, np.int32(odd)) for odd, each in enumerate((queue, other))]
    cl.wait_for_events(done)
    assert (read(x) == -RAMP).all()


def s_events_barriers_and_waits_give_order():
    loose = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    k, (a, b, c, d) = kernel(COPY), (filled(), empty(), empty(), empty())
    k(loose, (N,), None, b, c, wait_for=[k(loose, (N,), None, a, b)])
    cl.enqueue_barrier(loose)
    k(loose, (N,), None, c, d)
    loose.finish()
    assert (read(d) == RAMP).all()


def s_a_user_event_holds_a_launch_back_for_another_thread():
    gate, y, called = cl.UserEvent(context), empty(), threading.Event()
    done = kernel(COPY)(queue, (N,), None, x := filled(), y, wait_for=[gate])
    done.set_callback(cl.command_execution_status.COMPLETE, lambda status: called.set())
    assert done.command_execution_status > 0 and x
    threading.Timer(0.05, gate.set_status, [0]).start()
    assert (read(y) == RAMP).all() and called.wait(30)


def s_mapped_and_host_memory():
    own = np.zeros(N, "i4")
    x, y = empty(), cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=own)
    mapped, _ = cl.enqueue_map_buffer(queue, x, cl.map_flags.WRITE_INVALIDATE_REGION, 0, N, "i4")
    mapped[:] = RAMP
    mapped.base.release(queue)
    kernel(COPY)(queue, (N,), None, x, y)
    mapped, _ = cl.enqueue_map_buffer(queue, y, cl.map_flags.READ, 0, N, "i4")
    assert (own == RAMP).all() and mapped.ctypes.data == own.ctypes.data
    mapped.base.release(queue)


def s_rectangles_fills_and_copies():
    x, y, corner = empty(), empty(), np.zeros((2, 3), "i4")
    cl.enqueue_fill_buffer(queue, y, np.int32(-1), 0, 4 * N)
    cl.enqueue_copy(queue, x, RAMP, is_blocking=False)
    places = {"src_origin": (4, 1), "dst_origin": (8, 2), "src_pitches": (32,), "dst_pitches": (32,)}
    cl.enqueue_copy(queue, y, x, region=(8, 2), **places)
    places = {"buffer_origin": (8, 2), "host_origin": (0, 0), "buffer_pitches": (32,), "host_pitches": (12,)}
    cl.enqueue_copy(queue, corner, y, region=(12, 2), **places)
    assert corner.tolist() == [[9, 10, -1], [17, 18, -1]]


def s_images_of_three_axes_and_normalised_channels():
    pixels = np.arange(2 * 3 * 4 * 4, dtype="u1").reshape(2, 3, 4, 4)
    form = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    image, y = cl.create_image(context, flags.COPY_HOST_PTR, form, (4, 3, 2), hostbuf=pixels), empty(16)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
    k = kernel(
        "*y = 255 * read_imagef(x, s, (float4)(1.5f, 9, 1, 0));", "read_only image3d_t x, sampler_t s, global float4* y"
    )
    k(queue, (1,), None, image, sampler, y)
    assert np.allclose(read(y, dtype="f4"), pixels[:, 2, 1].mean(0)[[2, 1, 0, 3]])


def s_separate_compiling_rebuilding_and_binaries():
    header = cl.Program(context, "int twice(int);")
    user = cl.Program(context, '#include "a/t.h"\nkernel void k(global int* x) { x[0] = twice(x[1]) + MORE; }')
    user.compile("-DMORE=5", headers=[("a/t.h", header)])
    used = cl.Program(context, "int twice(int n) { return FACTOR * n; }")
    linked = cl.link_program(context, [user, used.compile("-DFACTOR=3").compile("-DFACTOR=2")])
    cl.Program(context, [device], linked.binaries).build().k(queue, (1,), None, x := filled())
    assert read(x)[0] == 7


def s_offsets_and_variables_that_outlast_a_launch():
    k = kernel("x[i] = count++;", "global int* x", options="-cl-std=CL3.0", top="global int count = 7;")
    x = filled()
    for first in (3, 5):
        k(queue, (1,), None, x, global_offset=(first,))
    assert read(x)[3:6].tolist() == [7, 4, 8]


def s_unwritten_memory_that_reaches_no_result():
    between, y = empty(), empty()
    cl.enqueue_copy(queue, x := empty(), RAMP[:10])
    kernel("y[i] = 2 * x[i];")(queue, (N,), None, x, between)
    kernel(COPY)(queue, (10,), None, between, y)
    assert (read(y)[:10] == 2 * RAMP[:10]).all()


def s_the_padding_of_a_structure():
    top = "typedef struct { char c; int n; } pair;"
    kernel("pair p; p.c = 1; p.n = i; y[i] = p;", "global pair* y", top=top)(queue, (N // 2,), None, y := empty())
    assert (read(y)[1::2] == RAMP[: N // 2]).all()


def s_a_call_that_is_watched_again_is_undone_first():
    """The bytes make the sanitizer start again, after it has changed words."""
    k = kernel("x[i] += 1; if (i == 62) ((global char*)x)[252] += 1;", "global int* x")
    k(queue, (N - 1,), None, x := filled())
    assert (read(x) == RAMP + 1).all()


def s_queries_are_truthful():
    k = kernel("local int a[10]; a[0] = i;", name="asked", top="__attribute__((reqd_work_group_size(4, 2, 1)))")
    asked = cl.kernel_work_group_info
    assert k.num_args == 2 and k.get_work_group_info(asked.COMPILE_WORK_GROUP_SIZE, device) == [4, 2, 1]
    assert k.get_work_group_info(asked.LOCAL_MEM_SIZE, device) == 40
    assert device.type == cl.device_type.GPU and not device.platform.get_devices(cl.device_type.CPU)
    assert not device.svm_capabilities and not device.il_version


def s_printf_goes_to_the_programs_output():
    kernel('printf("said %d\\n", x[3]);', "global int* x")(queue, (1,), None, filled())


def s_a_child_process_has_a_driver_of_its_own():
    if not os.fork():
        own = cl.CommandQueue(cl.Context([device]))
        cl.Program(own.context, "kernel void in_child() {}").build().in_child(own, (1,), None)
        os._exit(0)
    assert os.wait()[1] == 0


run_all(globals())
