"""The functions of ggml's OpenCL host: their lines, from its debug information, and whether each has run."""

import ctypes
import re
import subprocess
from pathlib import Path

from ..interface import HostFunction, Installation
from .graph import Session

HOOKS = """extern const char __ehdr_start[] __attribute__((visibility("hidden")));
__attribute__((visibility("default"))) char ggml_entered[1 << 26];
#define HOOK __attribute__((no_instrument_function, visibility("hidden"))) void
HOOK __cyg_profile_func_enter(void* function, void* caller) {
    const unsigned long offset = (const char*)function - __ehdr_start;
    if (offset < sizeof ggml_entered) ggml_entered[offset] = 1;
}
HOOK __cyg_profile_func_exit(void* function, void* caller) {}
"""
"""With `-finstrument-functions`, each function marks the byte at its own address in the library."""


def host_functions(installation: Installation) -> list[HostFunction]:
    """Gives none if binutils cannot read the library. Any edit of the host then counts as an edit of all."""
    assert installation.location and installation.kernels
    library, folder = installation.location / "libggml-opencl.so", installation.kernels.parent
    try:
        symbols = re.findall(r"(?m)^(\w+) (\w+) [tTW] ", _output("nm", "--print-size", library))
        extents = [(int(start, 16), int(start, 16) + int(size, 16) - 1) for start, size in symbols]
        places = _output("addr2line", "-e", library, text="".join(f"{a:x}\n{b:x}\n" for a, b in extents)).splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []
    found = [re.search(rf"/{folder.name}/([^/]+):(\d+)", place) for place in places]
    return [
        HostFunction(folder / first[1], range(int(first[2]), int(last[2]) + 1), start)
        for (start, _), first, last in zip(extents, found[::2], found[1::2], strict=True)
        if first and last and first[1] == last[1] and int(first[2]) < int(last[2])
    ]


def _output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, check=True, errors="replace").stdout


def has_run(session: Session, function: HostFunction) -> bool:
    mark = ctypes.c_bool.from_address(session.api.address_of("entered") + function.address)
    found, mark.value = mark.value, False
    return found
