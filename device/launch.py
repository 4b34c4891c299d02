"""What travels between the harness and the worker."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pitchspec.reference.elements import Array

from .causes import Cause, Divergence, Use
from .coverage import Coverage

GUARD_BYTES = 4096
"""Guard bands are multiples of this, which is a multiple of every device's base alignment."""

IMAGE_CHANNELS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}
IMAGE_TYPES = dict(zip(("i8", "i16", "i32", "u8", "u16", "u32", "f16", "f32"), range(0x10D7, 0x10DF), strict=True))
"""OpenCL's codes for the channel order and the channel type."""

Placement = Literal["aligned", "page_after", "page_after_aligned", "open_after", "page_before"]
"""Where a buffer lies on a CPU device.

`page_after` ends it at a protected page, whatever that does to its alignment; `page_after_aligned` keeps the
alignment and leaves a gap; `open_after` is as misaligned as `page_after`, but has readable memory behind it.
"""


@dataclass(frozen=True)
class Program:
    text: str
    options: tuple[str, ...] = ()
    cached: bool = True
    """Whether its binary may be kept for later runs."""

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(repr((self.text, self.options)).encode()).hexdigest()


class Parameter(NamedTuple):
    name: str
    type: str
    """The type as the compiler spells it: `float*`, `uint`, `image2d_t`."""
    local: bool


Signatures = dict[str, list[Parameter]]
"""The kernels of a built program."""


class Buffer(NamedTuple):
    data: Array
    """The contents, between two guard bands."""
    guard: int = 0
    """The elements in each guard band. The kernel is given what lies between them."""
    image: tuple[int, int, int] | None = None
    """Width, height and channels, for an image object. A height of 0 makes it an image of a buffer."""
    read_only: bool = False
    """Whether the sanitizer reports a write to it."""


class SparseBuffer(NamedTuple):
    """A buffer too long to hold twice: `data` lies at the sorted `places`, and every other byte is `fill`."""

    data: Array
    places: Array
    length: int
    fill: int = 0x5B


class Local(NamedTuple):
    size: int
    """Bytes of local memory."""


Argument = int | np.generic | Local | None
"""A plain int is the index of a buffer, and None a null pointer."""


class Call(NamedTuple):
    program: Program
    entry: str
    arguments: list[Argument]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    lanes: int | None = None
    """The width of the sanitizer's sub-groups. None stands for what the kernel requires, or else 1."""


@dataclass(frozen=True)
class Launch:
    """Calls that run one after another, on the same buffers."""

    buffers: list[Buffer | SparseBuffer]
    calls: list[Call]
    placement: Placement = "aligned"
    timed_runs: int = 0
    local_memory: float = math.inf
    """The bytes that a call may use, where that is less than the device has."""
    inexact_seed: int | None = None
    """The seed with which the sanitizer's arithmetic errs as far as OpenCL allows."""
    max_work: int | None = None
    """The number of work-items, accesses, iterations and meetings after which the sanitizer stops."""
    wraps: bool = False
    """Whether the sanitizer lets a signed overflow that reaches a buffer wrap round, with no report."""


class Report(NamedTuple):
    """A rule of OpenCL that a launch broke."""

    kind: str
    text: str
    places: tuple[tuple[str, int], ...]
    """File and line of each access involved."""
    buffer: int | None = None
    """The number of a buffer in global memory. `offset` is how many bytes in."""
    offset: int = 0
    source: str = ""
    """`file:line: text` for the places in the user's source."""
    cause: Cause | None = None
    use: Use | None = None
    """The use of an undefined value. The places are then those of the use and of the value's origin."""
    name: str = ""
    """The name of the parameter, array or variable."""
    size: int = 0
    """The bytes accessed."""
    call: int = 0
    """The index of the launch's call."""
    work_items: tuple[tuple[int, ...], ...] = ()
    """The global id of the work-item, and for a race that of the earlier one."""
    offsets: Array | None = None
    """Each byte of the buffer that has the origin of an undefined result."""


@dataclass
class Outcome:
    buffers: list[Array | None]
    """Each buffer's `data` afterwards, or None if it has not changed."""
    strays: dict[int, int] = field(default_factory=dict)
    """The first element outside `places` that changed, by the index of each sparse buffer."""
    seconds: list[float] = field(default_factory=list)
    """Each timed run, by the device's own clock."""
    log: str = ""
    """What the runtime printed meanwhile."""
    reports: list[Report] = field(default_factory=list)
    """This and the rest come from the sanitizer. It sets each undefined byte of a buffer to 0xFF."""
    work: int = 0
    """The steps that the sanitizer counted against `Launch.max_work`."""
    cut_short: bool = False
    """Whether it stopped at that limit. The reports so far stand, but the buffers say nothing."""
    divergence: Divergence = Divergence.none
    coverage: list[Coverage] = field(default_factory=list)
    """What each call ran."""
