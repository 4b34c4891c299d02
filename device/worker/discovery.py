"""Finds devices. It runs in the worker process only.

Two builds of PoCL cannot share a process, since the second binds to the first one's library. So the runtime of
`pitchspec setup` is never loaded beside the system's.
"""

import dataclasses
import hashlib
import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from pitchspec.device.backend import Device, Origin
from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes import own_runtime, quirks
from pitchspec.device.runtimes.cpu_target import cpu_flags

_SET_FOR_EACH_WORKER = ("POCL_CACHE_DIR", "POCL_WORK_GROUP_SPECIALIZATION")


@cache
def list_devices() -> list[Device]:
    """The runtime of `pitchspec setup` comes last, so the others keep the numbers that pyopencl gives them."""
    if os.environ.get("OCL_ICD_VENDORS") or not own_runtime.icd_file():
        return _described(own=False)
    system = _in_a_child(own=False)
    platform = 1 + max((device.position[0] for device in system), default=-1)
    return system + [dataclasses.replace(d, position=(platform, d.position[1])) for d in _in_a_child(own=True)]


def handle_of(device: Device, icd_file: Path | None = None) -> Any:
    """`icd_file` is another way to the runtime of `pitchspec setup`."""
    own = device.origin == "setup"
    handle = _handles(own, icd_file).get((0, device.position[1]) if own else device.position)
    if handle is None:
        raise CannotCheck(f"{device.label} is no longer there")
    return handle


def _in_a_child(own: bool) -> list[Device]:
    """Forking is safe here, since no driver has been loaded yet."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(_described, own).result()
    except BrokenProcessPool:
        if own:
            raise CannotCheck("the runtime of `pitchspec setup` crashes; run that command again") from None
        raise CannotCheck(
            f"an installed OpenCL driver crashes; to leave them out, set OCL_ICD_VENDORS={own_runtime.icd_file()}"
        ) from None


def _handles(own: bool, icd_file: Path | None = None) -> dict[tuple[int, int], Any]:
    if own:
        os.environ["OCL_ICD_VENDORS"] = str(icd_file or own_runtime.icd_file())
        os.environ.pop("OCL_ICD_FILENAMES", None)
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # With no driver the loader gives an error, not an empty list.
        return {}
    return {(p, d): device for p, platform in enumerate(platforms) for d, device in enumerate(platform.get_devices())}


def _described(own: bool) -> list[Device]:
    """A simulator claims to be a CPU and a GPU at once. It is left out, since it would be preferred, and take hours."""
    both = cl.device_type.CPU | cl.device_type.GPU
    return [_describe(at, handle, own) for at, handle in _handles(own).items() if handle.type & both != both]


def _describe(position: tuple[int, int], handle: Any, own: bool) -> Device:
    platform, driver = handle.platform.name.strip(), handle.driver_version.strip()
    family = "PoCL" if platform == "Portable Computing Language" else platform
    kind = "gpu" if handle.type & cl.device_type.GPU else "cpu" if handle.type & cl.device_type.CPU else "accelerator"
    origin: Origin = "setup" if own else "wheel" if (family, driver) == ("PoCL", quirks.WHEEL_DRIVER) else "system"
    # Machines that share a cache may give one name to CPUs with different features.
    settings = [item for item in os.environ.items() if item[0].startswith("POCL_")]
    settings = sorted(item for item in settings if item[0] not in _SET_FOR_EACH_WORKER)
    linker = own or bool(shutil.which("ld"))
    traits = handle.name, handle.version, handle.platform.version, driver, origin, sorted(cpu_flags()), settings, linker
    return Device(
        position=position,
        name=handle.name.strip(),
        platform=platform,
        runtime=f"{family} {driver}".strip(),
        opencl=handle.version.strip(),
        kind=kind,
        origin=origin,
        extensions=frozenset(handle.extensions.split()),
        compute_units=handle.max_compute_units,
        vector_width=handle.native_vector_width_float,
        denormals=bool(handle.single_fp_config & cl.device_fp_config.DENORM),
        images=bool(handle.image_support),
        max_allocation=handle.max_mem_alloc_size,
        max_group=handle.max_work_group_size,
        fingerprint=hashlib.sha256(ascii(traits).encode()).hexdigest(),
    )
