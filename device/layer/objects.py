"""OpenCL's objects. One lives while the host holds a reference to it, or another object or a command does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from pitchspec.device.images import Image
from pitchspec.device.launch import Local, Sampler
from pitchspec.device.ranges import Footprint
from pitchspec.device.sanitizer.signatures import Signature

from .allocation import Allocation, Box
from .executable import Executable, Unit
from .mistakes import Status
from .ordering import Commands, Running

COMPLETE, SUBMITTED, QUEUED = 0, 2, 3
Callback = tuple[int, ...]
"""The address of a function of the host's, and its arguments."""


@dataclass(eq=False, kw_only=True)
class Object:
    invalid: ClassVar[Status]
    noun: ClassVar[str]
    handle: int = 0
    references: int = 1
    """The host's."""
    holds: int = 0
    held: list["Object"] = field(default_factory=list)
    is_exposed: bool = False
    """Whether a query has given the host its handle, which may then be used with no reference."""
    when_destroyed: list[Callback] = field(default_factory=list)


class Platform(Object):
    invalid, noun = Status.INVALID_PLATFORM, "platform"


class Device(Object):
    invalid, noun = Status.INVALID_DEVICE, "device"


@dataclass(eq=False)
class Context(Object):
    invalid, noun = Status.INVALID_CONTEXT, "context"
    properties: tuple[int, ...]
    is_concurrent: bool = False
    """Whether it has had several queues, or one that runs out of order."""
    has_queue: bool = False


@dataclass(eq=False)
class InContext(Object):
    context: Context


@dataclass(eq=False)
class Queue(InContext):
    invalid, noun = Status.INVALID_COMMAND_QUEUE, "queue"
    flags: int
    properties: tuple[int, ...]
    barrier: "Event | None" = None
    """The last command that all later ones wait for."""
    waiting: dict["Event", None] = field(default_factory=dict)
    done: Commands = Commands()  # noqa: RUF009


@dataclass(eq=False)
class Event(InContext):
    """A command, or with no queue a user event."""

    invalid, noun = Status.INVALID_EVENT, "event"
    queue: Queue | None
    type: int
    status: int
    past: Commands = Commands()  # noqa: RUF009
    """It holds the command itself, once that has run."""
    times: list[int] = field(default_factory=list)
    callbacks: list[tuple[int, int, int]] = field(default_factory=list)
    """The status that each waits for, its function and its data."""
    followers: list[Callable[[], "Event | None"]] = field(default_factory=list)
    """Each is told of its end, and gives the event that it has ended in turn."""


@dataclass(eq=False)
class Mapped:
    address: int
    box: Box
    writes: bool
    command: Running | None = None
    """The command that has mapped it, once that has run."""
    is_ending: bool = False
    checksum: int | None = None
    """That of what the host was given to read, unless another map lets it write there."""

    @property
    def footprint(self) -> Footprint:
        return Footprint(written=self.box.ranges) if self.writes else Footprint(read=self.box.ranges)


@dataclass(eq=False)
class Memory(InContext):
    invalid, noun = Status.INVALID_MEM_OBJECT, "memory object"
    allocation: Allocation
    flags: int
    size: int
    start: int = 0
    """Its offset in the allocation."""
    parent: "Memory | None" = None
    image: Image | None = None
    properties: tuple[int, ...] = ()
    mirror: int = 0
    """Where the allocation is mapped: in the host's own memory, or in some that the first map allocates."""
    owns_mirror: bool = False
    maps: list[Mapped] = field(default_factory=list)
    """The maps that the host has not yet asked to end."""
    all_maps: list[Mapped] = field(default_factory=list)
    """Those of every object of the allocation, until they have ended."""
    period: int = 0

    @property
    def root(self) -> "Memory":
        return self.parent.root if self.parent else self


@dataclass(eq=False)
class SamplerObject(InContext):
    invalid, noun = Status.INVALID_SAMPLER, "sampler"
    sampler: Sampler
    properties: tuple[int, ...] = ()


@dataclass(eq=False)
class Program(InContext):
    invalid, noun = Status.INVALID_PROGRAM, "program"
    source: str | None
    units: list[Unit] = field(default_factory=list)
    binary_type: int = 0
    status: int = -1
    options: str = ""
    log: str = ""
    executable: Executable | None = None
    signatures: Mapping[str, Signature | None] | None = None


@dataclass(eq=False)
class Kernel(InContext):
    invalid, noun = Status.INVALID_KERNEL, "kernel"
    program: Program
    name: str
    signature: Signature | None
    arguments: dict[int, bytes | Local | Memory | SamplerObject | None] = field(default_factory=dict)
    refused: set[int] = field(default_factory=set)
    """The arguments that the host failed to set, which has been reported."""
