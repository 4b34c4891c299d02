"""OpenCL's built-in functions, each written out at its call so that a report has the caller's line."""

from pitchspec.device.errors import BuildError, Unsupported
from pitchspec.device.sanitizer.ir import Value
from pitchspec.device.sanitizer.writer import Writer

from . import atomics, groups, images, memory  # noqa: F401  (They fill the table.)
from .arithmetic import componentwise, is_componentwise
from .expansions import EXPANSIONS, BuiltInCall


def expand(out: Writer, call: BuiltInCall) -> Value | None:
    """Writes what stands for the call, and gives its result."""
    for names, expansion in EXPANSIONS.items():
        if found := names.fullmatch(call.symbol.name):
            return expansion(out, call, found)
    if is_componentwise(call.symbol):
        return componentwise(out, call)
    if not call.symbol.rest and not call.symbol.name.startswith(("__", "llvm.")):
        raise BuildError(f"{out.place[0]}:{out.place[1]}: error: the function {call.symbol.name} is not defined")
    raise Unsupported(f"it calls {call.symbol.name}, which the sanitizer lacks")
