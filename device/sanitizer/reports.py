"""Turns the runtime's findings, which are numbers, into reports."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pitchspec.device.causes import Cause, Use
from pitchspec.device.launch import Buffer, Call, Report, SparseBuffer
from pitchspec.reference.elements import Array

from . import abi
from .binary import Binary, Site

_WORDS = {
    "invalid_access": {Cause.beyond_array: "a subscript is outside its array or vector"},
    "misaligned": {Cause.misaligned: "is misaligned"},
    "data_race": {
        Cause.race_between_groups: "in another work-group",
        Cause.race_in_group: "in the same work-group",
        Cause.lost_update: "in the same sub-group and statement",
        Cause.race_in_lock_step: "in the same sub-group",
    },
    "divergent_barrier": {
        Cause.missing_work_items: "a barrier or work-group function is not reached by all work-items together",
        Cause.work_items_disagree: "work-items give a barrier or work-group function different arguments",
    },
    "undefined_sub_group_use": {
        Cause.missing_lanes: "a sub-group function is not reached by all lanes together",
        Cause.lanes_disagree: "lanes give a sub-group function different lane numbers, addresses or fences",
        Cause.scattered_block_read: "lanes give a block read different addresses",
        Cause.broadcast_out_of_range: "a broadcast names a lane out of range",
        Cause.bad_cluster_size: "a cluster is no power of two, or is wider than the sub-group",
        Cause.empty_ballot: "the first or last lane of an empty ballot",
        Cause.partial_block_read: "a block read is made by less than a full sub-group",
        Cause.partial_block_write: "a block write is made by less than a full sub-group",
        Cause.misaligned_block: "a block function is given a misaligned address",
        Cause.block_of_wide_pixels: "a block function is given an image whose pixels have more than four bytes",
        Cause.shuffle_out_of_range: "the result of a shuffle from a lane out of range",
        Cause.shuffle_from_idle_lane: "the result of a shuffle from a lane that does not make the call",
        Cause.block_beyond_image: "the result of a block read beyond an image of narrow pixels",
    },
    "undefined_behaviour": {
        Cause.group_broadcast_out_of_range: "a broadcast names a work-item out of range",
        Cause.undefined_constant: "a constant expression that has no defined value",
        Cause.copy_not_awaited: "a work-group ends without waiting for an asynchronous copy",
        Cause.wrong_image_format: "an image function does not suit the type of the image's channels",
        Cause.wrong_sampler: "a sampler does not suit the coordinates or the image function",
    },
    "uninitialised_value": {
        Cause.uninitialised: "an uninitialised value",
        Cause.unwritten: "a value from unwritten memory",
        Cause.carried: "an undefined result of an earlier launch",
    },
    "division_by_zero": {Cause.division_by_zero: "the result of an integer division by zero"},
    "overflow": {
        Cause.signed_overflow: "the result of a signed overflow",
        Cause.beyond_24_bits: "the result of mul24 or mad24 with an operand of more than 24 bits",
        Cause.conversion_overflow: "a real converted to an integer type that cannot hold it",
    },
}
_MEANINGS = {cause: (kind, words) for kind, causes in _WORDS.items() for cause, words in causes.items()}
ARITHMETIC = ("overflow", "division_by_zero")
"""The kinds of undefined value that may decide a branch."""
KINDS = ("invalid_write", "invalid_read", *_WORDS)
"""Reports come in this order, after any that mislead accesses. So causes come before their symptoms."""


def with_work_items(report: Report) -> str:
    items = " and ".join(map(str, report.work_items)).replace(",)", ")")
    return report.text + (f", in work-item{'s' * (len(report.work_items) > 1)} {items}" if items else "")


class Trace(NamedTuple):
    """What one call left behind."""

    binary: Binary
    call: Call
    local_size: tuple[int, ...]
    objects: Array
    names: dict[int, str]
    findings: Array

    def work_item(self, number: int) -> tuple[int, ...]:
        """The global id of the work-item that the runtime knows by this number."""
        group, index = divmod(number - 1, int(np.prod(self.local_size)))
        ids = []
        for extent, step, first in zip(
            self.call.global_size, self.local_size, (*self.call.offset, 0, 0, 0), strict=False
        ):
            group, own_group = divmod(group, -(-extent // step))
            index, own_index = divmod(index, min(step, extent - own_group * step))
            ids.append(first + own_group * step + own_index)
        return tuple(ids)

    def name(self, number: int) -> str:
        is_variable = 0 < number <= len(self.binary.variables)
        return (
            self.binary.sites[self.binary.variables[number - 1].site].name
            if is_variable
            else self.names.get(number, "")
        )


def reports_of(
    traces: Sequence[Trace],
    programs: Sequence[Binary],
    buffers: Sequence[Buffer | SparseBuffer],
    undefined: Sequence[tuple[Array, Array]],
) -> list[Report]:
    """`undefined` has, for each buffer, the offsets and origins of the bytes that are so at the end."""
    reports, stores = [], {}
    for index, trace in enumerate(traces):
        for values in trace.findings.tolist():
            finding = dict(zip(abi.FINDING.names or (), values, strict=True))
            report = _report(finding, trace, programs, len(buffers))._replace(call=index)
            if report.use == Use.result:
                stores[report.buffer, finding["origin"]] = report
            else:
                reports.append(report)
    reports += _undefined_results(stores, programs, undefined)
    distinct: dict[object, Report] = {}
    for report in (_with_buffer_named(each, traces[each.call], buffers) for each in reports):
        key = report.kind, report.cause, report.use, report.places, report.name, report.buffer, report.origin
        first = distinct.setdefault(key, report)
        if first is not report and first.offsets is not None and report.offsets is not None:
            distinct[key] = first._replace(offsets=np.append(first.offsets, report.offsets))
    return sorted(distinct.values(), key=lambda report: (not misleads(report), KINDS.index(report.kind)))


def _with_buffer_named(report: Report, trace: Trace, buffers: Sequence[Buffer | SparseBuffer]) -> Report:
    """Names the parameter whose memory was never written, if this launch has it."""
    for number, buffer in enumerate(buffers if report.cause == Cause.unwritten else (), len(trace.binary.variables)):
        if isinstance(buffer, Buffer) and buffer.part_of and buffer.part_of[0] % 2**abi.SITE_BITS == report.origin:
            name = trace.name(number + 1)
            return report._replace(name=name, text=report.text.replace(" reaches", f" of `{name}` reaches"))
    return report


def misleads(report: Report) -> bool:
    """Whether it may be why an access strays or races."""
    is_misuse = report.kind in ("divergent_barrier", "undefined_sub_group_use") and report.use is None
    return is_misuse or report.use == Use.address


def _undefined_results(
    stores: dict[tuple[int | None, int], Report], programs: Sequence[Binary], undefined: Sequence[tuple[Array, Array]]
) -> Iterator[Report]:
    """The runtime keeps only the first few stores of undefined values, so not every result has one."""
    for buffer, (offsets, origins) in enumerate(undefined):
        results: dict[tuple[Cause, Site, int], tuple[Report, list[int]]] = {}
        for origin in np.unique(origins).tolist():
            report = stores.get((buffer, origin)) or _undefined(origin, Use.result, programs[0], programs)
            results.setdefault(_origin(origin, programs[0], programs), (report, []))[1].append(origin)
        for report, alike in results.values():
            own = offsets[np.isin(origins, alike)]
            yield report._replace(buffer=buffer, offset=int(own[0]), offsets=own)


def _origin(origin: int, running: Binary, programs: Sequence[Binary]) -> tuple[Cause, Site, int]:
    """Gives the cause, and either its site or the host's number for it."""
    rest, number = divmod(origin, 2**abi.SITE_BITS)
    program, cause = divmod(rest, 2**abi.CAUSE_BITS)
    if cause in (Cause.unwritten, Cause.carried):
        return Cause(cause), Site("", 0), number
    site = (programs[program - 1] if program else running).sites[number]
    return Cause(cause or site.cause or Cause.uninitialised), site, 0


def _places(*sites: Site) -> tuple[tuple[str, int], ...]:
    return tuple((site.file, site.line) for site in sites if site.line)


def _undefined(origin: int, use: Use, running: Binary, programs: Sequence[Binary]) -> Report:
    cause, site, number = _origin(origin, running, programs)
    kind, words = _MEANINGS[cause]
    text = (
        f"{words}{f' of `{site.name}`' if site.name else ''} reaches {'an' if use == Use.address else 'a'} {use.name}"
    )
    return Report(kind, text, _places(site), cause=cause, use=use, name=site.name, origin=number)


def _report(finding: dict[str, Any], trace: Trace, programs: Sequence[Binary], buffers: int) -> Report:
    sites, number = trace.binary.sites, finding["object"]
    items = tuple(trace.work_item(finding[key]) for key in ("item", "other_item") if finding[key])
    if finding["origin"] or finding["cause"] >= min(Use):
        report = _undefined(finding["origin"], Use(finding["cause"]), trace.binary, programs)
    else:
        cause, name = Cause(finding["cause"]), trace.name(number)
        report = Report(
            *_described(finding, cause, name, trace), _places(sites[finding["other_site"]]), cause=cause, name=name
        )
    buffer = number - 1 - len(trace.binary.variables)
    return report._replace(
        places=_places(sites[finding["site"]]) + report.places,
        buffer=buffer if 0 <= buffer < buffers else None,
        offset=finding["offset"],
        size=finding["size"],
        work_items=items,
        in_aggregate=bool(finding["in_aggregate"]),
    )


def _described(finding: dict[str, Any], cause: Cause, name: str, trace: Trace) -> tuple[str, str]:
    """The kind and the text."""
    action, other = ("write" if finding[key] else "read" for key in ("writes", "other_writes"))
    size = "1 byte" if finding["size"] == 1 else f"{finding['size']} bytes"
    access = f"a {action} of {size} at byte {finding['offset']} of `{name}`"
    if cause in (Cause.read_only, Cause.write_only):
        return f"invalid_{action}", f"{access}, which is {cause.name.replace('_', '-')}"
    if cause == Cause.out_of_bounds:
        if finding["object"]:
            return f"invalid_{action}", f"{access}, which has {trace.objects['size'][finding['object']]} bytes"
        return f"invalid_{action}", f"a {action} of {size} through a pointer to no object"
    kind, words = _MEANINGS[cause]
    if kind == "data_race":
        return kind, f"{access} races with a {other} {words}"
    return kind, f"{access} {words}" if kind == "misaligned" else words
