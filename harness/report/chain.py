"""Joins the launches of an execution into one chain of calls on shared buffers, as a reproducer makes them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pitchspec.device.images import ImageType
from pitchspec.device.launch import Buffer, Call, SparseBuffer
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.reference.elements import Array

from .segments import Rule, Segment, segments, within_limit


class Table(NamedTuple):
    """One buffer of a reproducer, with the fields of its `struct buffer`."""

    name: str
    type: str
    size: int
    guard: int
    segments: list[Segment]
    image: tuple[int, ...] = (0, 0, 0, 0)


class Chain(NamedTuple):
    calls: list[Call]
    tables: list[Table]
    judges_outputs: bool
    """Whether each output was found in some buffer, so that its values are checked."""


@dataclass(eq=False)
class _Memory:
    first: Buffer | SparseBuffer
    content: bytes
    """What the launches so far have left in it."""


def chain_of(run: Execution) -> Chain:
    """A library's buffers come as copies, so one that holds just what an earlier launch left is taken for that one."""
    memories: list[_Memory] = []
    calls: list[Call] = []
    for submitted in run.submitted:
        own: list[_Memory] = []
        for buffer in submitted.launch.buffers:
            content = buffer.data.tobytes()
            same = next((each for each in reversed(memories) if each.content == content and each not in own), None)
            own.append(same or _Memory(buffer, content))
        memories += [each for each in own if each not in memories]
        for call in submitted.launch.calls:
            given = [memories.index(own[each]) if type(each) is int else each for each in call.arguments]
            calls.append(call._replace(arguments=given))
        for memory, after in zip(own, submitted.outcome.buffers if submitted.outcome else (), strict=False):
            memory.content = memory.content if after is None else after.tobytes()
    tables, judges_outputs = dict[_Memory, Table](), True
    for number, operand in enumerate(run.workload.buffers):
        if given_as := next((each for each in memories if each.first is operand.memory), None):
            tables[given_as] = _as_operand(run.workload, operand)
        elif operand.is_output and run.outcome:
            after, free = run.outcome.buffers[number], [each for each in memories if each not in tables]
            found = next(_holding(run.workload, operand, operand.memory.data if after is None else after, free), None)
            tables.update([found] if found else [])
            judges_outputs &= bool(found)
    whole = [tables.get(memory) or _as_bytes(f"buffer {n}", memory.first) for n, memory in enumerate(memories)]
    return Chain(calls, whole, judges_outputs)


def _as_operand(workload: Workload, buffer: OperandBuffer) -> Table:
    element, table = buffer.tensor.element, segments(workload, buffer)
    if element.block:
        return Table(buffer.operand, "U8", 1, buffer.guard * element.bytes, table)
    plain = Table(buffer.operand, element.name.upper(), element.bytes, buffer.guard, table)
    if image := buffer.memory.image if isinstance(buffer.memory, Buffer) else None:
        height = image.extents[1] if image.type == ImageType.image2d_t else 0
        return plain._replace(image=(image.extents[0], height, int(image.order), image.channel_type))
    return plain


def _as_bytes(name: str, buffer: Buffer | SparseBuffer) -> Table:
    """Describes a buffer that is no operand. It may end as anything, between guard bands that must be kept."""
    assert isinstance(buffer, Buffer)
    size = math.gcd(buffer.data.nbytes, 4)
    words, guard = buffer.data.view(f"u{size}"), buffer.guard * buffer.data.itemsize // size
    return Table(name, f"U{8 * size}", size, guard, _framed(words, guard, guard, guard, []))


def _framed(words: Array, guard: int, start: int, end: int, middle: list[Segment]) -> list[Segment]:
    """Gives the segments of a buffer, of which `middle` are those from `start` to `end`."""
    last = len(words) - guard
    before = [*_runs(words[:guard], Rule.KEPT), *_runs(words[guard:start], Rule.ANYTHING)]
    return within_limit([*before, *middle, *_runs(words[end:last], Rule.ANYTHING), *_runs(words[last:], Rule.KEPT)])


def _runs(words: Array, rule: Rule) -> list[Segment]:
    return [Segment(len(list(run)), word, rule.name, 0, 0, "") for word, run in itertools.groupby(words.tolist())]


def _holding(
    workload: Workload, output: OperandBuffer, after: Array, memories: list[_Memory]
) -> Iterator[tuple[_Memory, Table]]:
    """Yields the buffers that ended with an output's bytes, with or without its guard bands: changed ones first."""
    size, changed = after.itemsize, sorted(memories, key=lambda each: each.content != each.first.data.tobytes())[::-1]
    for cut, memory in itertools.product((0, output.guard), changed):
        wanted, first = after[cut : len(after) - cut], memory.first
        place = memory.content.find(wanted.tobytes())
        while place > 0 and place % size:
            place = memory.content.find(wanted.tobytes(), place + 1)
        if place >= 0 and isinstance(first, Buffer) and not len(memory.content) % size:
            start, end, guard = place // size, place // size + len(wanted), first.guard * first.data.itemsize // size
            before = Buffer(first.data.view(after.dtype)[start:end], output.guard - cut)
            table = _as_operand(workload, output._replace(memory=before))
            whole = _framed(first.data.view(f"u{size}"), guard, start, end, table.segments)
            yield memory, table._replace(guard=guard, segments=whole)
