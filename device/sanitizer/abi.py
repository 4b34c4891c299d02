"""The numbers and records that Python, instrumented kernels and the runtime in C agree on."""

from enum import IntEnum, auto

import numpy as np

from pitchspec.device.causes import Cause, Divergence, Use
from pitchspec.device.coverage import GAPS, Side

OFFSET_BITS = 48
"""A kernel's pointer is an object's number, then this many bits of offset. So no overrun reaches another object."""
ARENA, ARENA_BYTES = 2**40, 2**35
"""All memory that a kernel can reach lies here, where MemorySanitizer's fixed mapping gives it a shadow."""
SHADOW_MASK, ORIGIN_OFFSET = 0x5000_0000_0000, 0x1000_0000_0000
SITE_BITS, CAUSE_BITS = 20, 5
"""The origin of an undefined value is a site, a cause, and the number of a program, from the lowest bit up."""
EXCHANGE, VALUE_BYTES = ARENA, 128
"""Where a kernel and the runtime leave values of any type for each other, and the room for each."""
MAX_VALUES = 64
BRANCH, FUSED = ARENA + 2**15, ARENA + 2**15 + 4
"""Where a kernel notes the site of each branch, and where it reads whether `mad` rounds only once."""
SIZES, MAX_SIZES = ARENA + 2**14, 2**12
"""Where a kernel reads the numbers that its build takes at run time, a word each."""
SIZES_PARAMETER = "pitchspec_sizes"
UNDEFINED = ARENA + 2**16
"""Eight bytes for each site, which are zero but count as undefined, with that site as their origin."""
COUNTERS, MAX_COUNTERS = UNDEFINED + 8 * 2**SITE_BITS, 2**20
COMPARISONS, MAX_COMPARISONS = COUNTERS + 4 * MAX_COUNTERS, 2**16
"""Where the running program keeps a count for each branch, and a record of gaps for each comparison."""
FIBERS, FIBER_BYTES, MAX_GROUP = ARENA + 2**24, 2**21, 4096
MAX_PRIVATE_BYTES = FIBER_BYTES // 2
HEAP = FIBERS + MAX_GROUP * FIBER_BYTES
MAX_LANES = 128
MAX_FINDINGS = 256
PAGE_BYTES = 4096
TRACE_READ, TRACE_WRITTEN = 1, 2
MAY_BE_STALE = 2**31
"""The flag of a read that may fetch the expected value of a compare-and-swap."""


class Space(IntEnum):
    """The first three are in the order of the bits of a fence."""

    local_memory = 0
    global_memory = auto()
    image_memory = auto()
    constant_memory = auto()
    private_memory = auto()


class Status(IntEnum):
    finished = 0
    again = auto()
    """A buffer needs closer watching than it got, so the call has been undone, and must be made again."""
    out_of_work = auto()
    too_deep = auto()


class Scope(IntEnum):
    """The scope of an atomic function or a fence, as clang numbers them."""

    item = 0
    group = auto()
    device = auto()
    all_devices = auto()
    sub_group = auto()


class Party(IntEnum):
    """Who must call a function together."""

    sub_group = 0
    group = auto()
    active_lanes = auto()
    """Any lanes of a sub-group may."""


class Collective(IntEnum):
    """What work-items meet for."""

    shuffle = 0
    shuffle_two = auto()
    barrier = auto()
    broadcast = auto()
    reduce = auto()
    scan_inclusive = auto()
    scan_exclusive = auto()
    block_read = auto()
    block_write = auto()
    copy = auto()
    wait = auto()
    access = auto()
    """Lanes in lock step meet before each load and store."""


class Operation(IntEnum):
    """The operation of a reduction, a scan or an atomic function."""

    add = 0
    sub = auto()
    mul = auto()
    min = auto()
    max = auto()
    and_ = auto()
    or_ = auto()
    xor = auto()
    load = auto()
    store = auto()
    exchange = auto()
    compare = auto()


class Query(IntEnum):
    """The work-item functions, without their `get_`."""

    global_id = 0
    local_id = auto()
    group_id = auto()
    global_offset = auto()
    global_size = auto()
    local_size = auto()
    enqueued_local_size = auto()
    num_groups = auto()
    work_dim = auto()
    global_linear_id = auto()
    local_linear_id = auto()
    sub_group_local_id = auto()
    sub_group_id = auto()
    sub_group_size = auto()
    max_sub_group_size = auto()
    num_sub_groups = auto()
    enqueued_num_sub_groups = auto()


def _record(**fields: str) -> np.dtype:
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


OBJECT = _record(
    u8="data size filled lead trace row_pitch slice_pitch read_from read_to written_from written_to",
    u4="space site read_only write_only fill width height depth axes order format"
    " grain watched was_read is_quick has_readers has_rare_cells unset_at in_lock_step",
)
"""`data` is an address, or for private memory an offset in each work-item's. `filled` points to a byte for each page of
a sparse buffer. Objects that overlap have `data - lead` in common. `trace` points to a byte for each byte, in which
the runtime sets `TRACE_READ` and `TRACE_WRITTEN`; only then does it note the range that was read. From `grain` on, the
fields are the runtime's own notes."""
FINDING = _record(
    i8="offset", u4="cause site other_site origin object size item other_item writes other_writes in_aggregate"
)
GRID = _record(
    u8="size_x size_y size_z local_x local_y local_z offset_x offset_y offset_z axes lanes objects object_count"
    " sizes work per_group inexact seed program lock_step divergence"
)


def pointer(number: int) -> int:
    """The pointer to the start of an object."""
    return number << OFFSET_BITS | 1 << OFFSET_BITS - 1


def header() -> str:
    """Gives all of this module's numbers and records, in C."""
    lines = [f"#define {name} {value}ul" for name, value in globals().items() if name.isupper() and type(value) is int]
    for kind in (Cause, Use, Divergence, Space, Status, Scope, Party, Collective, Operation, Query, Side):
        named = kind.__members__.items()
        members = ", ".join(f"{kind.__name__}_{name.rstrip('_')} = {member.value}".upper() for name, member in named)
        lines.append(f"enum {{ {members} }};")
    for name, record in {"object": OBJECT, "finding": FINDING, "grid": GRID, "gaps": GAPS}.items():
        fields = " ".join(f"{record[field].name}_t {field};" for field in record.names or ())
        lines.append(f"typedef struct {{ {fields} }} {name}_t;")
    return "\n".join(["#pragma once", "#include <stdint.h>", "typedef double float64_t;", *lines, ""])
