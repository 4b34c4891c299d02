"""Finds commands that touch the same memory with nothing to order them.

Commands are numbered as they run. Each has a past: those that a queue, an event or the host has put before it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pitchspec.device.ranges import Footprint

WINDOW = 4096
"""A command that ran more than this many before another is taken to be in its past."""
_ALL = 2**WINDOW - 1


class Commands(NamedTuple):
    """A set of commands, in which bit n of `bits` stands for the number `last - n`."""

    last: int = 0
    bits: int = 0

    def seen_from(self, last: int) -> int:
        return self.bits << last - self.last & _ALL if last - self.last < WINDOW else 0

    def __or__(self, other: "Commands") -> "Commands":
        later, earlier = (self, other) if self.last >= other.last else (other, self)
        return Commands(later.last, later.bits | earlier.seen_from(later.last)) if earlier.bits else later

    def has(self, number: int) -> bool:
        return number <= self.last and (self.last - number >= WINDOW or bool(self.bits >> self.last - number & 1))


class Running(NamedTuple):
    number: int
    past: Commands
    what: str
    """Such as `clEnqueueReadBuffer`, or `a launch of scale`."""
    queue: object
    kernel: str = ""
    details: Callable[[], tuple[str, ...]] = tuple
    """Gives a launch's arguments and grid."""


class Access(NamedTuple):
    command: Running
    footprint: Footprint
    name: str
    """What the command calls the memory."""

    def clash(self, earlier: "Access") -> tuple[int, str, str] | None:
        """Gives the first byte that both touch and one writes, and what this one and the earlier one do to it."""
        (read, written), (read_before, written_before) = self.footprint, earlier.footprint
        pairs = (written, written_before, "writes", "writes"), (read, written_before, "reads", "writes")
        for now, before, verb, earlier_verb in (*pairs, (written, read_before, "writes", "reads")):
            if (offset := now.first_in(before)) is not None:
                return offset, verb, earlier_verb
        return None


class History:
    """The accesses to one allocation that a later command could still race with."""

    def __init__(self) -> None:
        self._accesses: dict[int, list[Access]] = {}
        self._writers = self.commands = Commands()

    def unordered(self, access: Access) -> Iterator[Access]:
        now = access.command.number
        rivals = (self.commands if access.footprint.written else self._writers).seen_from(now)
        rivals &= ~access.command.past.seen_from(now) & ~1
        while rivals:
            yield from self._accesses.get(now - (age := rivals.bit_length() - 1), ())
            rivals ^= 1 << age

    def add(self, access: Access, known: Commands) -> None:
        """The commands that the host has `known` to be complete are in the past of all that are still to run."""
        now = access.command.number
        while self._accesses and (known.has(oldest := next(iter(self._accesses))) or now - oldest >= WINDOW):
            del self._accesses[oldest]
        self._accesses.setdefault(now, []).append(access._replace(command=access.command._replace(past=Commands())))
        self.commands |= Commands(now, 1)
        if access.footprint.written:
            self._writers |= Commands(now, 1)
