"""Turns what the driver reports into findings, one for each cause, whichever process or launch shows it."""

import shlex
import zlib
from collections.abc import Hashable, Iterator, Sequence

from pitchspec.device.causes import Cause, Use
from pitchspec.device.launch import Report
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.layer.resident import Broken
from pitchspec.device.sanitizer.reports import misleads, with_work_items
from pitchspec.harness.model.case import LAUNCH, Case
from pitchspec.harness.model.result import Finding

from .sources import Line, Sources

_STRAYS = ("invalid_write", "invalid_read", "invalid_access")


class Causes:
    def __init__(self, sources: Sources, command: Sequence[str], flags: Sequence[str]) -> None:
        self._sources, self._command, self._flags = sources, command, flags
        self._seen: set[Hashable] = set()

    def _is_new(self, marks: set[Hashable]) -> bool:
        """Two findings that share a mark have one cause."""
        is_new = self._seen.isdisjoint(marks)
        self._seen |= marks
        return is_new

    def _finding(self, kind: str, message: str, case: Case, details: Sequence[str], source: str = "") -> Finding:
        kernels = [str(value) for key, value in case.settings if key == "kernel"]
        only = [word for kernel in kernels for word in ("--kernel", kernel)]
        replay = shlex.join(["pitchspec", "sanitize", *self._flags, *only, "--", *self._command])
        return Finding(
            kind=kind,
            message=message,
            case=str(case),
            source=source,
            diagnosis=[*details],
            replay=replay,
            kernels=kernels,
        )

    def of_host(self, mistake: Mistake) -> Iterator[Finding]:
        if self._is_new({mistake.cause}):
            call = ("mistake", f"m{zlib.crc32(repr(mistake.cause).encode()):08x}")
            case = Case(LAUNCH, (("kernel", mistake.kernel), call) if mistake.kernel else (call,))
            yield self._finding(mistake.kind, mistake.text, case, mistake.details)

    def of_kernel(self, broken: Broken) -> Iterator[Finding]:
        launch = broken.launch
        case = Case(LAUNCH, (("kernel", launch.kernel), ("key", launch.key), ("number", launch.number)))
        for report in _causes(broken.reports):
            lines = [line for place in report.places if (line := self._sources.line(launch.units, place))]
            if self._is_new(_marks(report, launch.kernel, lines)):
                source = "\n".join(dict.fromkeys(map(str, lines)))
                yield self._finding(report.kind, with_work_items(report), case, launch.details, source)


def _causes(reports: Sequence[Report]) -> Iterator[Report]:
    """Leaves out what follows from another report of the same launch."""
    is_out_of_step = any(misleads(report) and report.use is None for report in reports)
    raced = {report.name for report in reports if report.kind == "data_race"}
    misled = {report.places[:1] for report in reports if report.use == Use.address}
    for report in reports:
        follows = {
            "data_race": is_out_of_step or report.places[:1] in misled,
            "uninitialised_value": is_out_of_step or report.name in raced,
            **dict.fromkeys((*_STRAYS, "misaligned"), report.places[:1] in misled),
        }
        if not follows.get(report.kind):
            yield report


def _marks(report: Report, kernel: str, lines: Sequence[Line]) -> set[Hashable]:
    """A line is known by its place, and by its text in a kernel of that name, whose source a host may write anew."""
    if report.cause == Cause.unwritten:
        return {(report.cause, kernel, report.name)}
    sort = "stray" if report.kind in _STRAYS else report.kind, report.name if report.kind == "data_race" else ""
    own = lines[-1:] if report.use else lines  # The last of an undefined value's is its origin.
    places = {(sort, line.name, line.number) for line in own}
    texts = {(sort, kernel, line.text.strip(), line.number if line.path else 0) for line in own}
    return {*places, *texts} or {(sort, kernel, report.text)}
