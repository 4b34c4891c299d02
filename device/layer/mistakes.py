"""What a host can do wrong, and the errors with which OpenCL answers."""

import re
from enum import IntEnum
from typing import NamedTuple


class Status(IntEnum):
    DEVICE_NOT_FOUND = -1
    MEM_OBJECT_ALLOCATION_FAILURE = -4
    OUT_OF_RESOURCES = -5
    OUT_OF_HOST_MEMORY = -6
    PROFILING_INFO_NOT_AVAILABLE = -7
    MEM_COPY_OVERLAP = -8
    IMAGE_FORMAT_MISMATCH = -9
    IMAGE_FORMAT_NOT_SUPPORTED = -10
    BUILD_PROGRAM_FAILURE = -11
    MISALIGNED_SUB_BUFFER_OFFSET = -13
    EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = -14
    COMPILE_PROGRAM_FAILURE = -15
    LINK_PROGRAM_FAILURE = -17
    INVALID_VALUE = -30
    INVALID_DEVICE_TYPE = -31
    INVALID_PLATFORM = -32
    INVALID_DEVICE = -33
    INVALID_CONTEXT = -34
    INVALID_QUEUE_PROPERTIES = -35
    INVALID_COMMAND_QUEUE = -36
    INVALID_HOST_PTR = -37
    INVALID_MEM_OBJECT = -38
    INVALID_IMAGE_FORMAT_DESCRIPTOR = -39
    INVALID_IMAGE_SIZE = -40
    INVALID_SAMPLER = -41
    INVALID_BINARY = -42
    INVALID_BUILD_OPTIONS = -43
    INVALID_PROGRAM = -44
    INVALID_PROGRAM_EXECUTABLE = -45
    INVALID_KERNEL_NAME = -46
    INVALID_KERNEL = -48
    INVALID_ARG_INDEX = -49
    INVALID_ARG_VALUE = -50
    INVALID_ARG_SIZE = -51
    INVALID_KERNEL_ARGS = -52
    INVALID_WORK_DIMENSION = -53
    INVALID_WORK_GROUP_SIZE = -54
    INVALID_WORK_ITEM_SIZE = -55
    INVALID_GLOBAL_OFFSET = -56
    INVALID_EVENT_WAIT_LIST = -57
    INVALID_EVENT = -58
    INVALID_OPERATION = -59
    INVALID_BUFFER_SIZE = -61
    INVALID_GLOBAL_WORK_SIZE = -63
    INVALID_PROPERTY = -64
    INVALID_IMAGE_DESCRIPTOR = -65
    INVALID_COMPILER_OPTIONS = -66


class Mistake(NamedTuple):
    kind: str
    """That of a finding, or none for a warning."""
    text: str
    kernel: str = ""
    details: tuple[str, ...] = ()
    rival: str = ""
    """The other kernel of a race."""
    may_recover: bool = False
    """Whether the host was only refused an object, which it may do without."""

    @property
    def in_words(self) -> str:
        return f"in {self.kernel}, {self.text}" if self.kernel else self.text

    @property
    def cause(self) -> tuple[str, ...]:
        """Mistakes that differ only in their numbers have one cause."""
        return self.kind, self.kernel, re.sub(r"`[^`]*`|(\d+)", lambda found: "" if found[1] else found[0], self.text)


class Refused(Exception):
    """A call returns an error. With no `text` that is an ordinary answer, as to a host's probe."""

    def __init__(self, status: Status, text: str = "", kind: str = "", result: int = 0) -> None:
        """`result` is what a function returns all the same, if its error goes elsewhere."""
        super().__init__(status, text)
        self.status, self.text, self.kind, self.result = status, text, kind, result


def require(holds: object, status: Status, otherwise: str = "", kind: str = "") -> None:
    if not holds:
        raise Refused(status, otherwise, kind)


def within_limit(needed: int, most: int, status: Status, what: str) -> None:
    if needed > most:
        raise Refused(status, f"{what} is {needed}, but the GPU takes {most}", "past_device_limit")
