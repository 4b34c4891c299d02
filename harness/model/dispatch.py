"""One launch of one kernel function, as a host would describe it."""

from typing import NamedTuple

from .expression import Expression


class Mapped(NamedTuple):
    """What one parameter is given."""

    value: str | float | Expression
    """An operand's name, or a number, or for local memory its size in bytes."""
    type: str | None = None
    """The C type of a cast, or `local`."""
    parameter: str | None = None


class Dispatch(NamedTuple):
    entry: str | None
    """None for the source's only kernel."""
    arguments: tuple[Mapped, ...] | None
    """None for the case's operands, in order."""
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
