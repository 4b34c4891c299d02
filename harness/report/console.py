"""Shows a run as it goes: with a progress bar on a terminal, and as plain lines in a log."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from pitchspec.harness.model.file_coverage import shares
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.model.report import Report, summary_line
from pitchspec.harness.model.result import Finding, Result
from pitchspec.harness.model.wording import counted, detail_lines, finding_lines, printable, verdict_line

from .changes import Change, state

QUIET_SECONDS = 20

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow", "error": "bold magenta"}
_STYLES |= {"regression": _STYLES["failed"], "fixed": _STYLES["passed"]}


class Display(Observer):
    def __init__(self, detailed: bool = False, stderr: bool = False) -> None:
        self._console, self._detailed = Console(highlight=False, soft_wrap=True, stderr=stderr), detailed
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._progress = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._bar = self._progress.add_task("", total=None)
        self._names_devices = False
        self._shown: set[tuple[str, str]] = set()
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if not self._progress.disable:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    @contextmanager
    def preparing(self, library: str) -> Iterator[None]:
        """Shows a line while a library is prepared, which only the first time takes long enough."""
        notice = threading.Timer(3, self._say, [f"building {library}, which is kept for later runs", "dim"])
        notice.start()
        try:
            yield
        finally:
            notice.cancel()

    def began(self, report: Report, blanks: Sequence[Result]) -> None:
        self._names_devices = len(report.devices) > 1
        for device in report.devices:
            self._say(f"device: {device['label']}, seed {report.seed}", "dim")
        self._progress.update(self._bar, total=len(blanks))

    def found(self, result: Result, finding: Finding) -> None:
        """Shrinking and explaining may take long, and in an audit so may the op's other variants."""
        self._console.print(
            Text.assemble(("found   ", "red"), printable(f"{result.name}: {finding.kind}: {finding.message}"))
        )
        self._last_line = time.monotonic()

    def working(self, result: Result) -> None:
        if not self._progress.disable:
            self._progress.update(self._bar, description=printable(f"{counted(result.cases, 'case')}  {result.name}"))

    def building(self, result: Result) -> None:
        """A log has no bar, and gets a line now and then."""
        text = printable(f"building  {counted(result.cases, 'case')} so far  {result.name}")
        if not self._progress.disable:
            self._progress.update(self._bar, description=text)
        elif time.monotonic() - self._last_line > QUIET_SECONDS:
            self._last_line = time.monotonic()
            print(text, file=sys.stderr, flush=True)

    def finished(self, result: Result) -> None:
        self._shown.add((result.name, result.device))
        line = verdict_line(result) + (f" [{result.device}]" if self._names_devices and bool(result.device) else "")
        self._console.print(Text.assemble((f"{result.status:8}", _STYLES[result.status]), printable(line)))
        for detail in detail_lines(result, coverage=self._detailed, brief=not self._detailed):
            self._say(f"        {detail}", "dim" if detail.startswith("covered:") else "")
        self._progress.advance(self._bar)
        self._last_line = time.monotonic()

    def updated(self, summary: str) -> None:
        self._say(summary)

    def ended(self, report: Report) -> None:
        for result in report.results if report.partial else ():
            if result.findings and (result.name, result.device) not in self._shown:  # Its check was cut short.
                self.finished(result)
        for warning in report.warnings:
            self._say(f"warning: {warning}", "yellow")
        if report.results or not report.error:
            self._say(summary_line(report), "bold")
        for trouble in filter(None, (report.error, report.refusal)):
            print(f"error: {printable(trouble)}", file=sys.stderr)

    def compared(self, old: Report, new: Report, changes: Sequence[Change]) -> None:
        for side, report in (("old", old), ("new", new)):
            labels = ", ".join(device.get("label", "") for device in report.devices) or "no device"
            self._say(f"{side}: {labels}; {summary_line(report)}", "dim")
        for kind, before, after in changes:
            result = after or before
            assert result
            device = f" [{result.device}]" if len(old.devices) > 1 or len(new.devices) > 1 else ""
            line = printable(f"{result.name}{device}: {state(before)} -> {state(after)}")
            self._console.print(Text.assemble((f"{kind:12}", _STYLES.get(kind, "yellow")), line))
            for detail in detail_lines(result) if kind == "regression" else ():
                self._say(f"{'':12}{detail}")
        counts = Counter(change.kind for change in changes)
        words = [counted(counts.pop("regression", 0), "regression"), *(f"{n} {kind}" for kind, n in counts.items())]
        self._say(", ".join(words), "bold")


class ProgramDisplay(Display):
    """For a user's program, which has standard output to itself. Its kernels that pass are only counted."""

    def __init__(self) -> None:
        super().__init__(stderr=True)

    def found(self, result: Result, finding: Finding) -> None:
        self._console.print(Text.assemble(("failed  ", _STYLES["failed"]), printable(result.name)))
        for line in finding_lines(replace(finding, kernels=[])):
            self._say(f"        {line}")

    def ended(self, report: Report) -> None:
        for result in report.results:
            if result.status in ("skipped", "error") or result.known or result.unexpected_passes:
                for line in detail_lines(replace(result, findings=[])):
                    self._say(f"{result.name}: {line}", "yellow")
        for warning in report.warnings:
            self._say(f"warning: {warning}", "yellow")
        launches, kernels = sum(result.cases for result in report.results), sum(bool(r.cases) for r in report.results)
        parts = [
            counted(len(report.findings), "finding") if report.findings else "no finding",
            f"{launches} launch{'' if launches == 1 else 'es'} of {counted(kernels, 'kernel')}",
            shares(report.files),
            "the run is not complete" * report.partial,
        ]
        self._say(f"pitchspec: {'; '.join(filter(None, parts))}", "bold")
        if report.error:
            print(f"error: {printable(report.error)}", file=sys.stderr)
