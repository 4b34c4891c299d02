"""Reads Oclgrind's log, and moves LLVM assembly out of it and into it. Its findings go to standard error."""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from .errors import BuildError
from .launch import Program, Report
from .lowering import ASSEMBLY_OPTIONS
from .source import Source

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
FORGIVEN = {
    "misaligned": "reads or writes a vector at a misaligned address",
    "lock_step": "counts on the lanes of a sub-group running in step",
}
_ENTITY = re.compile(r"entity: .*Local\((\d+),0,0\) Group(\(.*?\))")
_REPORT = re.compile(r"^(\S.*)\n((?:\t.*\n)+)", re.MULTILINE)
_PLACE = re.compile(r"At line (\d+)(?: \(column \d+\))? of (.+?):?$", re.MULTILINE)
_ADDRESS = re.compile(r"global memory address 0x([0-9a-f]+)")
_EXCHANGES = "<sub_groups.h>"
OFFSET_BITS = 48
"""An address is a buffer's number, followed by this many bits of offset."""


def gave_up(log: str) -> str | None:
    """Why the simulation stopped early, if it did. It then leaves wrong output behind."""
    match = re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", log)
    return match[1].strip() if match else None


def reports(log: str, source: Source | None = None, gpu_lanes: int | None = None) -> list[Report]:
    """The first report of each kind, causes first. Whatever names a kernel is a report, in known words or not.

    With `gpu_lanes`, what a GPU with such sub-groups forgives has a kind of its own, from `FORGIVEN`.
    """
    first: dict[str, Report] = {}
    for match in _REPORT.finditer(log):
        kind = next((kind for phrase, kind in _KINDS.items() if phrase in match[1]), _OTHER_KIND)
        if gpu_lanes and "not aligned" in match[1]:
            kind = "misaligned"
        elif gpu_lanes and kind == "data_race" and _in_one_sub_group(match[2], gpu_lanes):
            kind = "lock_step"
        if "\tKernel:" in match[2] and kind not in first:
            places = tuple(dict.fromkeys((file, int(line)) for line, file in _PLACE.findall(match[2])))
            # A lane may offer a value that it never set. That stays marked, and is reported if the kernel uses it.
            if kind == "uninitialised_value" and "written" in match[1] and _EXCHANGES in dict(places):
                continue
            text = re.sub(r"( at)? address 0x\w+", "", match[1])
            first[kind] = Report(kind, text, places, *_buffer_offset(match[1]), source.quoted(places) if source else "")
    return [first[kind] for kind in (*REPORTED_KINDS, *FORGIVEN) if kind in first]


def _in_one_sub_group(details: str, lanes: int) -> bool:
    """Where sub-groups are emulated, a work-group has one axis."""
    entities = [(int(item) // lanes, group) for item, group in _ENTITY.findall(details)]
    return len(entities) == 2 and entities[0] == entities[1]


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
