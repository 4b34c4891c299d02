"""Reads Oclgrind's log, and moves LLVM assembly out of it and into it. Its findings go to standard error."""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .errors import BuildError
from .launch import Program
from .lowering import ASSEMBLY_OPTIONS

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
_EXCHANGES = "<sub_groups.h>"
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
            # A lane may offer a value that it never set. That stays marked, and is reported if the kernel uses it.
            if kind == "uninitialised_value" and "written" in match[1] and _EXCHANGES in dict(places):
                continue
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


def assembly(program: Program, compile_: Callable[[Program], object]) -> str:
    """Oclgrind dumps it in /tmp under a name that it does not tell, beside a copy of the source."""
    mark = f"// {uuid.uuid4()}\n".encode()
    os.environ["OCLGRIND_DUMP_SPIR"], mask = "1", os.umask(0o077)
    try:
        compile_(Program(mark.decode() + program.text, program.options))
        return next(_dumps(mark)).with_suffix(".ll").read_text()
    except (OSError, StopIteration):
        raise BuildError("Oclgrind could not write to /tmp, which it must to compute in half") from None
    finally:
        del os.environ["OCLGRIND_DUMP_SPIR"]
        os.umask(mask)
        for path in list(_dumps(mark)):
            for suffix in (".cl", ".ll", ".bc"):
                path.with_suffix(suffix).unlink(missing_ok=True)


def _dumps(mark: bytes) -> Iterator[Path]:
    for path in filter(Path.is_file, Path("/tmp").glob("oclgrind_*.cl")):
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(mark)) == mark:
                yield path


@contextmanager
def placed(program: Program) -> Iterator[None]:
    """Meanwhile a program that is assembly lies where Oclgrind looks for it."""
    if program.options != ASSEMBLY_OPTIONS:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("input.cl").write_text(program.text)
        yield
