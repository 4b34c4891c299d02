"""The environment of a worker, and workarounds, each for a named runtime and version."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Unsupported
from pitchspec.device.source.options import parse_options

from .cpu_target import cpu_flags, set_target, target_for

WHEEL_DRIVER = "3.0-rc2"
"""The driver version by which the PoCL of `pocl-binary-distribution` 3.0 is known."""

# These would build another program than the header's, or disguise a runtime.
_NOT_INHERITED = (
    "PYOPENCL_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
    "POCL_IGNORE_CL_STD",
    "POCL_DRIVER_VERSION_OVERRIDE",
    "POCL_PLATFORM_NAME_OVERRIDE",
)
OTHER_BARRIERS = "-pitchspec-cbs"
"""Our own build option, for PoCL's second way of compiling barriers, continuation-based synchronisation."""
_METHOD = "POCL_WORK_GROUP_METHOD"
_HUGE_PAGES = "glibc.malloc.hugetlb=1", f"glibc.malloc.top_pad={2**23}"


def environment(scratch: str, timing: bool) -> dict[str, str]:
    """Gives the environment of a worker whose private folder is `scratch`."""
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    return inherited | {
        # Processes that share PoCL's cache fail at random. Ours, of finished binaries, can be shared.
        "POCL_CACHE_DIR": scratch,
        "PYOPENCL_NO_CACHE": "1",
        # PoCL 3.0 to 7.1 compile again for each local size, which is worth its 100 ms only when timing.
        "POCL_WORK_GROUP_SPECIALIZATION": str(int(timing)),
        "OPENBLAS_NUM_THREADS": "1",
    }


def use_huge_pages(environment: dict[str, str]) -> None:
    """Lets a compiler use huge pages. In a virtual machine, page faults are a quarter of its first build's time."""
    environment["GLIBC_TUNABLES"] = ":".join(filter(None, [*_HUGE_PAGES, environment.get("GLIBC_TUNABLES")]))


def build_options(device: Device, options: Sequence[str]) -> tuple[str, ...]:
    """The options, with a version of OpenCL C that the runtime can stand in for the one asked for."""
    if parse_options(options).version.startswith("1."):
        return tuple(options)
    as_3 = [*(word for word in options if not word.startswith("-cl-std=")), "-cl-std=CL3.0"]
    # PoCL 7.1 refuses 2.0, though as 3.0 it has the same features but for pipes and device-side enqueue.
    return tuple(as_3 if device.is_pocl and device.origin != "wheel" else options)


@contextmanager
def barriers_as_asked(options: Sequence[str]) -> Iterator[None]:
    """PoCL reads its method from the environment for each build."""
    before = os.environ.get(_METHOD)
    if OTHER_BARRIERS in options:
        os.environ[_METHOD] = "cbs"
    try:
        yield
    finally:
        os.environ.pop(_METHOD, None)
        os.environ.update({_METHOD: before} if before else {})


def may_relax_math(device: Device) -> bool:
    """PoCL on a CPU and the sanitizer call the same built-in functions whatever the options."""
    return not (device.sanitizer or (device.kind == "cpu" and device.is_pocl))


def builds_apart(device: Device) -> bool:
    """PoCL's binaries hold finished code. Built in a second process, they overlap launches and outlast a crash."""
    return device.is_pocl


def shares_memory(device: Device) -> bool:
    """On a CPU, PoCL 3.0 to 7.1 give a kernel the very bytes of a `CL_MEM_USE_HOST_PTR` buffer."""
    return device.is_pocl and device.kind == "cpu"


def check_binary(device: Device, binary: bytes) -> None:
    """LLVM 14 passes a half to the system's library in another register than that expects, and gets back rubbish."""
    if device.origin == "wheel" and re.search(rb"__truncdfhf2|__gnu_[fh]2[fh]_ieee", binary):
        raise Unsupported(
            f"it needs a conversion to or from half that {device.runtime} gets wrong, such as that of a double; "
            "run `pitchspec setup` for a current PoCL"
        )


def prepare_wheel(device_address: int) -> None:
    """Make the PoCL 3.0 wheel able to build."""
    if not shutil.which("ld"):
        raise CannotCheck(
            "the PoCL wheel needs the linker `ld` on the PATH. Install binutils (apt install binutils), "
            "or run `pitchspec setup` for a PoCL that needs none"
        )
    set_target(device_address, target_for(cpu_flags()))
