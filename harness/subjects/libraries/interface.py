"""What a library's folder declares. It maps ops to the library's API, and describes no kernel and no launch."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pitchspec.device.layer.stand_in import DEFAULT, StandIn, find_gpu
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.host import Transcript
from pitchspec.harness.model.op import Op
from pitchspec.harness.subjects.strided import Strided


@dataclass(frozen=True)
class Routine:
    """One way to call the library. The report has one result for each name."""

    name: str
    op: Op | str
    call: Callable[[Any, Values, Mapping[str, Strided]], None]
    """Is given the session, the case's settings and its operands, in whose memory it leaves all that the library did.

    It raises `Declined` for a case that the library does not take.
    """
    header: Mapping[str, str] = field(default_factory=dict)
    """Keys of a kernel's header, such as `dtypes`, `tensor_views` and `precondition`."""
    _: KW_ONLY
    aliases: Sequence[str] = ()
    """Further names for `--op`, which takes the op's too."""
    tag: str = ""
    """Tells it from another routine of the same op and types, in a case line."""
    share: float = 1.0
    """A factor on the library's."""
    fused: bool = False
    """Whether it chains other routines to reach one fused kernel. If any case is fused, the others are skipped."""
    for_gpu: Callable[[StandIn], bool] | None = None
    """Says whether it is meant for a stand-in, if it is not for all."""
    left_out: str = ""
    """The calls that the library may take, and that it never makes. That is a limitation of each result."""
    large_cases: Sequence[Values] = ()
    """The settings of cases from real use that are too large to be drawn. Each is run if it reaches a new kernel.

    With `launch` as `dry`, the host is only called, with no data, so the case may be too large to compute as well.
    """

    def suits(self, gpu: StandIn) -> bool:
        return not self.for_gpu or self.for_gpu(gpu)


class Installation(NamedTuple):
    version: str
    """The version in the report. It must differ between hosts that may choose their kernels differently."""
    location: Path | None = None
    kernels: Path | None = None
    """The folder of its `.cl` files, if it reads them as it runs."""
    host_files: tuple[Path, ...] = ()
    """Glob patterns for the files that its host is built from. By default, all source files of the checkout."""
    fingerprint: str = ""
    """Differs whenever the host may act differently. With one, an audit reuses the results that no edit can affect."""


class HostFunction(NamedTuple):
    file: Path
    lines: range
    address: int

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.lines.start}"


@dataclass(frozen=True, kw_only=True)
class Library:
    routines: Sequence[Routine]
    install: Callable[[Path | None], Installation] = lambda path: Installation("")
    """Finds or builds it, given the command's PATH. It raises `CannotCheck`, naming what is missing."""
    extends: str = ""
    """A built-in library to add the routines to. It gives all else but their `header`."""
    open: Callable[[Installation], Any] = lambda installation: None
    """Gives the session. It is called in a process whose only OpenCL device is the stand-in."""
    transcribe: Callable[[Any, Callable[[Any], None], Mapping[str, Strided]], Transcript] | None = None
    """Is given the session, a function that makes a routine's call with a session, and that call's operands."""
    lacking: Callable[[Any], Collection[str]] | None = None
    """Is given the session, and names the ops that the library runs and that have no routine."""
    host_functions: Callable[[Installation], Sequence[HostFunction]] | None = None
    """Gives those functions of the host that `has_run` knows, so that `--since` can follow an edit of one."""
    has_run: Callable[[Any, HostFunction], bool] | None = None
    """Is given the session, and says whether the function has run since it was last asked."""
    install_for: Callable[[Path | None, StandIn], Installation] | None = None
    """Takes the place of `install`, if the library is built differently for some GPUs."""
    header: Mapping[str, str] = field(default_factory=dict)
    """Defaults for the routines' own."""
    stand_in: StandIn = field(default_factory=lambda: find_gpu(DEFAULT))
    second_opinion: Callable[[Installation], Any] | None = None
    """Gives a session of the library's CPU backend."""
    kernel_suffix: str = ""
    """A regular expression for what the host adds to a kernel's name."""
    compiles_sizes: bool = False
    """Whether each new shape costs a build, so that cases had better share theirs."""
    survives_fork: bool = False
    """Whether its host works in a forked copy of its process. A crash then costs no new start."""
    share: float = 0.1
    """The part of the run's examples that each variant gets."""

    def kernel_name(self, entry: str) -> str:
        return re.sub(f"(?:{self.kernel_suffix})$", "", entry)
