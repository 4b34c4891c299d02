"""Puts a call of a host in another process in the launcher's terms: its launches, and what it leaves."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pitchspec.device.causes import Cause, Use
from pitchspec.device.errors import CannotCheck, Crash, Declined
from pitchspec.device.launch import Argument, Outcome, Report
from pitchspec.device.layer.executable import joined, words_of
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.host import BadLaunch, Conversation, KernelLaunch, Submission
from pitchspec.reference.elements import Array

from .messages import Done
from .process import Answer
from .sources import template_of


def submission_of(enqueued: Enqueued, name: str, gpu: StandIn, kernels: Path | None) -> Submission:
    """`kernels` is the folder of the host's sources."""
    text, options = joined(enqueued.units)
    template = template_of(text, options, kernels, gpu.all_extensions)
    grid, offset = (enqueued.global_size, enqueued.local_size), enqueued.offset if any(enqueued.offset) else ()
    launch = KernelLaunch(
        template, tuple(words_of(options)), enqueued.entry, {**gpu.all_macros}, *grid, name, offset=offset
    )

    def bind(_: object) -> list[Argument]:
        if not enqueued.signature:
            raise CannotCheck("the sanitizer cannot read its parameters")
        return enqueued.arguments

    return Submission([*enqueued.buffers], [(launch, bind)], enqueued.traced)


def relayed(
    call: Generator[Answer, object, None],
    submit: Callable[[Enqueued], Submission],
    buffers: Sequence[OperandBuffer],
    warn: Callable[[Mistake], None],
) -> Conversation:
    """A host that fails after a mistake of its own has that as its fault. One that recovers is judged by its result."""
    outcomes, mistakes = list[Outcome](), list[Mistake]()
    try:
        with closing(call):
            answer = next(call)
            while not isinstance(answer, Done):
                if isinstance(answer, Enqueued):
                    outcomes.append(outcome := (yield submit(answer)))
                    if outcome.cut_short:
                        break
                    answer = call.send(
                        Outcome(outcome.buffers, footprints=outcome.footprints, unwritten=outcome.unwritten)
                    )
                    continue
                if answer.kind:
                    mistakes.append(answer)
                else:
                    warn(answer)
                answer = call.send(None)
    except (CannotCheck, Crash, Declined) as error:
        if mistakes:
            note = f"the host then aborts at {error.place}" if isinstance(error, Crash) and error.place else ""
            raise BadLaunch(mistakes[0].kind, mistakes[0].in_words, note) from None
        raise
    for mistake in mistakes:
        if mistake.may_recover:
            warn(mistake)
    of_host = [Report(each.kind, each.in_words, ()) for each in mistakes if not each.may_recover]
    memories, is_read = (answer.memories, answer.read_unwritten) if isinstance(answer, Done) else ({}, True)
    reports = [each for outcome in outcomes for each in outcome.reports]
    reports = [each for each in reports if is_read or (each.cause, each.use) != (Cause.unwritten, Use.result)]
    return Outcome(
        [_within_guards(buffer, memories.get(buffer.operand)) for buffer in buffers],
        log="".join(each.log for each in outcomes),
        # A launch's buffers are not known as operands.
        reports=[*of_host, *(report._replace(buffer=None) for report in reports)],
        work=sum(each.work for each in outcomes),
        cut_short=any(each.cut_short for each in outcomes),
    )


def _within_guards(buffer: OperandBuffer, after: Array | None) -> Array | None:
    """Gives what the host left, with any guard bands that it was not given."""
    before, guard = buffer.memory.data, buffer.guard
    if after is None or len(after) == len(before):
        return after
    return np.concatenate([before[:guard], after, before[-guard:]])
