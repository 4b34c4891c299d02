"""From OpenCL C to a shared library: clang's front end, our checks, then MemorySanitizer and code generation."""

import re
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pitchspec.device.emulate import emulation
from pitchspec.device.errors import BuildError, BuildLimit, Unsupported
from pitchspec.device.launch import Program
from pitchspec.device.source import clang
from pitchspec.device.source.files import placed_lines

from . import toolchain
from .binary import Binary
from .instrument import instrumented
from .ir import demangled

_FEATURES = (
    *("fp64", "int64", "images", "read_write_images", "generic_address_space", "program_scope_global_variables"),
    *("atomic_order_acq_rel", "atomic_order_seq_cst", "atomic_scope_device", "atomic_scope_all_devices", "subgroups"),
)
_MACROS = (
    *(name for name in emulation.FEATURES if name not in toolchain.BUILT_IN_EXTENSIONS),
    *("__opencl_subgroup_builtins", "__opencl_c_work_group_collective_functions", "__IMAGE_SUPPORT__"),
)
_JUMP = re.compile(r"\b(return|break|continue|goto)\b")
_WITHOUT_EFFECT = re.compile(r"-w|-g|-Werror|-cl-(?!std=|single-precision-constant)[\w-]+|-ffast-math")
"""Options that allow what the sanitizer does not do, such as optimising. Their macros are defined all the same."""


def compiled(program: Program) -> Binary:
    """Raises `BuildError`, or `Unsupported` for what the sanitizer cannot run."""
    is_exact = "-cl-fp32-correctly-rounded-divide-sqrt" in program.options
    jump_lines = {place for place, line in placed_lines(program.text) if place and _JUMP.search(line)}
    assembly, binary = instrumented(_translated(program), is_exact, jump_lines)
    with tempfile.TemporaryDirectory(prefix="pitchspec-") as folder:
        code, library = Path(folder, "kernels.o"), Path(folder, "kernels.so")
        try:
            clang.run(
                *("clang", "-cc1", "-triple", clang.TRIPLE, "-target-cpu", toolchain.processor(), "-O1", "-w"),
                *("-mrelocation-model", "pic", "-pic-level", "2", "-ffp-contract=off", "-discard-value-names"),
                *("-fsanitize=memory", "-fsanitize-recover=memory", "-fsanitize-memory-track-origins=1"),
                "-fno-sanitize-memory-param-retval",
                *(word for setting in _LLVM_SETTINGS for word in ("-mllvm", setting)),
                *("-emit-obj", "-x", "ir", "-", "-o", code),
                text=assembly,
            )
        except BuildLimit:
            raise
        except BuildError as error:
            raise Unsupported(f"the sanitizer could not add its checks: {error}") from None
        toolchain.link(code, library)
        return binary._replace(library=library.read_bytes())


_LLVM_SETTINGS = (
    # Only what we mark is undefined: the optimiser's own `poison` fills lanes that nobody reads.
    "-msan-poison-undef=0",
    "-msan-poison-stack=0",
    # The hooks check addresses, and know the line.
    "-msan-check-access-address=0",
    # Past this many checks it would call functions of its own runtime.
    "-msan-instrumentation-with-call-threshold=-1",
)


def _translated(program: Program) -> str:
    """Clang declares built-in functions quickly, but then a source's own overload hides all others of its name."""
    try:
        assembly = _front_end(program, "-fdeclare-opencl-builtins")
        own = {demangled(name).name for name in re.findall(r"^define .*?@(_Z\w+)\(", assembly, re.MULTILINE)}
        if not own or own.isdisjoint(_built_in_names()):
            return assembly
    except BuildLimit:
        raise
    except BuildError:
        pass  # It may come of that, and otherwise comes again.
    return _front_end(program)


@cache
def _built_in_names() -> frozenset[str]:
    return frozenset(re.findall(r"(\w+)\(", (toolchain.pocl_folder() / "include/opencl-c.h").read_text()))


def _front_end(program: Program, *more: str) -> str:
    """SPIR passes every value as it is, where x86 would repack vectors. Nothing is optimised, so every access stays."""
    extensions = [*toolchain.BUILT_IN_EXTENSIONS, *(f"__opencl_c_{name}" for name in _FEATURES)]
    return clang.run(
        *("clang", "-cc1", "-triple", "spir64", "-cl-std=CL1.2", "-cl-kernel-arg-info", "-w", *more),
        *("-finclude-default-header", "-internal-isystem", toolchain.pocl_folder() / "include"),
        *("-cl-ext=-all," + ",".join(f"+{name}" for name in extensions), *(f"-D{name}=1" for name in _MACROS)),
        *("-D__OPENCL_VERSION__=300", "-fgnu89-inline", "-ffp-contract=on", "-fno-caret-diagnostics"),
        *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),  # Older compilers only warn.
        *("-O1", "-disable-llvm-passes", "-relaxed-aliasing"),  # With -O1 it marks where each variable begins.
        *("-debug-info-kind=line-tables-only", "-fdebug-compilation-dir=.", *_options(program)),
        *("-emit-llvm", "-x", "cl", "-", "-o", "-"),
        text=_prelude(program) + program.text,
    )


def _options(program: Program) -> Iterator[str]:
    for flag in program.options:
        if not _WITHOUT_EFFECT.fullmatch(flag):
            if not flag.startswith("-cl-"):
                raise BuildError(f"error: invalid build option {flag}")
            yield flag


def _prelude(program: Program) -> str:
    relaxed = "#define __FAST_RELAXED_MATH__ 1\n" if "-cl-fast-relaxed-math" in program.options else ""
    return f'{(toolchain.SOURCES / "prelude.h").read_text()}{relaxed}#line 1 "<source>"\n'
