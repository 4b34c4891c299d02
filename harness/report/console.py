"""Shows a run as it goes: with a progress bar on a terminal, and as plain lines in a log."""

import sys
import textwrap
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
from pitchspec.harness.model.wording import counted, detail_lines, finding_lines, outcome_lines, printable, verdict_line

from . import digest
from .changes import Change, state

QUIET_SECONDS = 20
"""The longest that a log goes without a line."""

_WIDTH = 118
_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow", "error": "bold magenta"}
_STYLES |= {"regression": _STYLES["failed"], "fixed": _STYLES["passed"]}


class Display(Observer):
    def __init__(self, as_table: bool = False, verbose: bool = False, stderr: bool = False) -> None:
        """`as_table` holds passes back for a table after the findings. `verbose` says all of each result as it ends."""
        self._console, self._verbose = Console(highlight=False, soft_wrap=True, stderr=stderr), verbose
        self._as_table = as_table and not verbose
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._progress = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._bar = self._progress.add_task("", total=None)
        self._expected: Counter[tuple[str, str]] = Counter()
        self._finished: dict[tuple[str, str], list[Result]] = defaultdict(list)
        self._devices: list[str] = []
        """The lines that name the devices, until they are printed."""
        self._names_devices = False
        self._activity, self._last_line, self._is_over = "starting", time.monotonic(), threading.Event()

    def __enter__(self) -> Self:
        if self._progress.disable:
            threading.Thread(target=self._break_silences, daemon=True).start()
        else:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        if not self._progress.disable:
            self._progress.stop()

    def _break_silences(self) -> None:
        while not self._is_over.wait(self._last_line + QUIET_SECONDS - time.monotonic()):
            if time.monotonic() >= self._last_line + QUIET_SECONDS:
                self._log(self._activity)

    def _log(self, text: str) -> None:
        """Shows progress, which goes to standard error so that a saved output holds the report alone."""
        ended = sum(len(self._finished.get(row, ())) >= count for row, count in self._expected.items())
        self._last_line = time.monotonic()
        print(printable(f"[{ended}/{len(self._expected)}] {text}"), file=sys.stderr, flush=True)

    def _say(self, text: str, style: str = "", word: str = "") -> None:
        """The style is that of the `word` before the text, if there is one."""
        self.name_devices()
        self._console.print(
            Text.assemble((f"{word:8}", style), printable(text)) if word else Text(printable(text), style)
        )
        self._last_line = time.monotonic()

    def name_devices(self) -> None:
        waiting, self._devices = self._devices, []
        for line in waiting:
            self._console.print(Text(printable(line), "dim"))

    def _show(self, result: Result, details: Iterable[str]) -> None:
        device = f" [{result.device}]" if self._names_devices and result.device else ""
        self._say(verdict_line(result) + device, _STYLES[result.status], result.status)
        for detail in details:
            self._say(f"        {detail}", "dim" if detail.startswith("covered:") else "")

    @contextmanager
    def preparing(self, library: str) -> Iterator[None]:
        """Shows a line while a library is prepared, which only the first time takes long enough."""
        self._activity = f"building {library}"
        notice = threading.Timer(3, self._say, [f"building {library}, which is kept for later runs", "dim"])
        notice.start()
        try:
            yield
        finally:
            notice.cancel()

    def began(self, report: Report, blanks: Sequence[Result]) -> None:
        self._names_devices, self._activity = len(report.devices) > 1, "working"
        self._devices = [f"device: {device['label']}, seed {report.seed}" for device in report.devices]
        self._expected = Counter(map(digest.row_name, blanks))
        self._progress.update(self._bar, total=len(blanks))
        if not self._is_alone:
            self.name_devices()

    @property
    def _is_alone(self) -> bool:
        return self._expected.total() == 1

    def found(self, result: Result, finding: Finding) -> None:
        """Shrinking and explaining may take long, and in an audit so may the op's other variants."""
        self._say(f"{result.name}: {finding.kind}: {finding.message}", "red", "found")

    def working(self, result: Result, doing: str = "checking") -> None:
        self._activity = printable(f"{doing} {result.name}, {counted(result.cases, 'case')} so far")
        if not self._progress.disable:
            self._progress.update(self._bar, description=self._activity)

    def building(self, result: Result) -> None:
        self.working(result, "building")

    def finished(self, result: Result) -> None:
        (ended := self._finished[row := digest.row_name(result)]).append(result)
        self._progress.advance(self._bar)
        if self._verbose or (result.status == "error" and "--allow" in result.reason):
            self._show(result, detail_lines(result, coverage=True))
        elif self._is_alone and result.status == "passed" and not result.unexpected_passes:
            devices, self._devices = self._devices, []  # The last line names it, so that a pass has only two.
            self._show(result, digest.unsaid_caveats(result))
            self._devices = devices
        elif self._is_alone:
            self._show(result, [*outcome_lines(result), *digest.unsaid_caveats(result)])
        elif not self._as_table or result.status in ("failed", "error") or result.known or result.unexpected_passes:
            self._show(result, outcome_lines(result))
        elif self._progress.disable and len(ended) == self._expected[row] and len(self._expected) > 1:
            self._log(f"{(whole := digest.summed(row[0], ended)).status} {verdict_line(whole)}")

    def updated(self, summary: str) -> None:
        self._say(summary)

    def ended(self, report: Report) -> None:
        shown = {(result.name, result.device) for some in self._finished.values() for result in some}
        for result in report.results if report.partial else ():
            if result.findings and (result.name, result.device) not in shown:  # Its check was cut short.
                self._show(result, outcome_lines(result))
        if not (self._verbose or self._is_alone):
            self._sum_up([result for some in self._finished.values() for result in some])
        for warning in report.warnings:
            self._say(f"warning: {warning}", "yellow")
        if report.results or not report.error:
            devices, self._devices = self._devices, []
            self._say("; ".join([summary_line(report), *devices]), "bold")
        for trouble in filter(None, (report.error, report.refusal)):
            print(f"error: {printable(trouble)}", file=sys.stderr)

    def _sum_up(self, results: Sequence[Result]) -> None:
        if self._as_table and any(result.status in ("failed", "error") for result in results):
            self._say("")
        for row, names in digest.rows(results) if self._as_table else ():
            self._show(row, textwrap.wrap(", ".join(names), _WIDTH - 8))
        for line in digest.caveats_once(results):
            if self._as_table or not line.startswith("skipped:"):
                self._say(line)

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
        self._say(result.name, _STYLES["failed"], "failed")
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
