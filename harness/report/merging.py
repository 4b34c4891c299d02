"""Joins the reports of a run's shards, or of separate runs, into one."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.audits import variants
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import Result

from .stored import read_report

_MOST_NAMED = 8


def merged(reports: Sequence[Report]) -> Report:
    """Every finding is kept. If the reports do not make one whole, `error` says so, and the outcome is no pass."""
    shards = sorted((shard for report in reports for shard in report.shards), key=lambda shard: (len(shard), shard))
    missing = _missing(shards)
    troubles = [report.error for report in reports] + ([f"missing shards: {_some(missing)}"] if missing else [])
    reached = {name for report in reports for result in report.results for name in result.kernels}
    return Report(
        results=_in_order_of_the_work(reports),
        seed=reports[0].seed,
        devices=list({device.get("label"): device for report in reports for device in report.devices}.values()),
        versions={
            name: ", ".join(dict.fromkeys(report.versions[name] for report in reports if name in report.versions))
            for report in reports
            for name in report.versions
        },
        shards=shards,
        unreached=sorted({name for report in reports for name in report.unreached} - reached),
        unchecked=[line for line in reports[0].unchecked if all(line in report.unchecked for report in reports)]
        if shards
        else [line for report in reports for line in report.unchecked],
        nothing_changed=all(report.nothing_changed for report in reports),
        warnings=list(dict.fromkeys(warning for report in reports for warning in report.warnings)),
        work=reports[0].work if shards else "",
        partial=bool(missing) or any(report.partial for report in reports),
        error="\n".join(filter(None, dict.fromkeys([*troubles, *_clashes(reports, shards)]))),
    )


def merged_files(files: Sequence[Path], output: Path | None) -> Report:
    """Refuses to replace, as `merge --json *.json` would, a report that was meant as an input."""
    reports = {file: read_report(file) for file in files}
    old = _report_at(output) if output else None
    parts = [file for file in files if old is None or not file.samefile(output or file)]
    whole = merged([reports[file] for file in parts or files])
    whole.merged_from = [file.name for file in parts]
    if old is None:
        return whole
    # A pattern matches the output too, once that exists.
    if len(parts) < len(files) and not (old.merged_from and {*old.merged_from} <= {*whole.merged_from}):
        raise CannotCheck(f"will not write over {output}, which is an input; give the output another name")
    if not _is_superseded(old, whole):
        advice = "if it is one to merge, name the output before it; otherwise delete it"
        raise CannotCheck(f"will not write over {output}, which is no earlier merge of these reports; {advice}")
    return whole


def _report_at(path: Path) -> Report | None:
    with suppress(CannotCheck):
        return read_report(path) if os.path.isfile(path) else None
    return None


def _is_superseded(old: Report, new: Report) -> bool:
    checked, again = ({(result.name, result.device) for result in report.results} for report in (old, new))
    if old.merged_from or len(old.shards) > 1:
        return bool(checked & again or {*old.merged_from} & {*new.merged_from} or {*old.shards} & {*new.shards})
    # It is a single run, or a merge by a release that did not say so.
    is_same = (old.results, old.shards, old.error) == (new.results, new.shards, new.error)
    is_whole = len(new.merged_from) > 1 and not new.error and old.seed == new.seed and not old.shards
    return is_same or (is_whole and bool(checked) and checked == again)


def _in_order_of_the_work(reports: Sequence[Report]) -> list[Result]:
    """Shards were dealt their tasks in turn, after the results that needed no device."""
    if not all(report.shards for report in reports):
        return [result for report in reports for result in report.results]
    ordered = sorted(reports, key=lambda report: (len(report.shards[0]), report.shards[0]))
    dealt = zip_longest(*([result for result in report.results if result.device] for report in ordered))
    settled = [result for report in ordered for result in report.results if not result.device]
    by_name = defaultdict(list)  # An audit's shards each hold some variants of an op.
    for result in filter(None, chain.from_iterable(dealt)):
        by_name[result.name, result.device].append(result)
    return [*settled, *(variants.merged(some) if some[1:] else some[0] for some in by_name.values())]


def _missing(shards: list[str]) -> list[str]:
    count = max((int(match[1]) for shard in shards if (match := re.fullmatch(r"\d+/(\d{1,6})", shard))), default=0)
    present = set(shards)
    return [shard for number in range(1, count + 1) if (shard := f"{number}/{count}") not in present]


def _clashes(reports: Sequence[Report], shards: list[str]) -> Iterator[str]:
    if len({report.seed for report in reports}) > 1:
        yield "the reports have different seeds"
    if not shards:
        names = Counter((result.name, result.device) for report in reports for result in report.results)
        if doubled := [name for (name, device), count in names.items() if count > 1 and device]:
            yield f"results given twice: {_some(doubled)}"
        return
    if doubled := [shard for shard, count in Counter(shards).items() if count > 1]:
        yield f"shards given twice: {_some(doubled)}"
    if len({shard.partition("/")[2] for shard in shards}) > 1 or not all(report.shards for report in reports):
        yield "the reports were not split into the same number of shards"
    elif len({report.work for report in reports if not (report.partial or report.error)}) > 1:
        yield "the shards are of different runs: give each the same kernels, in the same order, and the same flags"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (
        f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    )
