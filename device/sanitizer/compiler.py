"""From OpenCL C to a shared library: clang's front end, our checks, then MemorySanitizer and code generation."""

import re
import tempfile
from pathlib import Path

from pitchspec.device.coverage import Place
from pitchspec.device.errors import BuildError, BuildLimit, Unsupported
from pitchspec.device.launch import Program
from pitchspec.device.source import clang
from pitchspec.device.source.files import placed_lines

from . import toolchain
from .binary import Binary
from .front_end import translated
from .instrument import instrumented
from .ir import Module

_JUMP = re.compile(r"\b(return|break|continue|goto)\b")


def compiled(program: Program) -> Binary:
    """Raises `BuildError`, or `Unsupported` for what the sanitizer cannot run."""
    is_exact = "-cl-fp32-correctly-rounded-divide-sqrt" in program.options
    return generated(*instrumented(Module(translated(program)), is_exact, jump_lines(program.text)))


def jump_lines(text: str) -> set[Place]:
    return {place for place, line in placed_lines(text) if place and _JUMP.search(line)}


def generated(assembly: str, binary: Binary) -> Binary:
    """Gives the binary with its library, which is made of instrumented assembly."""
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
