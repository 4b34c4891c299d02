"""`pitchspec mutate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import with_flags, with_header_flags


@with_header_flags
@with_flags("examples", "seed", "device")
def mutate(
    flags: dict[str, Any],
    header: dict[str, object],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A kernel that passes.")],
    mutants: Annotated[int, typer.Option(metavar="N", min=1, help="Plant at most so many, chosen by the seed.")] = 40,
) -> None:
    """Plant small faults in a passing kernel. Those that its check does not catch are listed."""
    import dataclasses
    from collections import Counter

    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.runs import mutation
    from pitchspec.harness.runs.configuration import settings_from
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.tasks import Check, Task

    settings = settings_from(flags, Path.cwd())
    settings = dataclasses.replace(
        settings, device=settings.device[:1], jobs=1, time_budget=None, known_failures=None, keep_going=False
    )
    check = Check(path=file, header=header)
    with Runner(settings) as runner:
        report = runner.run([check])
        print(report, flush=True)
        if not report.passed:
            raise typer.Exit(report.exit_status)
        passed = {result.name for result in report.results if result.status == "passed"}
        kernels = enumerate(check.kernels())
        tasks = [(Task(check, kernel.name, n), kernel) for n, kernel in kernels if kernel.name in passed]
        possible = mutation.mutants(tasks[0][1].template.source, settings.seed)
        verdicts: Counter[str] = Counter()
        for mutant in sorted(possible[:mutants], key=lambda mutant: mutant.start):
            verdict, detail = mutation.verdict_on(mutant, tasks, runner)
            verdicts[verdict] += 1
            print(f"{verdict:9}{mutant} ({detail})", flush=True)
    if not verdicts["caught"] + verdicts["survived"]:
        raise CannotCheck("none of the planted faults builds")
    counts = ", ".join(f"{verdicts[each]} {each}" for each in ("caught", "survived", "unusable"))
    print(f"{counts}; {len(possible)} possible")
    if verdicts["survived"]:
        print("A survivor changes nothing, or changes what the header keeps from being tried. Read each one.")
