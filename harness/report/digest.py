"""Boils many results down to a few lines: a row for each suite, and each limitation once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pitchspec.harness.model.file_coverage import joined, lines_not_run
from pitchspec.harness.model.limitations import BY_NAN_POLICY, DECLARED, LimitationKind
from pitchspec.harness.model.result import GRAVEST_FIRST, Result
from pitchspec.harness.model.wording import caveat_lines, counted

MOST_ROWS = 20
_MOST_NAMED = 3


def row_name(result: Result) -> tuple[str, str]:
    return result.suite or result.name, result.device


def summed(name: str, results: Sequence[Result]) -> Result:
    """Gives a row for these results, with the gravest of their statuses."""
    return replace(
        results[0],
        name=name,
        status=min((result.status for result in results), key=GRAVEST_FIRST.index),
        cases=sum(result.cases for result in results),
        reused=sum(result.reused for result in results),
        seconds=sum(result.seconds for result in results),
        files=joined(file for result in results for file in result.files),
    )


def rows(results: Sequence[Result]) -> list[tuple[Result, list[str]]]:
    """Gives a row for each suite or op. If those are many it gives one for each status, with the names behind it."""
    groups = defaultdict(list)
    for result in results:
        groups[row_name(result)].append(result)
    found = [summed(name, group) for (name, _), group in groups.items()]
    found.sort(key=lambda row: GRAVEST_FIRST.index(row.status))
    if len(found) <= MOST_ROWS:
        return [(row, []) for row in found]
    alike = defaultdict(list)
    for row in found:
        alike[row.status, row.device].append(row)
    return [(summed(counted(len(some), "result"), some), short_names(some)) for some in alike.values()]


def short_names(results: Sequence[Result]) -> list[str]:
    """Leaves out a first word that all share, which is a library's name."""
    names = [*dict.fromkeys(result.name for result in results)]
    firsts = {name.partition(" ")[0] for name in names}
    is_shared = len(firsts) == 1 and min(firsts).isidentifier() and all(" " in name for name in names)
    return [name.partition(" ")[2] for name in names] if is_shared else names


def unsaid_caveats(result: Result) -> list[str]:
    """Leaves out what the header declares. A limitation cannot weaken a finding, so a failure keeps only warnings."""
    hidden = tuple(f"limited: {kind}:" for kind in DECLARED) if result.status != "failed" else "limited:"
    return [line for line in caveat_lines(result) if not (line.startswith(hidden) or BY_NAN_POLICY in line)]


def caveats_once(results: Sequence[Result]) -> Iterator[str]:
    """Gives one line for each kind of limitation, and for each warning or reason to skip, whatever its numbers."""
    said: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        is_bare_skip = result.status == "skipped" and not result.known
        for line in [
            *unsaid_caveats(result),
            *(f"skipped: {each}" for each in result.reason.splitlines() if is_bare_skip),
        ]:
            kind = line.split(":")[1] if line.startswith("limited:") else re.sub(r"\d+|`.*?`", "", line)
            said[kind][line].append(result)
    for kind, lines in sorted(said.items(), key=lambda pair: next(iter(pair[1]))):
        having = [result for some in lines.values() for result in some]
        if kind.strip() == LimitationKind.lines_not_run:
            yield from (f"limited: {gap}" for gap in lines_not_run(joined(f for each in having for f in each.files)))
            continue
        (line, first), *others = lines.items()
        names = short_names(first)
        shown = names if line.startswith("skipped:") else names[:_MOST_NAMED]
        where = ", ".join(shown) + (f" and {len(names) - len(shown)} more" if names != shown else "")
        yield f"{line} [{where}]" + (f"; {len(others)} more like it" if others else "")
