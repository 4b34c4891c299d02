"""What the sanitizer builds with: PoCL's headers and built-in functions, and its own runtime."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

from pitchspec.device.emulate import emulation
from pitchspec.device.errors import BuildError, CannotCheck
from pitchspec.device.runtimes.cpu_target import cpu_flags, target_for
from pitchspec.device.runtimes.own_runtime import data_folder
from pitchspec.device.source.clang import TRIPLE, c_library_options, package_folder, run

from . import abi

SOURCES = Path(__file__).with_name("runtime")
BUILT_IN_EXTENSIONS = (
    *("cl_khr_fp16", "cl_khr_fp64", "cl_khr_byte_addressable_store", "cl_khr_subgroups", "cl_intel_subgroups"),
    *(
        f"cl_khr_{kind}_{level}_atomics"
        for kind in ("global_int32", "local_int32", "int64")
        for level in ("base", "extended")
    ),
    *("cl_intel_subgroups_short", "cl_khr_3d_image_writes"),
)
"""The extensions that clang must be told of by name. Of the others it needs only the macros."""
EXTENSIONS = tuple(dict.fromkeys((*BUILT_IN_EXTENSIONS, *emulation.EXTENSIONS)))
OTHER_EXTENSIONS = (
    *(
        f"cl_khr_subgroup_{name}"
        for name in ("ballot", "clustered_reduce", "non_uniform_arithmetic", "non_uniform_vote")
    ),
    "cl_qcom_reqd_sub_group_size",
)
"""These are defined only for a stand-in that has them, since no device's emulation has."""


def pocl_folder() -> Path:
    return package_folder("pocl_binary_distribution") / ".libs/share/pocl"


def processor() -> str:
    """The one to compile for. Two are enough, since only scalar functions are taken from PoCL."""
    return "haswell" if target_for(cpu_flags() - {"avx512f"}) == "haswell" else "x86-64"


def link(code: Path, library: Path) -> None:
    """Links a library. What it leaves undefined is found in the process that loads it."""
    sizes = f"--defsym=pitchspec_size_words={abi.SIZES}"
    run("ld.lld", "-shared", "-Bsymbolic", "-z", "now", "--threads=1", sizes, code, "-o", library)


@cache
def fingerprint() -> str:
    """Differs whenever what is built may differ."""
    digest = hashlib.sha256(
        f"{processor()} {abi.header()} {(package_folder('ziglang') / 'zig').stat().st_size}".encode()
    )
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
    """Builds the runtime in a folder. It appears whole or not at all, and other processes wait for it."""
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
    """Compiles the runtime's parts as one, so that the hooks can inline what they call."""
    (folder / "abi.h").write_text(abi.header())
    built_ins = pocl_folder() / f"kernel-{TRIPLE}-{'avx2' if processor() == 'haswell' else 'sse2'}.bc"
    run(
        *("clang", *c_library_options(), f"-march={processor()}", "-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden"),
        *("-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
        f"-I{folder}",
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", built_ins, "-c", "-x", "c", "-", "-o", folder / "runtime.o"),
        text="".join(f'#include "{path}"\n' for path in sorted(SOURCES.glob("*.c"))),
    )
    link(folder / "runtime.o", folder / "runtime.so")
    return folder / "runtime.so"
