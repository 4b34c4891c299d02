"""Sums up the lines and branches that ran in users' files."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .limitations import Limitation, LimitationKind
from .result import FileCoverage

_MOST_NAMED = 8


def joined(files: Iterable[FileCoverage]) -> list[FileCoverage]:
    """Adds up the counts of each file."""
    found: dict[str, FileCoverage] = {}
    for file in files:
        found[file.path] = _sum(found[file.path], file) if file.path in found else file
    return [found[path] for path in sorted(found)]


def _sum(one: FileCoverage, other: FileCoverage) -> FileCoverage:
    lines = Counter(one.lines)
    lines.update(other.lines)
    branches = {}
    for line in sorted(one.branches.keys() | other.branches.keys()):
        pairs = itertools.zip_longest(one.branches.get(line, ()), other.branches.get(line, ()), fillvalue=())
        branches[line] = [[*map(sum, itertools.zip_longest(*pair, fillvalue=0))] for pair in pairs]
    return replace(one, text=one.text or other.text, lines=dict(sorted(lines.items())), branches=branches)


def branch_counts(file: FileCoverage) -> list[int]:
    return [count for conditions in file.branches.values() for counts in conditions for count in counts]


def shares(files: Sequence[FileCoverage]) -> str:
    """Gives words such as `95% of lines, 80% of branches`. They are rounded down, so that 100% means all."""
    lines = [count for file in files for count in file.lines.values()]
    branches = [count for file in files for count in branch_counts(file)]
    counted = {"lines": lines, "branches": branches} if lines else {}
    return ", ".join(f"{100 * sum(map(bool, n)) // len(n) if n else 100}% of {noun}" for noun, n in counted.items())


def lines_not_run(files: Sequence[FileCoverage]) -> Iterator[Limitation]:
    """Names each line, or if they are many each stretch of them."""
    stretches = [
        (file.name, [line for line, _ in stretch])
        for file in files
        for ran, stretch in itertools.groupby(sorted(file.lines.items()), lambda item: item[1] > 0)
        if not ran
    ]
    places = [f"{name}:{line}" for name, lines in stretches for line in lines]
    if places[_MOST_NAMED:]:
        places = [f"{name}:{lines[0]}" + (f"-{lines[-1]}" if lines[1:] else "") for name, lines in stretches]
    if places:
        more = f" and {len(places) - _MOST_NAMED} more" if places[_MOST_NAMED:] else ""
        yield Limitation(LimitationKind.lines_not_run, f"no case ran {', '.join(places[:_MOST_NAMED])}{more}")
