"""A source file for the HTML report, with its counts and its findings beside each line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pitchspec.harness.model.file_coverage import shares
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import FileCoverage


class Row(NamedTuple):
    number: int
    text: str
    runs: int | None
    """None if the line has no code."""
    branches: list[int]
    findings: list[tuple[int, str, str]]
    """The number of the result, the kind and the message of each."""

    @property
    def look(self) -> str:
        return "" if self.runs is None else "missed" if not self.runs else "ran" if all(self.branches) else "partly"


class Listing(NamedTuple):
    path: str
    shares: str
    rows: list[Row]

    @property
    def findings(self) -> int:
        return sum(len(row.findings) for row in self.rows)


def listings(report: Report) -> Iterator[Listing]:
    for file in report.files:
        found, rows = _findings_in(file, report), []
        for number, text in enumerate(file.text.removesuffix("\n").split("\n"), 1):
            branches = [count for counts in file.branches.get(number, ()) for count in counts]
            rows.append(Row(number, text, file.lines.get(number), branches, found.get(number, [])))
        yield Listing(file.path, shares([file]), rows)


def _findings_in(file: FileCoverage, report: Report) -> dict[int, list[tuple[int, str, str]]]:
    found: dict[int, list[tuple[int, str, str]]] = {}
    for number, result in enumerate(report.results):
        for name in (own.name for own in result.files if own.path == file.path):
            for finding in result.findings + result.known:
                for line in set(re.findall(rf"^{re.escape(name)}:(\d{{1,9}}): ", finding.source, re.MULTILINE)):
                    found.setdefault(int(line), []).append((number, finding.kind, finding.message))
    return found
