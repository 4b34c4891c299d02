"""The tuned reorder and gather on 64 MB, beside the device's own copy of a buffer."""

import math

import numpy as np
import pyopencl as cl
import pytest

from pitchspec.harness.model.case import Case

SHAPES = [(20, 256, 56, 56), (80, 1024, 14, 14), (160, 2048, 7, 7)]
MOVES = {
    "plain to blocked": "reorder input0=f32:bfyx output=f32:b_fs_yx_fsv16",
    "blocked to plain": "reorder input0=f32:b_fs_yx_fsv16 output=f32:bfyx",
    "gather": "index_select indices={f}",
}
RUNS = 20


def buffer_copy(device, elements):
    platform, number = device.position
    context = cl.Context([cl.get_platforms()[platform].get_devices()[number]])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    data = np.random.default_rng(0).random(elements, np.float32)
    source, target = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2))

    def seconds():
        event = cl.enqueue_copy(queue, target, source)
        event.wait()
        return (event.profile.end - event.profile.start) * 1e-9

    return lambda: min(seconds() for _ in range(RUNS))


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape)))
@pytest.mark.parametrize("move", MOVES)
def test_beside_a_copy(beside, tuned, worker, move, shape):
    sizes, elements = dict(zip("bfyx", shape, strict=True)), math.prod(shape)
    case = Case.parse(f"v1 {MOVES[move]} b={{b}} f={{f}} y={{y}} x={{x}}".format(**sizes))
    table, name = f"{worker.device.label} beside a buffer copy, GB/s", f"{move}, {'x'.join(map(str, shape))}"
    # Each feature once, since a repeated one would come from the cache.
    indices = np.random.default_rng(0).permutation(sizes["f"]).astype(np.int32).reshape(1, 1, 1, -1)
    project = tuned(case, RUNS, input1=indices) if move == "gather" else tuned(case, RUNS)
    beside(table, name, 8e-9 * elements, project, buffer_copy(worker.device, elements))
