"""One result for all variants of an op."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

from pitchspec.device.source.files import unnumbered
from pitchspec.harness.generate.listing import listing_key
from pitchspec.harness.model.case import DRY, Case
from pitchspec.harness.model.file_coverage import joined, lines_not_run
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.op import RUN_SETTINGS
from pitchspec.harness.model.result import GRAVEST_FIRST, Finding, Result

T = TypeVar("T")


def _variant(result: Result) -> str:
    return result.name.removeprefix(result.kernel).strip("[]")


def _coverage(result: Result) -> dict[str, str]:
    """Gives the coverage by variant, as a shard's result has it already."""
    if variant := _variant(result):
        return {variant: "; ".join(map(" ".join, result.coverage.items()))} if result.coverage else {}
    return result.coverage


def _declined(result: Result, counted: Sequence[Result]) -> str:
    return result.coverage.get("declined", "") or ("" if result in counted else _variant(result))


def _cause(finding: Finding, operands: Collection[str]) -> Hashable:
    """Variants share a fault at one line, in one mistake of the host, or in the same kernels with the same shapes."""
    if finding.source:
        return finding.kind, finding.source
    if finding.rule.startswith("driver."):
        return finding.kind, unnumbered(finding.message), ("launch", DRY) in Case.parse(finding.case).settings
    aside = {*operands, *RUN_SETTINGS, *map(listing_key, operands)}
    settings = tuple(item for item in Case.parse(finding.case).settings if item[0] not in aside)
    return finding.kind, tuple(finding.kernels) or finding.case, settings


def merged(variants: Sequence[Result]) -> Result:
    """Merges the results of variants, or those of shards. What the host declines counts only if it declines all."""
    variants = sorted(variants, key=lambda variant: variant.name)
    parts = [part for part in variants if part.status != "skipped" or part.limitations] or variants[:1]
    status = next(status for status in GRAVEST_FIRST if any(part.status == status for part in parts))
    if status == "passed" and any(part.known for part in parts):
        status = "skipped"

    def each(items: Callable[[Result], Iterable[T]]) -> list[T]:
        return list(dict.fromkeys(item for part in parts for item in items(part)))

    reasons = each(lambda part: [part.reason] if part.reason else [])
    firsts = (next(_variant(part) for part in parts if part.reason == reason) for reason in reasons)
    named = [f"{variant}: {reason}" if variant else reason for variant, reason in zip(firsts, reasons, strict=True)]
    findings: dict[object, Finding] = {}
    for finding in (finding for part in parts for finding in part.findings):
        findings.setdefault(_cause(finding, parts[0].formats), finding)
    operands = each(lambda part: part.formats)
    declined = "; ".join(filter(None, (_declined(part, parts) for part in variants)))
    files, limitations = joined(file for part in parts for file in part.files), each(lambda part: part.limitations)
    others = [line for line in limitations if not line.startswith(LimitationKind.lines_not_run)]
    return Result(
        name=parts[0].kernel,
        status=status,
        cases=sum(part.cases for part in parts),
        sanitized=sum(part.sanitized for part in parts),
        reused=sum(part.reused for part in parts),
        findings=list(findings.values()),
        reason="\n".join(named if parts[1:] else reasons),
        device=parts[0].device,
        kernel=parts[0].kernel,
        op=parts[0].op,
        formats={o: "|".join(dict.fromkeys(p.formats[o] for p in parts if o in p.formats)) for o in operands},
        detectors=dict(sum((Counter(part.detectors) for part in parts), Counter[str]())),
        not_run={name: reason for part in parts for name, reason in part.not_run.items()},
        coverage={
            **{name: extent for part in parts for name, extent in _coverage(part).items()},
            **({"declined": declined} if declined else {}),
        },
        files=files,
        allowances=each(lambda part: part.allowances),
        limitations=others + [str(gap) for gap in lines_not_run(files) if others != limitations],
        warnings=each(lambda part: part.warnings),
        known=[finding for part in parts for finding in part.known],
        unexpected_passes=each(lambda part: part.unexpected_passes),
        seconds=round(sum(part.seconds for part in variants), 3),
        kernels=sorted(each(lambda part: part.kernels)),
    )
