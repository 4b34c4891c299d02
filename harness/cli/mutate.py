"""`pitchspec mutate`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Device, with_header_flags


@with_header_flags
def mutate(
    header: dict[str, object],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A kernel that passes.")],
    mutants: Annotated[int, typer.Option(metavar="N", min=1, help="Plant at most so many, chosen by the seed.")] = 40,
    examples: Annotated[int | None, typer.Option(metavar="N", help="Cases for each check. [1000]")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="[0]")] = None,
    device: Device = None,
) -> None:
    """Plant small faults in a passing kernel, and list those that its check does not catch."""
    import dataclasses
    from collections import Counter

    from pitchspec.device.errors import CannotCheck
    from pitchspec.harness.runs import mutation
    from pitchspec.harness.runs.runner import Runner
    from pitchspec.harness.runs.search.options import SearchOptions
    from pitchspec.harness.runs.settings import settings_from
    from pitchspec.harness.runs.tasks import Check

    settings = settings_from({"examples": examples, "seed": seed, "device": device}, Path.cwd())
    settings = dataclasses.replace(settings, device=settings.device[:1], jobs=1, time_budget=None, known_failures=None)
    check = Check(path=file, header=header)
    with Runner(settings) as runner:
        report = runner.run([check])
        print(report, flush=True)
        if not report.passed:
            raise typer.Exit(report.exit_status)
        passed = {result.name for result in report.results if result.status == "passed"}
        kernels = [kernel for kernel in check.kernels() if kernel.name in passed]
        possible = mutation.mutants(kernels[0].template.source, settings.seed)
        options = SearchOptions(examples=settings.examples, seed=settings.seed, large=settings.large, explains=False)
        fates: Counter[str] = Counter()
        for mutant in sorted(possible[:mutants], key=lambda mutant: mutant.start):
            fate, detail = mutation.fate(mutant, kernels, next(iter(runner.backends.values())), options)
            fates[fate] += 1
            print(f"{fate:9}{mutant} ({detail})", flush=True)
    if not fates["caught"] + fates["survived"]:
        raise CannotCheck("no fault could be planted that builds")
    counts = ", ".join(f"{fates[fate]} {fate}" for fate in ("caught", "survived", "unusable"))
    print(f"{counts}; {len(possible)} possible")
    if fates["survived"]:
        print("A survivor changes nothing, or changes what the header keeps from being tried. Read each one.")
