"""Runs clang and its linker, which come with the `ziglang` wheel."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck

MAX_BUILD_SECONDS = 180
MAX_BUILD_BYTES = 2**31
"""The processor time that one build may take, and the memory that it may add to a process."""
TRIPLE = "x86_64-unknown-linux-gnu"


class Finished(NamedTuple):
    output: str
    log: str
    failed: bool


@cache
def package_folder(name: str) -> Path:
    spec = find_spec(name)
    if not spec or not spec.submodule_search_locations:
        raise CannotCheck(f"the package {name} is missing; it comes with pitchspec on Linux, for x86-64 with glibc")
    return Path(spec.submodule_search_locations[0])


def c_library_options() -> list[str]:
    """Gives the options with which clang finds the C library's headers, on a machine that has none."""
    folder, parts = package_folder("ziglang") / "lib", "x86-linux-gnu generic-glibc x86-linux-any any-linux-any"
    folders = [folder / "include", *(folder / "libc/include" / part for part in parts.split())]
    return [f"--target={TRIPLE}", "-nostdinc", "-D__GLIBC_MINOR__=17", *(f"-isystem{path}" for path in folders)]


def attempt(*arguments: str | Path, text: str = "", most_bytes: int = MAX_BUILD_BYTES) -> Finished:
    """Runs one of Zig's tools on `text`. Raises `BuildLimit` if it takes too long, or writes `most_bytes`."""
    command = [package_folder("ziglang") / "zig", *arguments]
    import resource  # Windows has none, and imports this module too.

    limits = {
        resource.RLIMIT_CPU: (MAX_BUILD_SECONDS, MAX_BUILD_SECONDS + 1),
        resource.RLIMIT_DATA: (MAX_BUILD_BYTES, MAX_BUILD_BYTES),
        resource.RLIMIT_FSIZE: (most_bytes, most_bytes),
        resource.RLIMIT_CORE: (0, 0),
    }
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=log) as tool:
            for kind, limit in limits.items():
                with suppress(OSError):  # The limit that it has is lower already.
                    resource.prlimit(tool.pid, kind, limit)
            try:
                tool.communicate(text.encode(errors="replace"))
            finally:
                tool.kill()
        if tool.returncode == -signal.SIGXCPU:
            raise BuildLimit(f"the compiler did not finish in {MAX_BUILD_SECONDS} s of processor time")
        if max(file.seek(0, os.SEEK_END) for file in (output, log)) >= most_bytes:
            raise BuildLimit(f"the source expands past the limit of {most_bytes / 2**20:g} MiB")
        printed, said = (os.pread(file.fileno(), file.tell(), 0).decode(errors="replace") for file in (output, log))
    said = said.strip() or (f"error: the compiler ended with status {tool.returncode}" if tool.returncode else "")
    return Finished(printed, said, bool(tool.returncode))


def run(*arguments: str | Path, text: str = "") -> str:
    """Gives what one of Zig's tools prints for `text`, or raises `BuildError` with its log."""
    output, log, failed = attempt(*arguments, text=text)
    if failed:
        raise BuildError(log)
    return output
