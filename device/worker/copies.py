"""How to make a user's pyopencl objects again in another process, on the only device there."""

import sys
from collections.abc import Callable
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
        device = thing.get_info(cl.program_info.DEVICES)[0]
        is_built = thing.get_build_info(device, cl.program_build_info.STATUS) == 0
        options = thing.get_build_info(device, cl.program_build_info.OPTIONS) if is_built else None
        return _program, (thing.get_info(cl.program_info.SOURCE), options)
    if isinstance(thing, cl.Kernel):
        return cl.Kernel, (thing.program, thing.function_name)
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


def _program(source: str, options: str | None) -> Any:
    import pyopencl as cl

    program = cl.Program(_shared("Context"), source)
    return program if options is None else program.build(options)


def _buffer(flags: int, content: bytearray) -> Any:
    import pyopencl as cl

    return cl.Buffer(_shared("Context"), flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=content)
