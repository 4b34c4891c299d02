"""Reads Oclgrind's log. Its findings go to standard error, and leave its exit status alone."""

import re
from typing import NamedTuple

_KINDS = {
    "Invalid write": "invalid_write",
    "Invalid read": "invalid_read",
    "divergence": "divergent_barrier",
    "data race": "data_race",
    "Invalid": "invalid_access",
    "exceeds static array size": "invalid_access",
    "Unaligned": "invalid_access",
    "ninitialized": "uninitialised_value",
}
"""By a phrase of the report's first line."""
_OTHER_KIND = "undefined_behaviour"
REPORTED_KINDS = tuple(dict.fromkeys(("invalid_write", "invalid_read", _OTHER_KIND, *_KINDS.values())))
"""Causes come before the symptoms that they bring."""
_REPORT = re.compile(r"^(\S.*)\n((?:\t.*\n)+)", re.MULTILINE)
_PLACE = re.compile(r"At line (\d+)(?: \(column \d+\))? of (.+?):?$", re.MULTILINE)
_ADDRESS = re.compile(r"global memory address 0x([0-9a-f]+)")
OFFSET_BITS = 48
"""An address is a buffer's number, followed by this many bits of offset."""


class Report(NamedTuple):
    kind: str
    text: str
    places: tuple[tuple[str, int], ...]
    """File and line of each access involved."""
    buffer: int | None = None
    """For global memory: the buffer's number, and how many bytes in."""
    offset: int = 0


def gave_up(log: str) -> str | None:
    """Why the simulation stopped early, if it did. It then leaves wrong output behind."""
    match = re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", log)
    return match[1].strip() if match else None


def reports(log: str) -> list[Report]:
    """The first report of each kind, causes first. Whatever names a kernel is a report, in known words or not."""
    first: dict[str, Report] = {}
    for match in _REPORT.finditer(log):
        kind = next((kind for phrase, kind in _KINDS.items() if phrase in match[1]), _OTHER_KIND)
        if "\tKernel:" in match[2] and kind not in first:
            places = tuple(dict.fromkeys((file, int(line)) for line, file in _PLACE.findall(match[2])))
            first[kind] = Report(kind, re.sub(r"( at)? address 0x\w+", "", match[1]), places, *_buffer_offset(match[1]))
    return [first[kind] for kind in REPORTED_KINDS if kind in first]


def _buffer_offset(text: str) -> tuple[int | None, int]:
    match = _ADDRESS.search(text)
    if not match:
        return None, 0
    # An access just before a buffer looks like one far beyond the previous buffer.
    half = 2 ** (OFFSET_BITS - 1)
    buffer, offset = divmod(int(match[1], 16) + half, 2**OFFSET_BITS)
    return buffer, offset - half
