"""Whether a device's own sub-groups can be trusted. An extension list is not enough: they form along different axes."""

import math

import numpy as np

from .backend import Backend
from .errors import BuildError, Crash, Hang, Unfit
from .launch import Buffer, Call, Launch, Program

_PROBE = """
__attribute__((intel_reqd_sub_group_size(LANES)))
__kernel void probe(const __global uint* words, __global uint4* seen)
{
    const uint item = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
    const uint lane = get_sub_group_local_id();
    seen[item] = (uint4)(get_sub_group_id(), lane, intel_sub_group_shuffle(item, LANES - 1 - lane),
                         intel_sub_group_block_read2(words).y);
}
"""


def behave(backend: Backend, lanes: int, local_size: tuple[int, ...]) -> bool:
    """Whether sub-groups are runs of `lanes` work-items in linear order, with a working shuffle and block read."""
    if "cl_intel_subgroups" not in backend.device.extensions:
        return False
    group, lane = np.divmod(np.arange(math.prod(local_size), dtype=np.uint32), lanes)
    right = np.stack([group, lane, group * lanes + lanes - 1 - lane, lane + lanes], axis=1).ravel()
    buffers = [Buffer(np.arange(2 * lanes, dtype=np.uint32)), Buffer(np.zeros_like(right))]
    program = Program(f"#define LANES {lanes}\n{_PROBE}")
    try:
        outcome = backend.launch(Launch([*buffers], [Call(program, "probe", [0, 1], local_size, local_size)]), 10)
    except (BuildError, Crash, Hang, Unfit):
        return False
    return outcome.buffers[1] is not None and np.array_equal(outcome.buffers[1], right)
