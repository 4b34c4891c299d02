"""One launch of one kernel function, as a host would describe it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from .expression import Expression


class Members(NamedTuple):
    """The numbers in a vector or a struct."""

    values: tuple[float | Expression, ...]


class Binding(NamedTuple):
    """What one parameter is given."""

    value: str | float | Expression | Members | None
    """A buffer's name, None for a null pointer, a number, or for local memory its size in bytes."""
    type: str | None = None
    """The C type of a cast, or `local`."""
    parameter: str | None = None

    @property
    def expressions(self) -> list[Expression]:
        values = self.value.values if isinstance(self.value, Members) else [self.value]
        return [value for value in values if isinstance(value, Expression)]

    def resolved(self, resolve: Callable[[Expression], Expression]) -> "Binding":
        if isinstance(self.value, Members):
            members = (resolve(value) if isinstance(value, Expression) else value for value in self.value.values)
            return self._replace(value=Members(tuple(members)))
        return self._replace(value=resolve(self.value)) if isinstance(self.value, Expression) else self


class Dispatch(NamedTuple):
    entry: str | None
    """The kernel's name, or None for the source's only kernel."""
    arguments: tuple[Binding, ...] | None
    """The arguments, or None for the case's operands, in order."""
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    defines: Mapping[str, str] = {}
    """Beyond the plan's macros."""
