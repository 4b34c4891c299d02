"""Results in words, for the terminal, a log or an assertion."""

import re
from collections.abc import Iterator, Sequence

from .file_coverage import shares
from .result import Finding, Result
from .rules import RULES

WORDS = {"passed": "passed", "failed": "failed", "skipped": "skipped", "error": "could not be checked"}


def printable(text: str) -> str:
    """Control characters in a file's name or a compiler's log must reach neither a terminal nor XML."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def cases_in(results: Sequence[Result]) -> str:
    cases, reused = sum(result.cases for result in results), sum(result.reused for result in results)
    note = f" ({'all' if reused == cases else reused} unchanged since an earlier run)" if reused else ""
    return counted(cases, "case") + note


def verdict_line(result: Result) -> str:
    """Gives a result's line, without its status."""
    line = result.name
    if result.cases:
        line += f": {cases_in([result])}, {result.seconds:.1f} s"
    if result.status == "passed" and (share := shares(result.files)):
        line += f", {share}"
    return line


def finding_lines(finding: Finding) -> Iterator[str]:
    yield f"{finding.kind}: {finding.message}"
    if finding.kernels:
        yield f"  launched {', '.join(finding.kernels)}"
    yield from (f"  at {line}" for line in finding.source.splitlines())
    yield from (f"  - {statement}" for statement in finding.diagnosis)
    if rule := RULES.get(finding.kind):
        yield f"rule: {rule.text} ({rule.label} in SPEC.md)"
    yield f"case: {finding.case}"
    yield f"replay: {finding.replay}"


def outcome_lines(result: Result) -> Iterator[str]:
    """Says what was found, or why there is no verdict."""
    yield from result.reason.splitlines()
    for finding in result.findings:
        yield from finding_lines(finding)
    yield from (f"known {finding.kind}: {finding.message}, in '{finding.case}'" for finding in result.known)
    yield from (f"unexpected pass of a known failure: {line}" for line in result.unexpected_passes)


def caveat_lines(result: Result) -> Iterator[str]:
    """Gives the limitations and the warnings that no other line has said."""
    repeated = [f"skipped: {line}" for line in (result.reason, *result.reason.splitlines())]
    yield from (f"limited: {line}" for line in result.limitations if line not in repeated)
    stated = {line.partition(": ")[2] for line in result.limitations}
    yield from (f"warning: {warning}" for warning in result.warnings if warning not in stated)


def detail_lines(result: Result, coverage: bool = False) -> Iterator[str]:
    yield from outcome_lines(result)
    yield from caveat_lines(result)
    if coverage and result.status == "passed":
        covered = [f"{what} {extent}" for what, extent in result.coverage.items()]
        detectors = ", ".join(f"{name} {count}" for name, count in result.detectors.items())
        yield "covered: " + "; ".join([*covered, f"sanitized {result.sanitized}", f"detectors: {detectors}"])
