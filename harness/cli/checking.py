"""`pitchspec run`, `pitchspec check` and `pitchspec audit`."""

import gc
import sys
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Batches, Gpu, Problems, with_flags, with_header_flags

if TYPE_CHECKING:
    from pitchspec.harness.execute.backends import Backends
    from pitchspec.harness.model.observer import Observer
    from pitchspec.harness.model.report import Report
    from pitchspec.harness.model.result import Finding, Result
    from pitchspec.harness.model.settings import Settings
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.tasks import Check

Work = tuple[list["Check"], list["Result"]]
_MOST_JOBS = 8
"""The limit on the default number of jobs, since each takes about a gigabyte."""


@with_flags()
def run(
    flags: dict[str, Any],
    suites: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE]...", help="By default, the usual checks of all.")
    ] = None,
    problem: Problems = None,
    batch: Batches = None,
    everything: Annotated[bool, typer.Option("--all", help="Every suite in full, with all standard ops.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Name the suites, and run none.")] = False,
) -> None:
    """Run the conformance suites on a device."""
    from pitchspec.harness import suites as catalogue
    from pitchspec.harness.model.case import Case
    from pitchspec.harness.networks.benchdnn import read_problems

    if listing:
        for name, suite in catalogue.suites().items():
            print(f"{name:14}{(suite.__doc__ or '').partition(chr(10))[0]}")
        return

    def work(settings: "Settings") -> Work:
        if settings.case is not None:
            return [catalogue.check_for_case(Case.parse(settings.case), settings.seed)], []
        problems, skips = read_problems(problem or (), batch or ())
        named = [*(suites or ()), *(catalogue.suites() if everything else ())]
        checks = catalogue.checks_in(named, settings.seed) if named or not (problem or batch) else []
        return checks + catalogue.checks_for_problems(problems) if problems else checks, skips

    report = _conduct(
        flags, lambda runner, shown: runner.run(*work(runner.settings), shown), batch or [], as_table=True
    )
    raise typer.Exit(report.exit_status)


@with_header_flags
@with_flags()
def check(
    flags: dict[str, Any],
    header: dict[str, object],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=".cl files, folders, or custom-layer XML.")],
    problem: Problems = None,
    batch: Batches = None,
    watching: Annotated[bool, typer.Option("--watch", help="Check again on each save.")] = False,
) -> None:
    """Check your kernels against their ops. The flags that describe a kernel stand for lines of its header."""

    def work(settings: "Settings") -> Work:
        from pitchspec.harness.networks.benchdnn import cases_of, read_problems
        from pitchspec.harness.runs.tasks import checks_of

        problems, skips = read_problems(problem or (), batch or ())
        checks, headless = checks_of(files, header, cases_of(problems))
        return [] if skips and not problems else checks, skips + headless

    def conduct(
        first: Collection[str] = (),
        loaded: Callable[[], None] = lambda: None,
        ready: Mapping[str | None, "Backends"] = {},
    ) -> "Report":
        def run(runner: "Runner", shown: "Observer") -> None:
            runner.run(*work(runner.settings), shown, first)

        return _conduct(flags, run, [*files, *(batch or ())], False, {}, loaded, ready)

    if not watching:
        raise typer.Exit(conduct().exit_status)
    from pitchspec.harness.runs.configuration import settings_from

    from .watch import watch

    raise typer.Exit(watch(conduct, files, lambda: settings_from(flags, Path.cwd(), {}).device))


@with_flags()
def audit(
    flags: dict[str, Any],
    library: Annotated[str, typer.Argument(metavar="LIBRARY", help="ggml, openvino, clblast, or FILE.py.")],
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="For ggml, a llama.cpp or ggml checkout.")
    ] = None,
    op: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this op. May be repeated.")] = None,
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only cases that launch this kernel.")
    ] = None,
    dtype: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="Only calls with an operand of this type. May be repeated.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="REF", help="Only kernels changed since this git ref.")] = None,
    gpu: Gpu = None,
) -> None:
    """Check a library's kernels, as its own host launches them. It always keeps going, by default on all cores."""
    from pitchspec.device.system.machine import usable_cores
    from pitchspec.harness.audits.audit import Audit, audit_with

    def work(runner: "Runner", shown: "Observer") -> None:
        audit_with(runner, Audit(library, path, op or (), kernel or (), since, gpu, dtype or ()), shown)

    raise typer.Exit(_conduct(flags, work, [], True, {"jobs": min(usable_cores(), _MOST_JOBS)}).exit_status)


def _conduct(
    flags: dict[str, Any],
    work: Callable[["Runner", "Observer"], object],
    inputs: list[Path],
    as_table: bool,
    defaults: Mapping[str, Any] = {},
    loaded: Callable[[], None] = lambda: None,
    ready: Mapping[str | None, "Backends"] = {},
) -> "Report":
    from pitchspec.harness.execute.backends import Backends
    from pitchspec.harness.runs.configuration import settings_from
    from pitchspec.harness.user_code.inputs import note_inputs

    settings = settings_from(flags, Path.cwd(), defaults)
    note_inputs(*inputs, settings.known_failures, *settings.shapes_from)
    with ExitStack() as workers:
        backends = Backends.for_devices(settings.device) if sys.platform == "linux" else {}
        backends = {name: ready.get(name, fresh) for name, fresh in backends.items()}
        for each in backends.values():  # They start while the rest of the harness is imported.
            workers.callback(each.close)
            (each.main if as_table else each).start()  # The suites need no sanitizer, and an audit's jobs have theirs.
        return _conduct_on(backends, settings, work, as_table, loaded)


def _conduct_on(
    backends: Mapping[str | None, "Backends"],
    settings: "Settings",
    work: Callable[["Runner", "Observer"], object],
    as_table: bool,
    loaded: Callable[[], None],
) -> "Report":
    """However the run ends, the reports are written and say so."""
    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.model.report import Report
    from pitchspec.harness.report.console import Display
    from pitchspec.harness.report.files import ReportFiles
    from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.reference import SpecError

    class Watched(Display):
        def loaded(self) -> None:
            loaded()

        def found(self, result: "Result", finding: "Finding") -> None:
            files.write_so_far(report)
            super().found(result, finding)

    gc.freeze()  # No collection need look at the imports again.
    files = ReportFiles(**vars(settings))
    report, display = Report(seed=settings.seed, shards=settings.shards), Watched(as_table, settings.verbose)
    try:
        catch_interrupts()
        runner = Runner(settings, backends)
        report = runner.report
        with runner, display:
            work(runner, display)
    except KeyboardInterrupt:
        report.partial = True
    except (CannotCheck, SpecError) as error:
        report.partial, report.error = report.partial and bool(report.results), str(error)
    except Exception as error:
        traceback.print_exc()
        report.partial, report.error = True, f"the run ended early: {error!r}"
    defer_interrupts()
    files.write(report)
    display.ended(report)
    return report
