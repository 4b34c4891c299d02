"""Whether a device's own sub-groups can be trusted. An extension list is not enough: they form along different axes."""

import math

import numpy as np

from pitchspec.device.backend import Backend
from pitchspec.device.errors import BuildError, Crash, Hang, Unfit, Unsupported
from pitchspec.device.launch import Buffer, Call, Launch, Program
from pitchspec.device.source.code import Code

from .emulation import not_emulated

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


class Widths:
    """Chooses between a device's own sub-groups and the emulation."""

    def __init__(self, backend: Backend, stated: int | None) -> None:
        """`stated` is the header's width."""
        self._backend, self._stated = backend, stated
        self._native: dict[tuple[int, tuple[int, ...] | None], bool] = {}
        self.distrusted = False
        """A device may pass the probe and still lack a function that the kernel calls."""

    def emulated(self, code: Code, required: int | None, usual: int, local_size: tuple[int, ...] | None) -> int | None:
        """The width to emulate, or None to leave sub-groups to the device.

        `required` is the attribute's width, and `usual` the one for a kernel that asks for none.
        """
        others = not_emulated(code)
        # PoCL's are work-group barriers too, and tell of no undefined use.
        worthwhile = bool(others) or not self._backend.device.is_pocl
        # Without a required width the device would choose one of its own.
        if required and local_size and worthwhile and not self.distrusted:
            if (required, local_size) not in self._native:
                self._native[required, local_size] = _behave(self._backend, required, local_size)
            if self._native[required, local_size]:
                return None
        if others:
            advice = "; `pitchspec setup` installs one that has more" if self._backend.device.origin == "wheel" else ""
            lack = "this runtime's own sub-groups cannot serve" if required else "it asks for no width"
            raise Unsupported(f"it calls {others[0]}, which is not emulated, and {lack}{advice}")
        return self._stated or required or usual


def _behave(backend: Backend, lanes: int, local_size: tuple[int, ...]) -> bool:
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
