"""What differs between two reports: of two runs, or of two devices."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import INTERRUPTED, Result

KINDS = ("regression", "fixed", "unchecked", "changed", "new")


class Change(NamedTuple):
    kind: str
    old: Result | None
    new: Result | None


def changes(old: Report, new: Report) -> list[Change]:
    """Regressions first."""
    found = [Change(kind, before, after) for before, after in _pairs(old, new) if (kind := _kind(before, after))]
    return sorted(found, key=lambda change: KINDS.index(change.kind))


def _pairs(old: Report, new: Report) -> Iterator[tuple[Result | None, Result | None]]:
    """Results of one name go together: first those of the same device, and then the rest in their order."""
    named: dict[str, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side, report in enumerate((old, new)):
        for result in report.results:
            named[result.name][side].append(result)
    for before, after in named.values():
        shared = {result.device for result in before} & {result.device for result in after}
        for devices in [*({device} for device in sorted(shared)), {r.device for r in before + after} - shared]:
            yield from zip_longest(*([r for r in side if r.device in devices] for side in (before, after)))


def _faulty(result: Result | None) -> bool:
    """Pinning a failure does not mend it."""
    return result is not None and (result.status == "failed" or bool(result.known))


def state(result: Result | None) -> str:
    if result is None:
        return "absent"
    kinds = ", ".join(finding.kind for finding in result.findings + result.known)
    return ("known failure" if result.known else result.status) + (f" ({kinds})" if kinds else "")


def _kind(old: Result | None, new: Result | None) -> str:
    if state(old) == state(new):
        return ""
    if _faulty(new):
        return "changed" if _faulty(old) else "regression"
    if new and new.status == "error" and new.reason != INTERRUPTED:
        return "changed" if _faulty(old) else "regression"
    if state(new) == "passed":
        return "fixed" if (old and old.status == "error" and old.reason != INTERRUPTED) or _faulty(old) else "new"
    return "unchecked" if old else "new"
