"""The platform and its one device, and the functions of what they lack."""

import struct
from functools import cache
from typing import Any

from pitchspec.device.source.features import language_features

from ..driver import Driver
from ..entries import NAMES
from ..mistakes import Refused, Status, require
from ..objects import Device, Platform
from ..stand_in import StandIn
from .calls import ENTRIES, Answers, Uint, entry, lacking, u32, u64

_DEFAULT, _GPU, _KNOWN_TYPES, _ALL_TYPES = 1, 4, 0x1F, 0xFFFFFFFF
OUT_OF_ORDER, PROFILING = 1, 2
MAX_SAMPLERS, MAX_READ_IMAGES, MAX_WRITTEN_IMAGES = 16, 128, 64
_IEEE_754 = 0x3F
"""Subnormal numbers, infinities and NaNs, the three modes of rounding, and a fused multiply-add."""
_ALL_ATOMICS = 0x77


def _version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


def _listed(names: list[str] | tuple[str, ...], version: int) -> bytes:
    return b"".join(struct.pack("I64s", version, name.encode()) for name in names)


def _give_one(cl: Driver, handle: int, room: int, out: int, count_out: int) -> None:
    require((out and room) or (count_out and not out), Status.INVALID_VALUE, "it is given no room for its answer")
    cl.client.store(out, "Q", handle)
    cl.client.store(count_out, "I", 1)


@entry("GetPlatformIDs", "IcdGetPlatformIDsKHR")
def get_platform_ids(cl: Driver, room: Uint, out: int, count_out: int) -> None:
    _give_one(cl, cl.platform.handle, room, out, count_out)


@entry(answers=True)
def get_platform_info(cl: Driver, _: Platform | None) -> Answers:
    gpu = cl.gpu
    texts = "FULL_PROFILE", f"{gpu.version[:10]} pitchspec", gpu.platform, gpu.vendor, "cl_khr_icd"
    rest: Answers = {0x905: 0, 0x906: u32(_version(*gpu.opencl)), 0x907: _listed(["cl_khr_icd"], _version(1, 0))}
    return {**dict(enumerate(texts, 0x900)), **rest, 0x920: "PITCHSPEC"}


def require_gpu(kind: int) -> None:
    require(kind == _ALL_TYPES or (kind and not kind & ~_KNOWN_TYPES), Status.INVALID_DEVICE_TYPE)
    require(kind & (_DEFAULT | _GPU), Status.DEVICE_NOT_FOUND)


@entry()
def get_device_ids(cl: Driver, _: Platform | None, kind: int, room: Uint, out: int, count_out: int) -> None:
    cl.client.store(count_out, "I", 0)
    require_gpu(kind)
    _give_one(cl, cl.device.handle, room, out, count_out)


@entry(answers=True)
def get_device_info(cl: Driver, _: Device) -> Answers:
    return _device_answers(cl.gpu, cl.platform)


@cache
def _device_answers(gpu: StandIn, platform: Platform) -> Answers:
    """The numbers are those of the queries in cl.h, of which neighbours are given together."""
    extensions = gpu.all_extensions
    half, double, sub_groups = (f"cl_khr_{name}" in extensions for name in ("fp16", "fp64", "subgroups"))
    over_buffers = gpu.image_alignment * ("cl_khr_image2d_from_buffer" in extensions)
    language = "2.0" if gpu.opencl[0] == 2 else "1.2"
    versions = [(1, 0), (1, 1), (1, 2), *([(gpu.opencl[0], 0)] if gpu.opencl >= (2, 0) else [])]
    widths, modern = (u32(16), u32(8), u32(4), u32(1), u32(1), u32(double)), gpu.opencl >= (2, 0)
    runs: dict[int, tuple[Any, ...]] = {
        0x1000: (_GPU, u32(gpu.vendor_id), u32(gpu.compute_units), u32(3), gpu.max_group, u64(*[gpu.max_group] * 3)),
        0x1006: widths,
        0x100C: (u32(1000), u32(64), u32(MAX_READ_IMAGES), u32(MAX_WRITTEN_IMAGES), gpu.max_allocation),
        0x1011: (gpu.image_2d, gpu.image_2d, *gpu.image_3d, u32(True), gpu.max_parameters, u32(MAX_SAMPLERS)),
        0x1019: (u32(8 * gpu.alignment), u32(128), _IEEE_754 | 0x80, u32(2), u32(64), 2**19, gpu.global_memory),
        0x1020: (gpu.max_constant_buffer, u32(gpu.max_parameters // 8), u32(1), gpu.local_memory, u32(False), 1),
        0x1026: (u32(True), u32(True), u32(True), 1, PROFILING | OUT_OF_ORDER * gpu.out_of_order),
        0x102B: (gpu.name, gpu.vendor, gpu.driver, "FULL_PROFILE", f"{gpu.version} ", f"{' '.join(extensions)} "),
        0x1031: (platform, _IEEE_754 * double, _IEEE_754 * half, u32(8 * half), u32(False), *widths, u32(8 * half)),
        0x103D: (f"OpenCL C {language} ", u32(True), "", gpu.image_buffer, gpu.image_layers),
        # It cannot be partitioned.
        0x1042: (None, u32(0), 0, 0, b"", u32(1), u32(True), 2**20, u32(over_buffers), u32(over_buffers)),
        # It has no queues of its own, no shared virtual memory, no pipes and no intermediate language.
        0x104C: (u32(MAX_WRITTEN_IMAGES), 2**16, 0, *[u32(0)] * 4, 0, 2**16, *[u32(0)] * 6, ""),
        0x105C: (u32(sub_groups * -(-gpu.max_group // min(gpu.lanes, *gpu.widths, 128))), u32(sub_groups)),
        0x105E: (u32(_version(*gpu.opencl)),),
        0x1060: (_listed(extensions, _version(1, 0)), b"", b"", _ALL_ATOMICS, _ALL_ATOMICS | 8, u32(modern)),
        0x1066: (b"".join(_listed(["OpenCL C"], _version(*each)) for each in versions), gpu.lanes, u32(1), u32(1)),
        0x106F: (_listed(language_features(extensions), _version(3, 0)), 0, u32(False), "v0000-01-01-00"),
        0x1073: (3, bytes(24), bytes(24)) * ("cl_khr_integer_dot_product" in extensions),
        0x4108: (u64(*gpu.widths),) * ("cl_intel_required_subgroup_size" in extensions),
    }
    return {**{query: each for first, run in runs.items() for query, each in enumerate(run, first)}, **gpu.answers}


@entry("RetainDevice", "ReleaseDevice")
def _count_device(cl: Driver, _: Device) -> None: ...


@entry()
def unload_platform_compiler(cl: Driver, _: Platform) -> None: ...


@entry("UnloadCompiler", "SVMAlloc", "SVMFree")
def _nothing(cl: Driver) -> None: ...


@entry()
def get_extension_function_address(cl: Driver, name: int) -> int:
    wanted = cl.client.string(name).removeprefix("cl")
    offered = ["IcdGetPlatformIDsKHR", *["GetKernelSubGroupInfoKHR"] * ("cl_khr_subgroups" in cl.gpu.extensions)]
    return cl.client.words(cl.client.addresses.dispatch + 8 * NAMES.index(wanted), 1)[0] if wanted in offered else 0


@entry()
def get_extension_function_address_for_platform(cl: Driver, platform: int, name: int) -> int:
    return get_extension_function_address(cl, name) if platform == cl.platform.handle else 0


@entry()
def create_sub_devices(cl: Driver, _: Device) -> None:
    raise Refused(Status.INVALID_VALUE)


@entry("GetHostTimer", "GetDeviceAndHostTimer")
def _timers(cl: Driver, _: Device) -> None:
    raise Refused(Status.INVALID_OPERATION)


_ERROR_PLACES = {
    2: "CreateEventFromGLsyncKHR",
    3: "CreateFromGLBuffer CreateFromGLRenderbuffer CreateProgramWithIL CreateEventFromEGLSyncKHR",
    5: "CreateFromGLTexture2D CreateFromGLTexture3D CreateFromGLTexture CreatePipe CreateFromEGLImageKHR",
}
lacking(Status.INVALID_OPERATION, None, *(name for name in NAMES if name not in ENTRIES))
lacking(Status.INVALID_VALUE, 4, "CreateProgramWithBuiltInKernels")
lacking(Status.INVALID_MEM_OBJECT, None, "GetPipeInfo")
for _place, _names in _ERROR_PLACES.items():
    lacking(Status.INVALID_OPERATION, _place, *_names.split())
