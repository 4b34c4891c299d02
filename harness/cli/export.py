"""`pitchspec export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from .options import Device, with_header_flags


@with_header_flags
def export(
    header: dict[str, object],
    case: Annotated[str, typer.Option(metavar="LINE", help="The case, as a finding gives it.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE | LIBRARY]", help="Leave it out for a suite's case.")
    ] = None,
    checkout: Annotated[Path | None, typer.Argument(metavar="[PATH]", help="A library's source, as for audit.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.c", help="By default, standard output.")
    ] = None,
    device: Device = None,
) -> None:
    """Turn a case into one C file that needs only an OpenCL loader. The flags from --op on are those of check."""
    import sys

    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.audits.audit import Audit, library_checks
    from pitchspec.harness.model.case import Case
    from pitchspec.harness.model.wording import printable
    from pitchspec.harness.report.output import REPRODUCER, Output
    from pitchspec.harness.report.reproducer import how_to_run, reproducer
    from pitchspec.harness.runs.configuration import settings_from
    from pitchspec.harness.runs.runner import Observer, Runner
    from pitchspec.harness.runs.tasks import Check
    from pitchspec.harness.subjects.libraries import entry_points_by_name
    from pitchspec.harness.suites import check_for_case

    target = Output(output, REPRODUCER) if output else None
    is_library = file and (checkout or (not file.is_file() and str(file).lower() in entry_points_by_name()))
    if header and (is_library or not file):
        raise CannotCheck("header flags need a kernel file; the case line of a suite or a library says all there is")
    settings, parsed = settings_from({"device": device}, Path.cwd()), Case.parse(case)
    with Runner(settings) as runner:
        checks: Sequence[Check]
        if is_library:
            checks = library_checks(Audit(str(file), checkout), parsed, Observer())
        else:
            checks = [Check(path=file, header=header) if file else check_for_case(parsed, settings.seed)]
        made = reproducer(checks, parsed, next(iter(runner.backends.values())))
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
