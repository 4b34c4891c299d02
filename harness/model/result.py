"""What a check finds. These plain values are what the JSON report holds, field for field."""

from dataclasses import dataclass, field
from typing import Literal

from .rules import RULES

Status = Literal["passed", "failed", "skipped", "error"]
GRAVEST_FIRST: tuple[Status, ...] = ("failed", "error", "passed", "skipped")

MAX_MARKED = 256
INTERRUPTED = "the run was interrupted"


@dataclass(frozen=True, kw_only=True)
class Marks:
    """The buffer in which a fault shows: enough to build its `Tensor`, and the slots that are wrong."""

    operand: str
    layout: str
    shape: dict[str, int]
    lower: dict[str, int]
    upper: dict[str, int]
    dtype: str
    wrong: list[int]
    """The first `MAX_MARKED` offsets. One that is negative, or past the span, lies outside the buffer."""
    axis_names: dict[str, str] = field(default_factory=dict)
    """The op's name for each of the layout's axes that it uses."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: str
    message: str
    case: str
    """The line that `--case` takes."""
    detector: str = ""
    source: str = ""
    """`file:line: text`, where it is known."""
    diagnosis: list[str] = field(default_factory=list)
    """Statements that were each verified by running or recomputing."""
    replay: str = ""
    """A shell command."""
    marks: Marks | None = None
    kernels: list[str] = field(default_factory=list)
    """The kernels that an audit's case launches."""
    rule: str = ""
    """The label of the rule that is broken, which follows from the kind."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", RULES[self.kind].label if self.kind in RULES else self.rule)


@dataclass(frozen=True, kw_only=True)
class FileCoverage:
    """How often the sanitizer ran each line and each branch of a file."""

    name: str
    """The name by which findings quote it."""
    path: str
    """The path, which is relative if the file lies under the working folder."""
    text: str = ""
    lines: dict[int, int]
    """The count of each line that has code."""
    branches: dict[int, list[list[int]]]
    """For each condition of a line, how often it held and did not. A switch has a count for each case."""


@dataclass(kw_only=True)
class Result:
    """The verdict on one variant of one kernel, on one device."""

    name: str
    status: Status
    cases: int = 0
    """The distinct cases that were launched and compared."""
    sanitized: int = 0
    """The number of cases that the sanitizer judged."""
    reused: int = 0
    """The number of cases that an earlier audit ran, since which nothing has changed that they depend on."""
    findings: list[Finding] = field(default_factory=list)
    reason: str = ""
    """Why it was skipped, or could not be checked. It may hold a compiler's log."""
    device: str = ""
    kernel: str = ""
    """The file's name, which its variants share."""
    suite: str = ""
    op: str = ""
    formats: dict[str, str] = field(default_factory=dict)
    """`dtype:layout`, by operand."""
    detectors: dict[str, int] = field(default_factory=dict)
    """The cases that each ran."""
    not_run: dict[str, str] = field(default_factory=dict)
    """Why a detector could not run."""
    coverage: dict[str, str] = field(default_factory=dict)
    files: list[FileCoverage] = field(default_factory=list)
    allowances: list[str] = field(default_factory=list)
    """What the kernel declared that makes the check weaker than the default."""
    limitations: list[str] = field(default_factory=list)
    """Each way in which the check was weaker than the default, as `name: reason`. The two fields above are in it."""
    warnings: list[str] = field(default_factory=list)
    known: list[Finding] = field(default_factory=list)
    """Pinned failures that still fail. They make the result a skip, unless there is a finding."""
    unexpected_passes: list[str] = field(default_factory=list)
    """Pinned case lines that no longer fail."""
    seconds: float = 0.0
    kernels: list[str] = field(default_factory=list)
    """The kernels that an audit's cases launched."""
    unreached: list[str] = field(default_factory=list)
    """The other kernels that the host made. They move to the report's list when the audit ends."""
    kernel_files: dict[str, list[str]] = field(default_factory=dict)
    """The files behind each kernel that was launched, which an audit needs until it ends."""
