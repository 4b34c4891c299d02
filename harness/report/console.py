"""Shows a run as it goes: with a progress bar on a terminal, and as plain lines in a log."""

import re
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..result import Report, Result
from ..runner import Observer
from .text import counted, detail_lines, summary_line, verdict_line

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow", "error": "bold magenta"}


def _plain(text: str) -> str:
    """Control characters in a file's name or a compiler's log must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


class Display(Observer):
    def __init__(self, coverage: bool) -> None:
        self._console, self._coverage = Console(highlight=False, soft_wrap=True), coverage
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._progress = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._bar = self._progress.add_task("", total=None)
        self._names_devices = False

    def __enter__(self) -> Self:
        if not self._progress.disable:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(_plain(text), style))

    def began(self, report: Report, results: int) -> None:
        self._names_devices = len(report.devices) > 1
        for device in report.devices:
            self._say(f"device: {device['label']}, seed {report.seed}", "dim")
        self._progress.update(self._bar, total=results)

    def working(self, result: Result) -> None:
        if not self._progress.disable:
            self._progress.update(self._bar, description=_plain(f"{counted(result.cases, 'case')}  {result.name}"))

    def finished(self, result: Result) -> None:
        line = verdict_line(result) + f" [{result.device}]" * (self._names_devices and bool(result.device))
        self._console.print(Text.assemble((f"{result.status:8}", _STYLES[result.status]), _plain(line)))
        for detail in detail_lines(result, self._coverage):
            self._say(f"        {detail}", "dim" if detail.startswith(("detectors:", "covered:")) else "")
        self._progress.advance(self._bar)

    def ended(self, report: Report) -> None:
        self._say(summary_line(report), "bold")
