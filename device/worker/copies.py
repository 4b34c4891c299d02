"""How to make a user's pyopencl objects again in another process, on the only device there."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


def recipe(thing: Any) -> Recipe | None:
    """Gives a function and its arguments, as pickle takes them, or None for an object of any other kind."""
    if not (cl := sys.modules.get("pyopencl")):
        return None
    if isinstance(thing, cl.Platform | cl.Device | cl.Context):
        return _shared, (type(thing).__name__,)
    if isinstance(thing, cl.CommandQueue):
        return _queue, (thing.properties,)
    if isinstance(thing, cl.Program | cl._cl._Program):
        return _program, _made_from(thing, thing)
    if isinstance(thing, cl.Kernel):
        return _kernel, (thing.function_name, *_made_from(thing.program, thing))
    if isinstance(thing, cl.Buffer):
        cl.enqueue_copy(cl.CommandQueue(thing.context), content := bytearray(thing.size), thing)
        return _buffer, (thing.flags & (cl.mem_flags.READ_ONLY | cl.mem_flags.WRITE_ONLY), content)
    return None


@cache
def _shared(kind: str) -> Any:
    import pyopencl as cl

    if kind == "Context":
        return cl.Context([_shared("Device")])
    return cl.get_platforms()[0] if kind == "Platform" else _shared("Platform").get_devices()[0]


def _queue(properties: Any) -> Any:
    import pyopencl as cl

    return cl.CommandQueue(_shared("Context"), properties=properties)


def _made_from(program: Any, holder: Any) -> tuple[str, str | None]:
    """Gives a program's source, and its options if it is built."""
    import pyopencl as cl

    device = program.get_info(cl.program_info.DEVICES)[0]
    is_built = program.get_build_info(device, cl.program_build_info.STATUS) == 0
    options = program.get_build_info(device, cl.program_build_info.OPTIONS) if is_built else None
    source = program.get_info(cl.program_info.SOURCE)
    # With some drivers, pyopencl makes a program from its cache of binaries. Then only its own objects have the source.
    with suppress(AttributeError, TypeError):
        source = source or holder._source
    if not source:
        raise ValueError("a program was made from a binary. If pyopencl's cache did that, set PYOPENCL_NO_CACHE=1")
    return source.decode() if isinstance(source, bytes) else source, options


def _kernel(name: str, source: str, options: str) -> Any:
    import pyopencl as cl

    return cl.Kernel(_program(source, options), name)


def _program(source: str, options: str | None) -> Any:
    import pyopencl as cl

    program = cl.Program(_shared("Context"), source)
    return program if options is None else program.build(options)


def _buffer(flags: int, content: bytearray) -> Any:
    import pyopencl as cl

    return cl.Buffer(_shared("Context"), flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=content)
