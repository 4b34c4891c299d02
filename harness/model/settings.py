"""The one table of a run's settings. Flags, their help, `[tool.pitchspec]`, the API and pytest's options come of it.

It imports nothing heavy, since every pytest run and every `--help` reads it.
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pitchspec.device.errors import CannotCheck

MAX_JOBS = 256
REPORTS = ("json", "junit", "html", "lcov", "sarif")
Door = Literal["flag", "file", "api", "pytest"]
"""A way in which a setting can be given."""


class About(NamedTuple):
    help: str
    metavar: str = ""
    """What the help calls the value. A switch has none."""
    doors: tuple[Door, ...] = ("flag", "file", "api")


_EVERYWHERE: tuple[Door, ...] = get_args(Door)
_OF_COMMANDS: tuple[Door, ...] = ("flag", "file")
DEVICE_HELP = "Part of a device's name, or PLATFORM:DEVICE by number. By default PYOPENCL_CTX, or the best device."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    device: Annotated[tuple[str, ...], About(DEVICE_HELP, "TEXT", _EVERYWHERE)] = ()
    examples: Annotated[int, About("Cases for each kernel; a suite's get a share.", "N", _EVERYWHERE)] = 1000
    seed: Annotated[int, About("The same seed gives the same cases.", "N", _EVERYWHERE)] = 0
    case: Annotated[str | None, About("Run this one case.", "LINE", ("flag", "api"))] = None
    large: Annotated[bool, About("Add tensors past 2^24 elements.")] = False
    keep_going: Annotated[bool, About("After a fault, look for different ones.")] = False
    rerun: Annotated[bool, About("In an audit, reuse no result of an earlier run.")] = False
    require: Annotated[tuple[str, ...], About("Exit 2 if this detector cannot run.", "DETECTOR")] = ()
    strict: Annotated[bool, About("Exit 2 if a check has a limitation.", "", _EVERYWHERE)] = False
    allow: Annotated[tuple[str, ...], About("A limitation to accept.", "NAME", _EVERYWHERE)] = ()
    known_failures: Annotated[Path | None, About("Cases that are expected to fail.", "FILE", _EVERYWHERE)] = None
    update_known_failures: Annotated[bool, About("Write this run's faults into that file.", "", ("flag",))] = False
    shapes_from: Annotated[tuple[Path, ...], About("Add this model's layers as cases.", "MODEL.onnx")] = ()
    dims: Annotated[tuple[str, ...], About("Sizes for a model's named dimensions.", "NAME=N,...")] = ()
    jobs: Annotated[
        int, About("Check so many kernels at once. An audit takes the cores, up to 8.", "N", _OF_COMMANDS)
    ] = 1
    time_budget: Annotated[float | None, About("Share this time among the kernels.", "SECONDS")] = None
    shard: Annotated[str | None, About("Do the Ith of N shares of the work.", "I/N", ("flag",))] = None
    json: Annotated[Path | None, About("Write a JSON report.", "FILE", _OF_COMMANDS)] = None
    junit: Annotated[Path | None, About("Write a JUnit XML report.", "FILE", _OF_COMMANDS)] = None
    html: Annotated[Path | None, About("Write a self-contained HTML report.", "FILE", _OF_COMMANDS)] = None
    lcov: Annotated[Path | None, About("Write the kernels' line and branch coverage.", "FILE", _OF_COMMANDS)] = None
    sarif: Annotated[Path | None, About("Write a SARIF log, for GitHub and editors.", "FILE", _OF_COMMANDS)] = None
    verbose: Annotated[bool, About("Print each result in full, with what it covered.", "", _OF_COMMANDS)] = False

    def __post_init__(self) -> None:
        if self.examples < 1 or not 1 <= self.jobs <= MAX_JOBS:
            raise CannotCheck(f"examples must be at least 1, and jobs from 1 to {MAX_JOBS}")
        if self.time_budget is not None and not self.time_budget > 0:
            raise CannotCheck("the time budget must be more than 0 seconds")
        if self.update_known_failures and not self.known_failures:
            raise CannotCheck("--update-known-failures needs the file's name; add --known-failures FILE")
        self.part  # noqa: B018

    @property
    def part(self) -> tuple[int, int]:
        """The shard's number, from 1, and the number of shards."""
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", "1/1" if self.shard is None else self.shard)
        if not (match and 1 <= int(match[1]) <= int(match[2])):
            raise CannotCheck(f"a shard is I/N with I from 1 to N, not {self.shard!r}")
        return int(match[1]), int(match[2])

    @property
    def shards(self) -> list[str]:
        """The shard as a report names it."""
        return ["{}/{}".format(*self.part)] if self.shard else []


class Row(NamedTuple):
    name: str
    kind: Any
    """The type of its value, or of each of its values."""
    is_list: bool
    help: str
    metavar: str


def rows_for(door: Door) -> Iterator[Row]:
    """Gives the settings that can be given in this way."""
    for field in dataclasses.fields(Settings):
        declared, about = get_args(field.type)
        is_list = get_origin(declared) is tuple
        more = " May be repeated." if is_list else f" [{field.default}]" if declared is int else ""
        if door in about.doors:
            yield Row(field.name, next(iter(get_args(declared)), declared), is_list, about.help + more, about.metavar)
