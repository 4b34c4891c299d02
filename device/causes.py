"""What the sanitizer can find, in more detail than the kind of a report."""

from enum import IntEnum, auto


class Cause(IntEnum):
    out_of_bounds = auto()
    beyond_array = auto()
    """A subscript is past its own row, member or vector, though perhaps within the object."""
    read_only = auto()
    write_only = auto()
    misaligned = auto()

    race_between_groups = auto()
    race_in_group = auto()
    """A race between two sub-groups of one work-group."""
    lost_update = auto()
    """Lanes of one sub-group write different values to one place in the same statement."""
    race_in_lock_step = auto()
    """Any other race within a sub-group. Lanes that run in lock step put its accesses in a fixed order."""

    missing_work_items = auto()
    """Not all of a work-group reach a barrier, or another function that they must call together."""
    work_items_disagree = auto()
    """Work-items give such a function different fences, addresses or ids."""

    # Each of these makes an undefined value, which is reported only with a `Use`.
    uninitialised = auto()
    unwritten = auto()
    """Nothing has written this part of a buffer since its host made it."""
    carried = auto()
    """An earlier launch left it in a buffer."""
    signed_overflow = auto()
    conversion_overflow = auto()
    beyond_24_bits = auto()
    division_by_zero = auto()
    undefined_constant = auto()
    """The compiler met a division by zero, or a conversion that overflows, among constants."""
    shuffle_out_of_range = auto()
    shuffle_from_idle_lane = auto()
    block_beyond_image = auto()
    empty_ballot = auto()

    missing_lanes = auto()
    lanes_disagree = auto()
    scattered_block_read = auto()
    """Lanes give it different addresses. The first lane's is taken."""
    broadcast_out_of_range = auto()
    bad_cluster_size = auto()
    partial_block_read = auto()
    """Some lanes skip it, or the sub-group is not full."""
    partial_block_write = auto()
    misaligned_block = auto()
    block_of_wide_pixels = auto()

    group_broadcast_out_of_range = auto()
    copy_not_awaited = auto()
    wrong_image_format = auto()
    wrong_sampler = auto()


class Use(IntEnum):
    """What an undefined value reaches. These numbers are no `Cause`'s."""

    address = 64
    branch = auto()
    result = auto()
    """The value is in a buffer when the launch ends."""


class Divergence(IntEnum):
    """Who made different calls of the functions that exchange values or wait."""

    none = 0
    sub_groups = auto()
    lanes = auto()
