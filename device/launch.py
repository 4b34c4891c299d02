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
from .images import Image
from .ranges import Footprint

_ADDRESS_NONE, _FILTER_NEAREST = 0x1130, 0x1140
_SHORT_BYTES = 2**16
GUARD_BYTES = 4096
"""Guard bands are multiples of this, which is a multiple of every device's base alignment."""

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
    extensions: tuple[str, ...] | None = None
    """The only ones that the sanitizer's compiler is to have, if it stands for a GPU's."""

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(repr((self.text, self.options, self.extensions)).encode()).hexdigest()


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
    image: Image | None = None
    read_only: bool = False
    write_only: bool = False
    """Whether the sanitizer reports a write to it, and a read."""
    part_of: tuple[int, int] | None = None
    """The number of a host's allocation, and how many bytes into that it lies. Parts of one may overlap."""
    unwritten: Array | None = None
    """A byte for each of its own, which is 0xFF where nothing has written yet."""


class SparseBuffer(NamedTuple):
    """A buffer too long to hold twice: `data` lies at the sorted `places`, and every other byte is `fill`."""

    data: Array
    places: Array
    length: int
    fill: int = 0x5B


def same_bits(one: Array, other: Array) -> bool:
    """Says whether two flat arrays hold the same bytes. Short ones are compared sooner without NumPy."""
    if one.nbytes <= _SHORT_BYTES or one.nbytes != other.nbytes:
        return one.tobytes() == other.tobytes()
    word = f"u{math.gcd(8, one.nbytes)}"
    return bool((one.view(np.uint8).view(word) == other.view(np.uint8).view(word)).all())


class Local(NamedTuple):
    size: int
    """Bytes of local memory."""


class Sampler(NamedTuple):
    bits: int
    """As OpenCL C has them, such as `CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST`."""

    @classmethod
    def of(cls, normalized: bool, addressing: int, filtering: int) -> "Sampler":
        return cls(normalized | (addressing - _ADDRESS_NONE) << 1 | 0x10 << filtering - _FILTER_NEAREST)

    @property
    def settings(self) -> tuple[bool, int, int]:
        """The arguments of `clCreateSampler`."""
        return bool(self.bits & 1), _ADDRESS_NONE + (self.bits >> 1 & 7), _FILTER_NEAREST + (self.bits >> 5)


Argument = int | np.generic | Local | Sampler | None
"""A plain int is the index of a buffer, and None a null pointer."""


class Call(NamedTuple):
    program: Program
    entry: str
    arguments: list[Argument]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    lanes: int | None = None
    """The width of the sanitizer's sub-groups. None stands for what the kernel requires, or else 1."""
    offset: tuple[int, ...] = ()


class Launch(NamedTuple):
    """Calls that run one after another, on the same buffers."""

    buffers: list[Buffer | SparseBuffer]
    calls: list[Call]
    placement: Placement = "aligned"
    timed_runs: int = 0
    inexact_seed: int | None = None
    """The seed with which the sanitizer's arithmetic errs as far as OpenCL allows."""
    max_work: int | None = None
    """The number of work-items, accesses, iterations and meetings after which the sanitizer stops."""
    tolerated: Cause | None = None
    """The sanitizer leaves a result that is undefined for this cause as it has computed it, with no report."""
    traced: bool = False
    """Whether the sanitizer's footprints are exact. Otherwise they may hold more than was touched."""
    lock_step: bool = False
    """Whether the sanitizer puts racing lanes of one sub-group in the order of the program, as a GPU does."""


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
    origin: int = 0
    """For a value that is `unwritten` or `carried`, the number by which its host knows where it came from."""
    in_aggregate: bool = False
    """Whether an undefined result was stored as part of a whole structure or array, so that it may be padding."""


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
    footprints: dict[int, Footprint] = field(default_factory=dict)
    unwritten: dict[int, Array] = field(default_factory=dict)
    """These two are for each buffer that is `part_of` an allocation. What came of unwritten bytes counts as such."""
