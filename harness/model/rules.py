"""The rule of SPEC.md that each kind of finding breaks: its label, and its first sentence."""

from typing import NamedTuple


class Rule(NamedTuple):
    label: str
    text: str


_BY_KIND = {
    "wrong_value": ("output.value", "Each output element is the op's result, within its error bound."),
    "unwritten": ("output.written", "A kernel writes every element of each output."),
    "stale_output_read": ("output.fresh", "A result does not depend on what the output held before."),
    "unrepeatable": ("output.repeatable", "Two launches with the same inputs give the same bits."),
    "wrong_shape": ("output.shape", "A function returns arrays of the op's shapes."),
    "tail_not_zeroed": ("tail.zero", "A kernel writes zeros into the unused end of an output's last block."),
    "tail_overwritten": ("tail.untouched", "With `output_tail: untouched`, a kernel leaves the tail as it was."),
    "padding_overwritten": ("memory.padding", "A kernel leaves the gaps between an output's elements as they were."),
    "write_outside": ("memory.outside", "A kernel writes nothing before or after an operand."),
    "input_modified": ("memory.input", "A kernel leaves its inputs as they were."),
    "invalid_read": ("memory.read", "A read stays inside an object that may be read."),
    "invalid_write": ("memory.write", "A write stays inside an object that may be written."),
    "invalid_access": ("memory.subscript", "A subscript stays inside its own array or vector."),
    "misaligned": ("memory.aligned", "A pointer that is used is aligned for its type."),
    "data_race": ("order.race", "Accesses to one place, of which one is a write, are ordered or atomic."),
    "divergent_barrier": ("order.barrier", "All work-items of a group reach each barrier together."),
    "undefined_sub_group_use": (
        "order.sub_group",
        "All lanes reach a sub-group function, with arguments that it takes.",
    ),
    "uninitialised_value": (
        "value.initialised",
        "No result, branch or address comes of memory that was never written.",
    ),
    "overflow": ("value.overflow", "No result or address comes of an overflow that OpenCL leaves undefined."),
    "division_by_zero": ("value.divisor", "No result or address comes of an integer division by zero."),
    "undefined_behaviour": ("value.defined", "Built-in functions and constants are used only as OpenCL defines."),
    "hang": ("launch.ends", "A launch ends."),
    "crash": ("launch.survives", "Neither a kernel nor its host crashes on a case that it takes."),
    "bad_grid": ("launch.grid", "A launch has a grid that OpenCL accepts."),
    "bad_argument": ("launch.arguments", "Each parameter is given an argument of its own kind and size."),
    "narrow_argument": ("launch.range", "Each scalar parameter can hold its value."),
    "past_device_limit": ("driver.limits", "A host keeps within the limits that its device has told it."),
    "host_race": ("driver.order", "A host orders the commands that touch the same bytes."),
    "released_object": ("driver.lifetime", "A host uses no object that it has released."),
    "invalid_call": ("driver.calls", "A host enqueues no command, and makes no memory object, that OpenCL refuses."),
}
RULES = {kind: Rule(*rule) for kind, rule in _BY_KIND.items()}
