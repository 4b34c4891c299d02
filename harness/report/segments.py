"""A workload's buffers as tables that a reproducer can hold: what each element starts as, and what it may end as."""

import itertools
from collections.abc import Sized
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.device.launch import SparseBuffer
from pitchspec.harness.execute.compare import bits, disagreement, may_differ, owned, whereabouts
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.reference import Region
from pitchspec.reference.elements import Array

MAX_SEGMENTS = 2**19
_MOST_SPELLED_OUT = 1024
"""The longest buffer in which each element has a segment of its own, and so is named by its coordinates."""
_Sized = TypeVar("_Sized", bound=Sized)


class Rule(IntEnum):
    KEPT = 0
    SAME_BITS = 1
    BETWEEN = 2
    ANY_NAN = 3
    ZERO = 4
    ZERO_OR_KEPT = 5
    ANYTHING = 6


class Segment(NamedTuple):
    """Neighbouring elements that are alike. Values are given as their bits."""

    length: int
    before: int
    rule: str
    low: int
    high: int
    place: str
    """The place of a lone element, in the kernel's terms. It is empty for a longer segment."""
    others: tuple[int, ...] = ()
    """The other bits that an element may end as."""


def segments(workload: Workload, buffer: OperandBuffer) -> list[Segment]:
    if buffer.tensor.element.block:
        content = buffer.memory.data.tobytes()
        return [Segment(len(list(run)), byte, Rule.KEPT.name, 0, 0, "") for byte, run in itertools.groupby(content)]
    before = bits(buffer.memory.data)
    rule, low, high = np.zeros(len(before), np.uint8), np.zeros_like(before), np.zeros_like(before)
    alone = np.zeros(len(before), bool)
    buffer.inside(alone)[:] = len(buffer.inside(alone)) <= _MOST_SPELLED_OUT
    others: dict[int, tuple[int, ...]] = {}
    if buffer.role == "scratch":
        buffer.inside(rule)[:] = Rule.ANYTHING
    if buffer.is_output:
        _rule_tail(buffer, buffer.inside(rule), workload.plan.contract.output_tail)
        data = buffer.logical(np.arange(len(before))).ravel()
        rule[data], low[data], high[data] = _allowed(workload, buffer)
        alone[data] = True
        others = {int(data[place]): found for place, found in _alternatives(workload, buffer).items()}
    if isinstance(buffer.memory, SparseBuffer):
        alone[:] = True
    differs = alone[1:] | alone[:-1] | (before[1:] != before[:-1]) | (rule[1:] != rule[:-1])
    starts = np.flatnonzero(np.append(True, differs))
    within_limit(starts)
    offsets = buffer.memory.places if isinstance(buffer.memory, SparseBuffer) else starts - buffer.start
    columns = np.diff(starts, append=len(before)), *(column[starts] for column in (before, rule, low, high, alone))
    found = [
        Segment(
            length, start, Rule(kind).name, least, most, whereabouts(buffer, offset) if lone else "", others.get(at, ())
        )
        for length, start, kind, least, most, lone, offset, at in zip(
            *(c.tolist() for c in (*columns, offsets, starts)), strict=True
        )
    ]
    return _with_gaps(found, buffer.memory) if isinstance(buffer.memory, SparseBuffer) else found


def within_limit(table: _Sized) -> _Sized:
    if len(table) > MAX_SEGMENTS:
        raise CannotCheck("a buffer has more than the 2^19 values that a reproducer holds; take a smaller case")
    return table


def _rule_tail(buffer: OperandBuffer, rule: Array, output_tail: str) -> None:
    if buffer.regions is not None and output_tail != "untouched":
        zeroed = np.where(owned(buffer.tensor), Rule.ZERO, Rule.ZERO_OR_KEPT)
        np.copyto(rule, Rule.ANYTHING if output_tail == "any" else zeroed, "unsafe", buffer.regions == Region.TAIL)


def _allowed(workload: Workload, buffer: OperandBuffer) -> tuple[Array, Array, Array]:
    """The rule and the two ends for each element of the output's data."""
    expected, element = workload.expected[buffer.operand], buffer.tensor.element
    rounding = workload.plan.contract.rounding_to(element.name)
    value = expected.value.ravel()
    if expected.radius is None:
        rule, ends = np.full(len(value), Rule.SAME_BITS), (value, value)
    else:
        radius = np.broadcast_to(expected.radius, expected.value.shape).ravel()
        rule = np.where(np.isinf(radius), Rule.ANYTHING, Rule.BETWEEN)
        with np.errstate(invalid="ignore", over="ignore"):
            ends = (value - radius, value + radius) if radius.any() else (value, value)
    if element.is_float and expected.finite is not None:
        finite, (least, most) = expected.finite.ravel(), element.limits
        rule[finite & (rule == Rule.ANYTHING)] = Rule.BETWEEN
        ends = (
            np.where(finite, np.maximum(ends[0], least), ends[0]),
            np.where(finite, np.minimum(ends[1], most), ends[1]),
        )
    if element.is_float:
        expected = expected._replace(alternatives=())
        strange_nan = np.full(value.size * element.bytes, 0xFF, np.uint8).view(element.stored)
        rule[~disagreement(expected, strange_nan, element.name, rounding) & (rule != Rule.ANYTHING)] = Rule.ANY_NAN
    low, high = (bits(np.ascontiguousarray(element.convert(end, rounding, rounding))) for end in ends)
    return rule, low, high


def _alternatives(workload: Workload, buffer: OperandBuffer) -> dict[int, tuple[int, ...]]:
    """The bits of the other results that conform, for each element of the output's data that has some."""
    expected, element = workload.expected[buffer.operand], buffer.tensor.element
    rounding = workload.plan.contract.rounding_to(element.name)
    found: dict[int, tuple[int, ...]] = {}
    for other in expected.alternatives:
        stored = bits(np.ascontiguousarray(element.convert(other.ravel(), rounding, rounding)))
        for place in np.flatnonzero(may_differ(expected, other)).tolist():
            found[place] = (*found.get(place, ()), int(stored[place]))
    return found


def _with_gaps(elements: list[Segment], buffer: SparseBuffer) -> list[Segment]:
    fill = int.from_bytes(bytes([buffer.fill]) * buffer.data.itemsize)
    lengths = np.diff(buffer.places, prepend=-1, append=buffer.length) - 1
    first, *gaps = (Segment(length, fill, Rule.KEPT.name, 0, 0, "") for length in lengths.tolist())
    mixed = [first, *(segment for pair in zip(elements, gaps, strict=True) for segment in pair)]
    return [segment for segment in mixed if segment.length]
