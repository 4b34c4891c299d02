"""Workarounds, each for a named runtime and version."""

import ctypes
import os
import shutil
from contextlib import suppress
from pathlib import Path

from .errors import CannotCheck

WHEEL_DRIVER = "3.0-rc2"
"""The driver version by which the PoCL of `pocl-binary-distribution` 3.0 is known."""

# The best CPU that the wheel has a kernel library for, by the flag that it needs.
_CPU_NAMES = {"avx512vl": b"skylake-avx512", "avx2": b"haswell", "sse2": b"x86-64"}
_DEVICE_RECORD_WORDS = 128


def environment(scratch: str, timing: bool) -> dict[str, str]:
    """Settings for a worker whose private folder is `scratch`."""
    return {
        # Processes that share PoCL's cache fail at random. Ours, of finished binaries, can be shared.
        "POCL_CACHE_DIR": scratch,
        "PYOPENCL_NO_CACHE": "1",
        # PoCL 3.0 to 7.1 compile again for each local size, which is worth its 100 ms only when timing.
        "POCL_WORK_GROUP_SPECIALIZATION": str(int(timing)),
        "OCLGRIND_DATA_RACES": "1",
        # Oclgrind 21.10 falls silent for good after 1,000 reports.
        "OCLGRIND_MAX_ERRORS": str(2**31 - 1),
        "OPENBLAS_NUM_THREADS": "1",
    }


def oclgrind_alone(scratch: str) -> dict[str, str]:
    """Hide the other installed drivers: with PoCL 7.1's LLVM in its process, Oclgrind 21.10's compiler crashes."""
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    for file in vendors.glob("*.icd"):
        with suppress(OSError):
            if b"oclgrind" in file.read_bytes():
                shutil.copy(file, scratch)
    return {"OCL_ICD_VENDORS": scratch}


def prepare_wheel(device_address: int) -> None:
    """Make the PoCL 3.0 wheel able to build.

    Its LLVM 14 calls every CPU that it does not know (Zen 5, for one) "generic", a name that its own Clang
    then refuses. That version has no setting for the name, so it is replaced in PoCL's record of the device.
    """
    if not shutil.which("ld"):
        raise CannotCheck("PoCL needs the linker `ld` on the PATH. Install binutils (apt install binutils)")
    flags = Path("/proc/cpuinfo").read_text().split()
    name = next(name for flag, name in _CPU_NAMES.items() if flag in flags)
    libc = ctypes.CDLL(None)
    libc.strdup.restype = ctypes.c_void_p
    record = (ctypes.c_size_t * _DEVICE_RECORD_WORDS).from_address(device_address)
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for index, word in enumerate(record):
            # Reading through the file gives an error, not a crash, for a word that is no pointer.
            with suppress(OSError, OverflowError):
                if os.pread(memory.fileno(), 8, word) == b"generic\0":
                    record[index] = libc.strdup(name)
