"""`pitchspec export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from .options import Device, Gpu, with_header_flags


@with_header_flags
def export(
    header: dict[str, object],
    case: Annotated[str, typer.Option(metavar="LINE", help="The case, as a finding gives it.")],
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE | LIBRARY [PATH] | -- COMMAND...]", help="What was checked; none for a suite."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.c", help="By default, standard output.")
    ] = None,
    api: Annotated[bool, typer.Option("--api", help="Call the library itself, as a bug report would.")] = False,
    device: Device = None,
    gpu: Gpu = None,
) -> None:
    """Turn a case into one C file that needs only an OpenCL loader."""
    import sys

    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.audits.audit import Audit, library_checks
    from pitchspec.harness.model.case import LAUNCH, Case
    from pitchspec.harness.model.observer import Observer
    from pitchspec.harness.model.wording import printable
    from pitchspec.harness.programs.capture import captured
    from pitchspec.harness.report.launch_file import launch_file
    from pitchspec.harness.report.output import REPRODUCER, Output
    from pitchspec.harness.report.reproducer import how_to_run, library_program, reproducer
    from pitchspec.harness.runs.configuration import settings_from
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.tasks import Check
    from pitchspec.harness.subjects.libraries import entry_points_by_name, is_file
    from pitchspec.harness.suites import check_for_case

    target = Output(output, REPRODUCER) if output else None
    parsed, write = Case.parse(case), target.write if target else sys.stdout.write
    if parsed.op == LAUNCH and not {"key", "mistake"}.isdisjoint(dict(parsed.settings)):
        write(launch_file(captured(parsed, words or (), gpu)))
        print(printable(how_to_run(output or Path("FILE.c"), "pitchspec sanitize -- ")), file=sys.stderr)
        return
    file, checkout, *more = (*map(Path, words or ()), None, None)
    if any(more):
        raise CannotCheck("give one kernel file, or a library and its path")
    is_library = file and (
        checkout or is_file(str(file)) or (not file.is_file() and str(file).lower() in entry_points_by_name())
    )
    if header and (is_library or not file):
        raise CannotCheck("header flags need a kernel file; the case line of a suite or a library says all there is")
    if api and not is_library:
        raise CannotCheck("--api needs the name of a library")
    if api:
        write(library_program(library_checks(Audit(str(file), checkout, gpu=gpu), parsed, Observer()), parsed))
        return
    settings = settings_from({"device": device}, Path.cwd())
    with Runner(settings) as runner:
        checks: Sequence[Check]
        if is_library:
            checks = library_checks(Audit(str(file), checkout, gpu=gpu), parsed, Observer())
        else:
            checks = [Check(path=file, header=header) if file else check_for_case(parsed, settings.seed)]
        made = reproducer(checks, parsed, next(iter(runner.backends.values())))
    write(made.text)
    verdict = (
        f"{made.fault.kind}: {made.fault.message}" if made.fault else "the case passes, with its sizes compiled in"
    )
    if made.unseen:
        verdict = f"the results are right, so the file cannot show the sanitizer's {made.unseen.kind}"
    print(printable(f"on {made.device}, {verdict}"), file=sys.stderr)
    print(printable(how_to_run(output or Path("FILE.c"))), file=sys.stderr)
