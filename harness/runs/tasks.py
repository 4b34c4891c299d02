"""The units of work. They are plain values, so that they can be sent to another process."""

import dataclasses
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import ClassVar, NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import load_source, read_text
from pitchspec.device.source.preprocessor import all_branches
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import skipped
from pitchspec.harness.model.op import Op
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.subjects.header.comments import Entry, read_header
from pitchspec.harness.subjects.header.keys import KEYS
from pitchspec.harness.subjects.kernel.kernel import Kernel
from pitchspec.harness.subjects.kernel.load import load_kernels
from pitchspec.harness.subjects.kernel.mistakes import WrongHeader
from pitchspec.reference import SpecError
from pitchspec.reference.errors import unknown

from .earlier import EarlierResults

Header = Mapping[str, object]
"""Header keys with their values. A list stands for a repeated flag."""


class Focus(NamedTuple):
    """The kernels of a library that a search is spent on."""

    kernels: frozenset[str]
    """Empty for any."""
    files: frozenset[str] | None
    has_host: bool = False
    """Whether the host may notice the edit, so that a call may now abort, or launch nothing."""

    def wants(self, kernel: str, files: frozenset[str]) -> bool:
        if not kernel:
            return self.has_host
        return (not self.kernels or kernel in self.kernels) and (self.files is None or bool(files & self.files))


@dataclass(frozen=True, kw_only=True)
class Check:
    """A kernel file to be checked. A suite is a function from a seed to some of these."""

    path: Path
    name: str | None = None
    """A suite's checks have one, by which `pitchspec run --case` finds them again; it may not depend on the seed."""
    header: Header = field(default_factory=dict)
    """Header lines, as if given by flags."""
    cases: Sequence[Case] = ()
    """If there are any, those that the kernel takes are run in place of a search."""
    first_cases: Sequence[Case] = ()
    """Run before the search, for what a small share of examples might miss."""
    share: float = 1.0
    """The part of the run's examples that each variant gets."""
    detectors: Sequence[str] = ()
    """The detectors to run. An empty list means all."""
    on_request: bool = False
    """Whether it runs only if its suite is named, or with `--all`."""
    suite: str = ""
    """Filled in by `run`."""
    plans_launches: ClassVar[bool] = True
    """Whether its first build can be known before its turn."""

    def flags(self) -> list[Entry]:
        """Gives the header's entries, each with its flag as its origin."""
        return list(self._flags())

    def _flags(self) -> Iterator[Entry]:
        for key, given in self.header.items():
            if key not in KEYS:
                raise CannotCheck(unknown("header key", key, KEYS))
            flag = f"--{key.replace('_', '-')}"
            if isinstance(given, Op):
                yield Entry(key, f"{given.file}:{given.name}", flag, given=given)
            elif isinstance(given, FunctionType):
                yield Entry(key, f"{given.__code__.co_filename}:{given.__name__}", flag, given=given)
            elif not isinstance(given, list | tuple):
                yield Entry(key, str(given).strip(), flag)
            elif key in ("defines", "include"):
                yield from (Entry(key, str(item).strip(), f"-{key[0].upper()}", whole=True) for item in given)
            else:
                yield Entry(key, ", ".join(map(str, given)).strip(), flag)

    def subjects(self) -> Sequence[Subject]:
        return self.kernels()

    def share_of(self, subject: Subject) -> float:
        return self.share * subject.share

    @property
    def focus(self) -> Focus | None:
        return None

    @property
    def earlier(self) -> EarlierResults | None:
        return None

    @property
    def is_users(self) -> bool:
        """Whether the user chose it, and it is not one of the many of a suite or a library."""
        return self.name is None

    def kernels(self) -> list[Kernel]:
        kernels = load_kernels(self.path, self.flags(), self.name)
        named = {"kernel": self.name} if self.name else {}
        return [dataclasses.replace(kernel, identity={**named, **kernel.identity}) for kernel in kernels]

    def replay_command(self, case: str, device: str | None) -> str:
        path = f"./{self.path}" if str(self.path).startswith("-") else str(self.path)
        flags = [word for entry in self._flags() for word in (entry.origin, entry.text)]
        words = ["run"] if self.name else ["check", path, *flags]
        return shlex.join(["pitchspec", *words, *(["--device", str(device)] if device else []), "--case", case])


@dataclass(frozen=True, kw_only=True)
class FunctionCheck(Check):
    """Its `path` is the function's name."""

    function: Callable[..., object]

    def subjects(self) -> Sequence[Subject]:
        from pitchspec.harness.subjects.function import function_subjects  # It imports the whole stand-in driver.

        return function_subjects(self.function, str(self.path), self.flags())

    def replay_command(self, case: str, device: str | None) -> str:
        return f"check({self.path}, ..., case={case!r})"


@dataclass(frozen=True)
class Task:
    """One variant of one check."""

    check: Check
    name: str
    variant: int


def tasks_of(check: Check) -> Iterator[tuple[Task, Subject] | Result]:
    """A file that cannot be read is a result at once."""
    try:
        subjects = check.subjects()
    except (CannotCheck, SpecError) as error:
        name = check.name or str(check.path)
        reasons = [
            str(error),
            *(_further_mistakes(error.rest[0]) if isinstance(error, WrongHeader) and error.rest else ()),
        ]
        yield Result(name=name, kernel=name, suite=check.suite, status="error", reason="\n".join(reasons))
    else:
        yield from ((Task(check, subject.name, number), subject) for number, subject in enumerate(subjects))


def _further_mistakes(subject: Subject) -> list[str]:
    try:
        Generator(CaseSpace(subject))
        return list(subject.mistakes_in_source())
    except (CannotCheck, SpecError) as error:
        return [str(error)]


def is_source(path: Path) -> bool:
    """macOS keeps a file's attributes in another beside it, whose name begins with `._`."""
    return path.suffix.lower() == ".cl" and not path.name.startswith("._") and path.is_file()


def has_header(path: Path) -> bool:
    """A header that is there but faulty counts, so that it is reported and not passed over."""
    try:
        return bool(read_header(path, read_text(path)))
    except CannotCheck:
        return True


def _may_define_kernel(path: Path) -> bool:
    try:
        code = all_branches(load_source([(path, read_text(path))])).code
    except CannotCheck:
        return True
    return not code.names.isdisjoint(("kernel", "__kernel", "KERNEL"))


def checks_of(paths: Iterable[Path], header: Header, cases: Sequence[Case] = ()) -> tuple[list[Check], list[Result]]:
    """A folder stands for the `.cl` files under it. Those without a header, such as includes, are skipped."""
    files, skips = [], []
    for path in paths:
        found = sorted(file for file in path.rglob("*") if is_source(file))
        if path.is_dir() and not found:
            raise CannotCheck(f"{path} holds no .cl file")
        for file in found if path.is_dir() else [path]:
            if not path.is_dir() or has_header(file):
                files.append(file)
            elif not _may_define_kernel(file):
                skips.append(Result(name=str(file), kernel=str(file), status="skipped", reason="it has no header"))
            elif header.keys() & {"op", "like"}:
                files.append(file)
            else:
                skips.append(skipped(str(file), "it has no header", kernel=str(file)))
    return [Check(path=file, header=header, cases=cases) for file in dict.fromkeys(files)], skips
