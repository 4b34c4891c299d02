"""The tools that come as wheels: Zig's clang and lld, and PoCL's headers and built-in functions."""

import hashlib
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pitchspec.device import emulation
from pitchspec.device.cpu_target import cpu_flags, target_for
from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck
from pitchspec.device.own_runtime import data_folder
from pitchspec.device.worker import MAX_BUILD_BYTES, MAX_BUILD_SECONDS

from . import abi

TRIPLE = "x86_64-unknown-linux-gnu"
SOURCES = Path(__file__).with_name("runtime")
BUILT_IN_EXTENSIONS = (
    *("cl_khr_fp16", "cl_khr_fp64", "cl_khr_byte_addressable_store", "cl_khr_subgroups", "cl_intel_subgroups"),
    *(
        f"cl_khr_{kind}_{level}_atomics"
        for kind in ("global_int32", "local_int32", "int64")
        for level in ("base", "extended")
    ),
    "cl_intel_subgroups_short",
)
"""Those that clang must be told of by name. Of the others it needs only the macros."""
EXTENSIONS = tuple(dict.fromkeys((*BUILT_IN_EXTENSIONS, *emulation.EXTENSIONS)))


@cache
def _package(name: str) -> Path:
    spec = find_spec(name)
    if not spec or not spec.submodule_search_locations:
        raise CannotCheck(f"the sanitizer needs the package {name}, which comes with pitchspec on x86-64 with glibc")
    return Path(spec.submodule_search_locations[0])


def pocl_folder() -> Path:
    return _package("pocl_binary_distribution") / ".libs/share/pocl"


def processor() -> str:
    """The one to compile for. Two are enough, since only scalar functions are taken from PoCL."""
    return "haswell" if target_for(cpu_flags() - {"avx512f"}) == "haswell" else "x86-64"


def run(*arguments: str | Path, text: str = "") -> str:
    """Runs one of Zig's tools on `text`. Raises `BuildError` with its log."""
    import resource  # Windows has none, and imports this module too.

    command = [_package("ziglang") / "zig", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tool:
        with suppress(OSError):  # The limits that it has are lower already.
            resource.prlimit(tool.pid, resource.RLIMIT_CPU, (MAX_BUILD_SECONDS, MAX_BUILD_SECONDS + 1))
            resource.prlimit(tool.pid, resource.RLIMIT_DATA, (MAX_BUILD_BYTES, MAX_BUILD_BYTES))
        output, errors = tool.communicate(text.encode(errors="replace"))
    log = errors.decode(errors="replace").strip()
    if tool.returncode == -signal.SIGXCPU:
        raise BuildLimit(f"the compiler did not finish in {MAX_BUILD_SECONDS} s of processor time")
    if tool.returncode:
        raise BuildError(log or f"the compiler ended with status {tool.returncode}")
    return output.decode(errors="replace")


def link(code: Path, library: Path) -> None:
    """What the library leaves undefined is found in the process that loads it."""
    run("ld.lld", "-shared", "-Bsymbolic", "-z", "now", "--threads=1", code, "-o", library)


@cache
def fingerprint() -> str:
    """Differs whenever what is built may differ."""
    digest = hashlib.sha256(f"{processor()} {abi.header()} {(_package('ziglang') / 'zig').stat().st_size}".encode())
    for path in sorted([*SOURCES.glob("*.[ch]"), *SOURCES.parent.rglob("*.py")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def runtime_library() -> Path:
    """Built when first needed. Where the data folder cannot be written, each worker builds its own."""
    try:
        return _runtime_in(data_folder() / "sanitizer")
    except OSError:
        return _runtime_in(Path(tempfile.mkdtemp(prefix="pitchspec-")))


def _runtime_in(folder: Path) -> Path:
    """It appears whole or not at all, and other processes wait for it."""
    from filelock import FileLock  # Only a worker needs it.

    library = folder / f"runtime-{fingerprint()}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"), tempfile.TemporaryDirectory(dir=folder) as draft:
            try:
                if not library.exists():
                    os.replace(_built_runtime(Path(draft)), library)
            except BuildError as error:  # It is not the kernel that fails to build.
                raise CannotCheck(f"the sanitizer's runtime could not be built in {folder}: {error}") from None
    return library


def _built_runtime(folder: Path) -> Path:
    """Its parts are compiled as one, so that the hooks can inline what they call."""
    (folder / "abi.h").write_text(abi.header())
    zig = _package("ziglang") / "lib"
    headers = [
        zig / "include",
        *(zig / "libc/include" / name for name in ("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any")),
    ]
    built_ins = pocl_folder() / f"kernel-{TRIPLE}-{'avx2' if processor() == 'haswell' else 'sse2'}.bc"
    run(
        *("clang", f"--target={TRIPLE}", f"-march={processor()}", "-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden"),
        *("-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
        *("-nostdinc", "-D__GLIBC_MINOR__=17", f"-I{folder}", *(f"-isystem{path}" for path in headers)),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", built_ins, "-c", "-x", "c", "-", "-o", folder / "runtime.o"),
        text="".join(f'#include "{path}"\n' for path in sorted(SOURCES.glob("*.c"))),
    )
    link(folder / "runtime.o", folder / "runtime.so")
    return folder / "runtime.so"
