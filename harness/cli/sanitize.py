"""`pitchspec sanitize`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pitchspec.harness.model.settings import REPORTS

from .options import Gpu, with_flags

_FLAGS = ("known_failures", "update_known_failures", "strict", "allow", "time_budget", *REPORTS)


@with_flags(*_FLAGS)
def sanitize(
    flags: dict[str, Any],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Any program that uses OpenCL.")],
    gpu: Gpu = None,
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Report on this kernel alone. May be repeated.")
    ] = None,
) -> None:
    """Run a program on a stand-in GPU that checks its every launch."""
    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.model.result import Finding, Result
    from pitchspec.harness.programs.sanitize import Sanitizing
    from pitchspec.harness.report.console import ProgramDisplay
    from pitchspec.harness.report.files import ReportFiles
    from pitchspec.harness.runs.configuration import settings_from
    from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts
    from pitchspec.harness.user_code.inputs import note_inputs

    class Watched(ProgramDisplay):
        def found(self, result: Result, finding: Finding) -> None:
            files.write_so_far(report)
            super().found(result, finding)

    settings = settings_from(flags, Path.cwd())
    note_inputs(settings.known_failures)
    files, display = ReportFiles(**vars(settings)), Watched()
    report = (sanitizing := Sanitizing(command, gpu, kernel or (), settings)).report
    try:
        catch_interrupts()
        sanitizing.run(display)
    except KeyboardInterrupt:
        report.partial = True
    except CannotCheck as error:
        report.error = str(error)
    defer_interrupts()
    files.write(report)
    display.ended(report)
    raise typer.Exit(report.exit_status)
