"""The making of buffers and sub-buffers, and what images have in common with them."""

from enum import IntFlag, auto

from ..allocation import Allocation, Box
from ..driver import Driver
from ..mistakes import Refused, Status, require, within_limit
from ..objects import Context, Memory
from .calls import Answers, Uint, entry, u32, u64
from .contexts import references

BUFFER, _REGION = 0x10F0, 0x1220


class Flag(IntFlag):
    read_write = auto()
    write_only = auto()
    read_only = auto()
    use_host_ptr = auto()
    alloc_host_ptr = auto()
    copy_host_ptr = auto()
    host_write_only = 1 << 7
    host_read_only = auto()
    host_no_access = auto()


_FOR_KERNELS = int(Flag.read_write | Flag.write_only | Flag.read_only)
_FOR_HOSTS = int(Flag.host_write_only | Flag.host_read_only | Flag.host_no_access)
_OF_POINTERS = int(Flag.use_host_ptr | Flag.alloc_host_ptr | Flag.copy_host_ptr)
WRITE_ONLY, READ_ONLY, USES_HOST = int(Flag.write_only), int(Flag.read_only), int(Flag.use_host_ptr)


def check_flags(flags: int, host: int) -> None:
    is_clear = (flags & _FOR_KERNELS).bit_count() < 2 and (flags & _FOR_HOSTS).bit_count() < 2
    is_clear &= not flags & USES_HOST or flags & _OF_POINTERS == USES_HOST
    is_known = not flags & ~(_FOR_KERNELS | _FOR_HOSTS | _OF_POINTERS)
    require(
        is_clear and is_known, Status.INVALID_VALUE, "its flags are unknown, or contradict each other", "invalid_call"
    )
    words = "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and with no other flag"
    require(
        bool(host) == bool(flags & (Flag.use_host_ptr | Flag.copy_host_ptr)),
        Status.INVALID_HOST_PTR,
        words,
        "invalid_call",
    )


def inherited(flags: int, parent: Memory) -> int:
    """Gives the flags of an object that is a view of another, and may allow no more than that does."""
    require(not flags & _OF_POINTERS, Status.INVALID_VALUE, "a view of a buffer has no host pointer", "invalid_call")
    check_flags(flags, 0)
    for group, freest, strictest in ((_FOR_KERNELS, Flag.read_write, 0), (_FOR_HOSTS, 0, Flag.host_no_access)):
        own, theirs = flags & group, parent.flags & group
        is_allowed = own in (0, theirs, strictest) or theirs in (0, freest)
        require(is_allowed, Status.INVALID_VALUE, "its flags allow more than its buffer's do", "invalid_call")
        flags |= own or theirs
    return flags | parent.flags & _OF_POINTERS


def require_host_access(memory: Memory, reads: object, writes: object) -> None:
    barred = (Flag.host_write_only if reads else 0) | (Flag.host_read_only if writes else 0) | Flag.host_no_access
    require(not memory.flags & barred, Status.INVALID_OPERATION, "the flags of its memory object forbid the host that")


def require_no_properties(cl: Driver, address: int) -> tuple[int, ...]:
    require(len(properties := cl.client.properties(address)) < 2, Status.INVALID_PROPERTY)
    return properties


def new_memory(cl: Driver, context: Context, flags: int, size: int, host: int) -> Memory:
    failure = Status.MEM_OBJECT_ALLOCATION_FAILURE
    within_limit(cl.allocated + size, cl.gpu.global_memory, failure, "the number of bytes allocated in all")
    try:
        allocation = Allocation(cl.executor, cl.allocations, size)
    except MemoryError:
        raise Refused(failure, "this machine has too little memory") from None
    cl.allocations, cl.allocated = cl.allocations + 1, cl.allocated + size
    return cl.added(Memory(context, allocation, flags, size, mirror=host if flags & USES_HOST else 0))


@entry(creates=True)
def create_buffer(cl: Driver, context: Context, flags: int, size: int, host: int) -> Memory:
    size = size or int(cl.gpu.empty_buffers and not host)
    require(size, Status.INVALID_BUFFER_SIZE, "its size is 0")
    check_flags(flags, host)
    within_limit(size, cl.gpu.max_allocation, Status.INVALID_BUFFER_SIZE, "its size in bytes")
    buffer = new_memory(cl, context, flags, size, host)
    if host and cl.executor.moves_data:
        cl.loans.fetch(Box.row(host, size), buffer.allocation.to_write(Box.row(0, size)))
    return buffer


@entry(creates=True)
def create_buffer_with_properties(
    cl: Driver, context: Context, address: int, flags: int, size: int, host: int
) -> Memory:
    properties = require_no_properties(cl, address)
    buffer = create_buffer(cl, context, flags, size, host)
    buffer.properties = properties
    return buffer


@entry(creates=True)
def create_sub_buffer(cl: Driver, whole: Memory, flags: int, kind: Uint, region: int) -> Memory:
    require(not (whole.parent or whole.image), Status.INVALID_MEM_OBJECT, "it is given no whole buffer", "invalid_call")
    flags = inherited(flags, whole)
    require(kind == _REGION and region, Status.INVALID_VALUE, "it is given no region", "invalid_call")
    start, size = cl.client.words(region, 2)
    require(size, Status.INVALID_BUFFER_SIZE, "its size is 0")
    words = f"it ends at byte {start + size} of a buffer of {whole.size}"
    require(start + size <= whole.size, Status.INVALID_VALUE, words, "invalid_call")
    words = f"it starts at byte {start}, but the GPU takes a multiple of {cl.gpu.alignment}"
    require(not start % cl.gpu.alignment, Status.MISALIGNED_SUB_BUFFER_OFFSET, words, "past_device_limit")
    return cl.added(Memory(whole.context, whole.allocation, flags, size, start, whole), whole)


@entry(answers=True)
def get_mem_object_info(cl: Driver, memory: Memory) -> Answers:
    kind, host = memory.image.type if memory.image else BUFFER, memory.flags & USES_HOST and memory.root.mirror
    answers = u32(kind), memory.flags, memory.size, host and host + memory.start, u32(len(memory.maps))
    more = references(memory), memory.context, memory.parent, 0 if memory.image else memory.start, u32(False)
    return dict(enumerate((*answers, *more, u64(*memory.properties)), 0x1100))
