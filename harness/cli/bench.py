"""`pitchspec bench`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Batches, Device, with_header_flags

_PROBLEM = "Settings such as 'y=64 x=4096', a benchdnn convolution, reorder:2x3x4x5 or gather:2x3x4x5:f=7."


@with_header_flags
def bench(
    header: dict[str, object],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .cl file.")],
    problem: Annotated[list[str] | None, typer.Option(metavar="TEXT", help=_PROBLEM)] = None,
    batch: Batches = None,
    device: Device = None,
    examples: Annotated[int, typer.Option(metavar="N", help="Cases for the check that comes first.")] = 200,
) -> None:
    """Check a kernel, then time it on each problem or a large case. The flags from --op on are as for check."""
    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.model.settings import Settings
    from pitchspec.harness.report.console import Display
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.tasks import Check

    from .bench_table import BenchTable, named_cases

    check = Check(path=file, header=header)
    problems, skips = named_cases(problem or (), batch or (), check)
    table = BenchTable(check, problems if problem or batch else None)
    with Runner(Settings(device=(device,) if device else (), examples=examples)) as runner, Display() as display:
        [(wanted, backends)] = runner.backends.items()
        if backends.main.device.sanitizer:
            raise CannotCheck("the sanitizer is no device, and its times mean nothing")
        report = runner.run([check], skips, display)
        display.name_devices()
    if report.passed and (failure := table.print(wanted)):
        report.results.append(failure)
        display.finished(failure)
    raise typer.Exit(report.exit_status)
