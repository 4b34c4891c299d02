"""The results of a whole run."""

from collections import Counter
from dataclasses import dataclass, field

from .file_coverage import joined, shares
from .limitations import LimitationKind
from .result import FileCoverage, Finding, Result
from .wording import WORDS, cases_in, counted, detail_lines, verdict_line


@dataclass(kw_only=True)
class Report:
    results: list[Result] = field(default_factory=list)
    seed: int = 0
    devices: list[dict[str, str]] = field(default_factory=list)
    """Each device's `label`, which results name, and its `name`, `platform`, `runtime`, `opencl` and `kind`."""
    versions: dict[str, str] = field(default_factory=dict)
    shards: list[str] = field(default_factory=list)
    """`I/N` for each share of the work that it holds; empty if the work was not split."""
    work: str = ""
    """A digest of the whole list of tasks, by which the shards of one run know each other."""
    merged_from: list[str] = field(default_factory=list)
    """The names of the files that `merge` made it of."""
    partial: bool = False
    """Whether the run was interrupted, or a shard is missing from a merged report."""
    error: str = ""
    """Why the run as a whole could not be made."""
    unreached: list[str] = field(default_factory=list)
    """The kernels that an audited library made and no case launched."""
    unchecked: list[str] = field(default_factory=list)
    """With `--since`, the changes that no case checked. Another shard may have done so."""
    nothing_changed: bool = False
    """Whether `--since` found nothing that needs a check."""
    warnings: list[str] = field(default_factory=list)
    """About the run as a whole."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    @property
    def files(self) -> list[FileCoverage]:
        return joined(file for result in self.results for file in result.files)

    @property
    def exit_status(self) -> int:
        """0 conforms, 1 a fault was found, 2 could not check."""
        statuses = {result.status for result in self.results}
        if "failed" in statuses:
            return 1
        something_ran = "passed" in statuses or any(result.known for result in self.results)
        needs_nothing = self.nothing_changed or (self._is_one_shard and not self.results)
        is_whole = not (self.partial or self.error or self.refusal or "error" in statuses)
        return 0 if is_whole and (something_ran or needs_nothing) else 2

    @property
    def _is_one_shard(self) -> bool:
        return len(self.shards) == 1 and self.shards != ["1/1"]

    @property
    def refusal(self) -> str:
        """Names the unchecked changes, once no other shard can have checked them."""
        if not self.unchecked or self.partial or self._is_one_shard:
            return ""
        return "\n".join([*self.unchecked, f"to accept that, add --allow {LimitationKind.unchecked_change}"])

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def __bool__(self) -> bool:
        """Says whether the run passed, so that `assert check(...)` cannot pass by accident."""
        return self.passed

    def __repr__(self) -> str:
        lines = []
        for result in self.results:
            lines += [f"{result.status} {verdict_line(result)}", *(f"  {line}" for line in detail_lines(result))]
        lines += [f"warning: {warning}" for warning in self.warnings]
        lines += filter(None, (self.error, self.refusal))
        return "\n".join([*lines, summary_line(self)])


def summary_line(report: Report) -> str:
    statuses: Counter[str] = Counter(result.status for result in report.results)
    counts = ", ".join(f"{statuses[status]} {word}" for status, word in WORDS.items() if statuses[status])
    parts = [
        counts or ("no change needs a check" if report.nothing_changed else "nothing ran"),
        cases_in(report.results),
    ]
    if mended := sum(len(result.unexpected_passes) for result in report.results):
        parts.append(f"{counted(mended, 'known failure')} passed")
    if reached := {name for result in report.results for name in result.kernels}:
        parts.append(f"{counted(len(reached), 'kernel')} reached, {len(report.unreached)} not")
        parts += filter(None, [shares(report.files)])
    if report.partial:
        parts.append("the run is not complete")
    return "; ".join(parts)


def shortcoming(report: Report) -> str:
    """What is wrong with the run as a whole, which no single result shows."""
    reasons = ["this report is partial: the run is not complete"] if report.partial else []
    reasons += filter(None, (report.error, report.refusal))
    if not reasons and report.exit_status == 2 and all(result.status == "skipped" for result in report.results):
        return "nothing was checked"
    return "\n".join(reasons)
