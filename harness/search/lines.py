"""Adds up how often each line and each branch of the user's files ran."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pitchspec.device.coverage import CoverageMap
from pitchspec.device.source.code import Code
from pitchspec.device.source.files import Source
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.model.file_coverage import joined
from pitchspec.harness.model.result import FileCoverage
from pitchspec.reference.elements import Array


class Lines:
    def __init__(self) -> None:
        self._totals: dict[tuple[Source, Code, CoverageMap], Array] = {}

    def add(self, run: Execution) -> None:
        for launch, build, (meanings, counts, _) in run.covered:
            key = launch.template.source, build.code, meanings
            if key in self._totals:
                self._totals[key] += counts
            elif launch.template.source.files:
                self._totals[key] = counts.astype(np.int64)

    def files(self, folds_sizes: bool) -> list[FileCoverage]:
        """If the compiler `folds_sizes`, what it has dropped as dead may run with other sizes, and so counts."""
        return joined(file for key, counts in self._totals.items() for file in _files(*key, counts, folds_sizes))


def _files(source: Source, code: Code, meanings: CoverageMap, counts: Array, with_dead: bool) -> Iterator[FileCoverage]:
    lines = Counter(meanings.line_counts(counts))
    lines.update({max(places): 0 for places in (code.statements if with_dead else ()) if places.isdisjoint(lines)})
    for name, path in source.files.items():
        branches: dict[int, list[list[int]]] = {}
        for ((file, line), _, way), counter in sorted(meanings.branches.items()):
            if file == name:
                branches.setdefault(line, []).extend([] if way else [[]])
                branches[line][-1].append(int(counts[counter]))
        own = dict.fromkeys(branches, 0) | {line: count for (file, line), count in lines.items() if file == name}
        # A lone brace may have the code that ends a variable's life.
        own = {line: own[line] for line in sorted(own) if line in branches or re.search(r"\w", source.line(name, line))}
        if own:
            place = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            yield FileCoverage(
                name=name, path=str(place), text="\n".join(source.lines[name]), lines=own, branches=branches
            )
