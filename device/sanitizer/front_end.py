"""From OpenCL C to LLVM assembly for SPIR, with nothing optimised."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from pitchspec.device.errors import BadOption, BuildError, BuildLimit
from pitchspec.device.launch import Program
from pitchspec.device.source import clang
from pitchspec.device.source.features import clang_features, language_features
from pitchspec.device.source.options import parse_options

from . import toolchain
from .ir import demangled

SOURCE = "<source>"
"""The name of a program's own text."""
_WITHOUT_EFFECT = re.compile(r"-w|-g|-Werror|-cl-(?!std=|single-precision-constant)[\w-]+|-ffast-math")
"""Options that allow what the sanitizer does not do, such as optimising. Their macros are defined all the same."""


def translated(program: Program, is_whole: bool = False) -> str:
    """Clang declares built-in functions quickly, but then a source's own overload hides all others of its name.

    A program that `is_whole` is linked with no other, so the inline functions that it never calls are left out.
    """
    text = f'{(toolchain.SOURCES / "prelude.h").read_text()}#line 1 "{SOURCE}"\n{program.text}'
    unused = ["-Dinline=static inline"] if is_whole else []
    try:
        assembly = _clang(program, text, "-emit-llvm", "-fdeclare-opencl-builtins", *unused)
        own = {demangled(name).name for name in re.findall(r"\ndefine [^@]*@(_Z\w+)\(", assembly)}
        if not own or own.isdisjoint(_built_in_names()):
            return assembly
    except (BuildLimit, BadOption):
        raise
    except BuildError:
        pass  # It may come of that, and otherwise comes again.
    return _clang(program, text, "-emit-llvm")


def with_includes(program: Program) -> str:
    """Gives the text with the files that it includes in their places, and with its macros as they are."""
    if not re.search(r"^\s*#\s*include", program.text, re.MULTILINE):
        return program.text
    # What is read before the text would be copied too, so only its macros are kept.
    header = "-imacros", toolchain.pocl_folder() / "include/opencl-c-base.h"
    text = f'#line 1 "{SOURCE}"\n{program.text}'
    whole = _clang(program, text, "-E", "-frewrite-includes", "-fuse-line-directives", *header)
    return _renumbered(whole[whole.index(f'#line 1 "{SOURCE}"') :])


def _renumbered(text: str) -> str:
    """Clang's markers count the lines of its input, whose first is ours."""
    return re.sub(r'(?m)^#line (\d+) "<stdin>"', lambda found: f'#line {int(found[1]) - 1} "{SOURCE}"', text)


def linked(assemblies: Sequence[str]) -> str:
    if len(assemblies) == 1:
        return assemblies[0]
    with tempfile.TemporaryDirectory(prefix="pitchspec-") as folder:
        command = "clang", "-cc1", "-triple", "spir64", "-O1", "-disable-llvm-passes", "-w", "-x", "ir"
        others = [Path(folder, f"{number}.bc") for number in range(1, len(assemblies))]
        for path, assembly in zip(others, assemblies[1:], strict=True):
            clang.run(*command, "-emit-llvm-bc", "-", "-o", path, text=assembly)
        links = (word for path in others for word in ("-mlink-bitcode-file", path))
        return clang.run(*command, *links, "-emit-llvm", "-", "-o", "-", text=assemblies[0])


@cache
def _built_in_names() -> frozenset[str]:
    return frozenset(re.findall(r"(\w+)\(", (toolchain.pocl_folder() / "include/opencl-c.h").read_text()))


def _clang(program: Program, text: str, *action: str | Path) -> str:
    """SPIR passes every value as it is, where x86 would repack vectors. Nothing is optimised, so every access stays."""
    extensions = toolchain.EXTENSIONS if program.extensions is None else program.extensions
    known = [*(name for name in extensions if name in toolchain.BUILT_IN_EXTENSIONS), *clang_features(extensions)]
    macros = [name for name in (*extensions, *language_features(extensions), "__IMAGE_SUPPORT__") if name not in known]
    macros += ["__opencl_subgroup_builtins"] * ("cl_khr_subgroups" in extensions)
    macros += ["__FAST_RELAXED_MATH__"] * ("-cl-fast-relaxed-math" in program.options)
    return clang.run(
        *("clang", "-cc1", "-triple", "spir64", "-cl-std=CL1.2", "-cl-kernel-arg-info", "-w", *action),
        *(() if "-E" in action else ("-finclude-default-header",)),
        *("-internal-isystem", toolchain.pocl_folder() / "include"),
        *("-cl-ext=-all," + ",".join(f"+{name}" for name in known), *(f"-D{name}=1" for name in macros)),
        *("-fgnu89-inline", "-ffp-contract=on", "-fno-caret-diagnostics"),
        *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),  # Older compilers only warn.
        *("-O1", "-disable-llvm-passes", "-relaxed-aliasing"),  # With -O1 it marks where each variable begins.
        *("-debug-info-kind=line-tables-only", "-fdebug-compilation-dir=.", *_options(program)),
        *("-x", "cl", "-", "-o", "-"),
        text=text,
    )


def _options(program: Program) -> Iterator[str]:
    defines, folders, flags = parse_options(program.options)
    yield from (f"-D{name}={body}" for name, body in {"__OPENCL_VERSION__": "300", **defines}.items())
    yield from (f"-I{folder}" for folder in folders)
    for flag in flags:
        if not _WITHOUT_EFFECT.fullmatch(flag):
            if not flag.startswith("-cl-"):
                raise BadOption(f"error: invalid build option {flag}")
            yield flag
