"""`pitchspec export`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Device, with_header_flags


@with_header_flags
def export(
    header: dict[str, object],
    case: Annotated[str, typer.Option(metavar="LINE", help="The case, as a finding gives it.")],
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Leave it out for a suite's case.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.c", help="By default, standard output.")
    ] = None,
    device: Device = None,
) -> None:
    """Turn a case into one C file that needs only an OpenCL loader. The flags from --op on are those of check."""
    import sys

    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.model.case import Case
    from pitchspec.harness.model.wording import printable
    from pitchspec.harness.report.output import REPRODUCER, Output
    from pitchspec.harness.report.reproducer import how_to_run, reproducer
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.settings import settings_from
    from pitchspec.harness.runs.suites import check_for_case
    from pitchspec.harness.runs.tasks import Check

    target = Output(output, REPRODUCER) if output else None
    if header and not file:
        raise CannotCheck("header flags need a kernel file; a suite's case line says all that is needed")
    settings = settings_from({"device": device}, Path.cwd())
    with Runner(settings) as runner:
        check = Check(path=file, header=header) if file else check_for_case(Case.parse(case), settings.seed)
        made = reproducer(check, Case.parse(case), next(iter(runner.backends.values())))
    if target:
        target.write(made.text)
    else:
        print(made.text, end="")
    verdict = (
        f"{made.fault.kind}: {made.fault.message}" if made.fault else "the case passes, with its sizes compiled in"
    )
    if made.unseen:
        verdict = f"the results are right, so the file cannot show the sanitizer's {made.unseen.kind}"
    print(printable(f"on {made.device}, {verdict}"), file=sys.stderr)
    print(printable(how_to_run(output or Path("FILE.c"))), file=sys.stderr)
