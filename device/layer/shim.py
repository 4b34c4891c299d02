"""Builds shim.c, and gives the environment in which a process finds no other OpenCL driver."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pitchspec.device.runtimes.native_code import built_once
from pitchspec.device.source import clang

from .api import ENTRIES
from .clients import WORDS, Action
from .entries import NAMES, VERSIONS

SOCKET_VARIABLE = "PITCHSPEC_SOCKET"
LIBRARY = "libOpenCL.so.1"
"""It has a loader's name and functions too, for a host that has none."""
_SOURCES = [Path(__file__).with_name(name) for name in ("shim.c", "alias.c")]


def _header() -> str:
    lines = []
    for number, name in enumerate(NAMES):
        words = [f"w{n}" for n in range(max(1, ENTRIES[name].words))]
        lines.append(f"F({number}, cl{name}, ({', '.join(f'word {each}' for each in words)}), {', '.join(words)})")
    actions = ", ".join(f"ACTION_{action.name.upper().rstrip('_')} = {action:d}" for action in Action)
    constants = f"enum {{ WORDS = {WORDS}, ENTRY_COUNT = {len(NAMES)}, {actions} }};"
    return f'{constants}\n#define SOCKET_VARIABLE "{SOCKET_VARIABLE}"\n#define ENTRIES(F) {" ".join(lines)}\n'


def _version_script() -> str:
    nodes = {version: [name for name in NAMES if VERSIONS[name] == version] for version in VERSIONS.values()}
    return "".join(f"OPENCL_{version} {{ cl{'; cl'.join(names)}; }};\n" for version, names in nodes.items())


def _build(folder: Path) -> None:
    (folder / "entries.h").write_text(_header())
    (folder / "versions").write_text(_version_script())
    strict = "-std=gnu11", "-Wall", "-Wextra", "-Werror"
    options = *clang.c_library_options(), *strict, "-O2", "-fPIC", "-fvisibility=hidden", f"-I{folder}"
    for source in _SOURCES:
        clang.run("clang", *options, "-c", source, "-o", folder / f"{source.stem}.o")
    # A thread's end and a fork call into it, so it is never unloaded.
    linking = "-shared", "-Bsymbolic", "-z", "nodelete", f"--soname={LIBRARY}", f"--version-script={folder}/versions"
    clang.run("ld.lld", *linking, folder / "shim.o", "-o", folder / LIBRARY)
    clang.run("ld.lld", "-shared", folder / "alias.o", "-o", folder / "alias.so")
    (folder / "libOpenCL.so").symlink_to(LIBRARY)


@cache
def library() -> Path:
    ingredients = [*(source.read_bytes() for source in _SOURCES), _header().encode(), _version_script().encode()]
    return built_once("shim", ingredients, _build) / LIBRARY


@cache
def _alias(folder: Path, process: int) -> str:
    """Lists are split at colons, so they get a name for the folder that has none."""
    return f"/proc/{process}/fd/{os.open(folder, os.O_RDONLY)}"


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Khronos's loader and ocl-icd take a folder of drivers, and the one in pyopencl's wheel adds its own to that.

    So the vendors are one library, which only ocl-icd understands; the other reads `OCL_ICD_FILENAMES`.
    """
    hidden = ("OPENCL_LAYERS", "OPENCL_LAYER_PATH", "OPENCL_VENDOR_PATH", "OCL_ICD_DEFAULT_PLATFORM", "PYOPENCL_CTX")
    folder = library().parent
    alias = _alias(folder, os.getpid())
    return {name: value for name, value in inherited.items() if name not in hidden} | {
        "OCL_ICD_VENDORS": f"{alias}/{LIBRARY}",
        "OCL_ICD_FILENAMES": f"{alias}/alias.so",
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [alias, inherited.get("LD_LIBRARY_PATH")])),
    }
