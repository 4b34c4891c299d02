"""The CPU for which the PoCL 3.0 wheel compiles.

The wheel picks its library of built-in functions by the CPU's features, but its target by the name that LLVM 14 gives
the CPU. They disagree on Zen 4, which is called `znver3` and gets the AVX-512 library; on CPUs that LLVM 14 does not
know; and in a virtual machine that hides features. So the target is set to the one that the library was built for.
"""

import ctypes
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from pitchspec.device.errors import CannotCheck

_AVX = {"avx", "cx16", "popcnt"}
# The flags of /proc/cpuinfo that PoCL 3.0 asks for each library, by the CPU that it is built for. The best is first.
_LIBRARIES = {
    "skylake-avx512": {"avx512f"},
    "haswell": _AVX | {"avx2", "abm", "f16c", "fma", "bmi1", "bmi2"},
    "bdver1": _AVX | {"xop", "fma4"},
    "ivybridge": _AVX | {"f16c"},
    "sandybridge": _AVX,
    "penryn": {"sse4_1", "cx16"},
    "core2": {"ssse3", "cx16"},
    "x86-64": set(),
}
_TRIPLE = b"x86_64-unknown-linux-gnu\0"
_DEVICE_RECORD_WORDS = 128


@cache
def cpu_flags() -> frozenset[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return frozenset(next((line for line in lines if line.startswith(("flags", "Features"))), "").split())


def target_for(flags: Collection[str]) -> str:
    return next(target for target, needed in _LIBRARIES.items() if needed.issubset(flags))


def set_target(device_address: int, target: str) -> None:
    """PoCL 3.0 has no setting for it. In its record of a device, the CPU's name follows the target triple."""
    libc = ctypes.CDLL(None)
    libc.strdup.restype = ctypes.c_void_p
    record = (ctypes.c_size_t * _DEVICE_RECORD_WORDS).from_address(device_address)
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for index, word in enumerate(record[:-1]):
            # Reading through the file gives an error, not a crash, for a word that is no pointer.
            with suppress(OSError, OverflowError):
                if os.pread(memory.fileno(), len(_TRIPLE), word) == _TRIPLE:
                    record[index + 1] = libc.strdup(target.encode())
                    return
    raise CannotCheck("the PoCL wheel's target CPU could not be set; `pitchspec setup` installs a current PoCL")
