"""The GPU that a host believes in."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pitchspec.device.emulate.emulation import EXTENSIONS

_TYPE, _NAME, _EXTENSIONS, _IMAGES, _SVM = 0x1000, 0x102B, 0x1030, 0x1016, 0x1053
_MAX_GROUP, _MAX_ITEMS, _LOCAL_MEMORY, _NON_UNIFORM, _HALF_CONFIG = 0x1004, 0x1005, 0x1023, 0x1065, 0x1033
_KERNEL_GROUP, _KERNEL_LOCAL_MEMORY, _KERNEL_MULTIPLE, _KERNEL_PRIVATE_MEMORY = 0x11B0, 0x11B2, 0x11B3, 0x11B4
_KERNEL_LANES = 0x2033
_GPU, _DENORMALS_INFINITIES_AND_NEAREST = 4, 7
_PLAIN_EXTENSIONS = (
    *("cl_khr_fp64", "cl_khr_byte_addressable_store"),
    *(f"cl_khr_{space}_int32_{level}_atomics" for space in ("global", "local") for level in ("base", "extended")),
)
"""The runtime's others, such as shared memory, would let a host past the layer."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StandIn:
    name: str = "pitchspec stand-in"
    lanes: int = 32
    """The width of the sub-groups of a kernel that asks for none."""
    max_group: int = 256
    local_memory: int = 2**15
    answers: Mapping[int, bytes] = field(default_factory=dict)
    """The answers to other queries of `clGetDeviceInfo`."""
    macros: Mapping[str, str] = field(default_factory=dict)
    """Macros for built-in functions whose results OpenCL leaves to the GPU. A key includes any parameters."""
    refused: Sequence[str] = ()
    """A build with one of these options or kernels fails. It is a host's probe for what the stand-in lacks."""

    @cached_property
    def max_items(self) -> tuple[int, ...]:
        """The most work-items along each axis of a work-group."""
        return struct.unpack("3Q", self.all_answers()[_MAX_ITEMS])

    def all_answers(self) -> dict[int, bytes]:
        sizes = {
            _TYPE: _GPU,
            _SVM: 0,
            _HALF_CONFIG: _DENORMALS_INFINITIES_AND_NEAREST,
            _LOCAL_MEMORY: self.local_memory,
            **dict.fromkeys((_MAX_GROUP, _KERNEL_GROUP), self.max_group),
            **dict.fromkeys((_KERNEL_MULTIPLE, _KERNEL_LANES), self.lanes),
            **dict.fromkeys((_KERNEL_LOCAL_MEMORY, _KERNEL_PRIVATE_MEMORY), 0),
        }
        return {
            **{query: struct.pack("Q", size) for query, size in sizes.items()},
            _NAME: f"{self.name}\0".encode(),
            _EXTENSIONS: f"{' '.join((*EXTENSIONS, *_PLAIN_EXTENSIONS))} \0".encode(),
            _MAX_ITEMS: struct.pack("3Q", *[self.max_group] * 3),
            _IMAGES: struct.pack("I", False),
            _NON_UNIFORM: struct.pack("I", True),
            **self.answers,
        }
