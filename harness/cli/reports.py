"""`pitchspec compare` and `pitchspec merge`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pitchspec.harness.model.settings import REPORTS

from .options import with_flags


def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD.json")], new: Annotated[Path, typer.Argument(metavar="NEW.json")]
) -> None:
    """List regressions and fixes between two runs, or two devices. Exit 1 on a regression."""
    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.model.report import shortcoming
    from pitchspec.harness.report.changes import changes
    from pitchspec.harness.report.console import Display
    from pitchspec.harness.report.stored import read_report

    before, after = read_report(old), read_report(new)
    found = changes(before, after)
    Display().compared(before, after, found)
    if any(change.kind == "regression" for change in found):
        raise typer.Exit(1)
    if reason := shortcoming(after):
        raise CannotCheck(f"{new} may hide regressions: {reason}")
    if {result.name for result in before.results}.isdisjoint(result.name for result in after.results):
        raise CannotCheck("the reports have no kernel in common; name the files in the same way in both runs")


@with_flags(*REPORTS, "verbose")
def merge(flags: dict[str, Any], files: Annotated[list[Path], typer.Argument(metavar="REPORT.json...")]) -> None:
    """Join the JSON reports of a run's shards. The exit status is that of the whole run."""
    from pitchspec.harness.report.console import Display
    from pitchspec.harness.report.files import ReportFiles
    from pitchspec.harness.report.merging import merged_files

    outputs = ReportFiles(**flags)
    report, display = merged_files(files, flags.get("json")), Display(True, "verbose" in flags)
    outputs.write(report)
    display.began(report, report.results)
    for result in report.results:
        display.finished(result)
    display.ended(report)
    raise typer.Exit(report.exit_status)
