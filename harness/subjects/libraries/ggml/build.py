"""Builds a checkout's backends once for all runs. Its kernels are read from the checkout, so they are no ingredient."""

import hashlib
import os
import re
import sys
import tempfile
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes.native_code import built_once, compiler, from_setup, run_tool
from pitchspec.device.system.machine import usable_cores

from ..interface import Installation
from .api import DECLARATIONS, declarations
from .functions import HOOKS

_KERNELS = "src/ggml-opencl/kernels"
_PLACES = ("ggml", ".", "vendor/llama.cpp/ggml")
_PARTS = ("CMakeLists.txt", "cmake/*", "include/*", "src/*", "src/ggml-cpu/**/*", "src/ggml-opencl/**/*")
_PROJECT = """cmake_minimum_required(VERSION 3.14)
project(audit C CXX)
add_compile_options("-ffile-prefix-map=${GGML_CHECKOUT}=ggml")
add_subdirectory(${GGML_CHECKOUT} ggml)
add_library(fields SHARED fields.c)
target_link_libraries(fields ggml)
target_sources(ggml-opencl PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/hooks.c)
target_compile_options(ggml-opencl PRIVATE -g1 -finstrument-functions
    $<$<CXX_COMPILER_ID:GNU>:-finstrument-functions-exclude-file-list=/include/>)
"""
# The layout of a tensor differs between releases, so the compiler is asked.
_FIELDS = """#include "ggml.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml-opencl.h"
enum {
    GGML_FIELD_OP = offsetof(struct ggml_tensor, op),
    GGML_FIELD_PARAMETERS = offsetof(struct ggml_tensor, op_params),
    GGML_FIELD_SOURCES = offsetof(struct ggml_tensor, src),
};
struct ggml_tensor* ggml_view_source(struct ggml_tensor* tensor) { return tensor->view_src; }
struct ggml_context* ggml_new_context(size_t size) { return ggml_init((struct ggml_init_params){size, NULL, true}); }
"""
_OFF = "OPENCL_EMBED_KERNELS NATIVE OPENMP LLAMAFILE CPU_REPACK CCACHE AVX AVX2 BMI2 FMA F16C"
_SETTINGS = (
    *("-DGGML_OPENCL=ON", "-DBUILD_SHARED_LIBS=ON", *(f"-DGGML_{name}=OFF" for name in _OFF.split())),
    # Optimising would take ten times as long as it saves.
    *("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O0 -DNDEBUG", "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG"),
    "-DCMAKE_SKIP_RPATH=ON",
)


def install(checkout: Path | None, for_adreno: bool = False) -> Installation:
    if checkout is None:
        raise CannotCheck("say where the source is: pitchspec audit ggml PATH, for a llama.cpp or ggml checkout")
    root = next((checkout / place for place in _PLACES if os.path.isdir(checkout / place / _KERNELS)), None)
    if root is None:
        raise CannotCheck(f"{checkout} is no checkout of llama.cpp or ggml: it has no ggml/{_KERNELS}")
    root = root.resolve()
    files = sorted(path for part in _PARTS for path in root.glob(part) if path.is_file())
    files = [path for path in files if path.suffix not in (".cl", ".md") and not path.name.startswith(".")]
    ingredients = [os.fsencode(path.relative_to(root)) + path.read_bytes() for path in files]
    settings = *_SETTINGS, f"-DGGML_OPENCL_USE_ADRENO_KERNELS={'ON' if for_adreno else 'OFF'}"
    recipe = [text.encode() for text in (_PROJECT, _FIELDS, HOOKS, DECLARATIONS, *settings)]
    folder = built_once("ggml", [*recipe, *ingredients], lambda made: _build(root, made, settings))
    source = b"".join(ingredients)
    digest, host_files = hashlib.sha256(source).hexdigest(), tuple(root / part for part in _PARTS)
    # Many of its choices can be set by a variable.
    named = set(re.findall(rb'"([A-Z]\w+)"', source))
    variables = [item for item in os.environb.items() if item[0].startswith(b"GGML_") or item[0] in named]
    fingerprint = ascii((digest, for_adreno, sorted(variables)))
    return Installation(f"host {digest[:12]}", folder, root / _KERNELS, host_files, fingerprint)


def _build(root: Path, made: Path, settings: tuple[str, ...]) -> None:
    cmake = from_setup("bin/cmake")
    given = {
        "GGML_CHECKOUT": root,
        "CMAKE_MAKE_PROGRAM": from_setup("bin/ninja"),
        "CMAKE_C_COMPILER": compiler("CC"),
        "CMAKE_CXX_COMPILER": compiler("CXX"),
        "OpenCL_INCLUDE_DIR": from_setup("include/CL").parent,
        "OpenCL_LIBRARY": from_setup("lib/libOpenCL.so.1"),
        "Python3_EXECUTABLE": sys.executable,
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": made,
    }
    with tempfile.TemporaryDirectory(dir=made.parent) as project:
        Path(project, "CMakeLists.txt").write_text(_PROJECT)
        Path(project, "fields.c").write_text(_FIELDS)
        Path(project, "hooks.c").write_text(HOOKS)
        defines, folder = [f"-D{name}={value}" for name, value in given.items()], Path(project, "build")
        run_tool("ggml", cmake, "-S", project, "-B", folder, "-G", "Ninja", *settings, *defines)
        run_tool("ggml", cmake, "--build", folder, "--parallel", str(usable_cores()))
    (made / DECLARATIONS).write_text(declarations(_FIELDS, root / "include"))
