"""A queue of requests to a worker process. Those that wait go in one message, and run while the caller does more."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pitchspec.device.errors import Crash, Hang, Killed

from .child import Environment, Limits, RestartableChild
from .serving import counters

_UNANSWERED = object()
_RUNNING, _STOPS = range(2)
"""The places of two shared counters: the request being answered, and whether to stop after it."""


@dataclass(eq=False)
class Ticket:
    request: tuple[Any, ...]
    seconds: float
    """The limit on its processor time."""
    memory: float = math.inf
    answer: Any = _UNANSWERED

    @property
    def is_answered(self) -> bool:
        return self.answer is not _UNANSWERED


class Channel(RestartableChild):
    """The loss of its process empties the queue."""

    def __init__(self, module: str, environment: Environment) -> None:
        super().__init__(module, environment)
        self._queued: list[Ticket] = []
        self._sent: list[Ticket] = []
        self._resends = True

    def close(self) -> None:
        self._queued, self._sent = [], []
        super().close()

    def __contains__(self, ticket: Ticket) -> bool:
        return ticket in self._sent or ticket in self._queued

    @property
    def is_idle(self) -> bool:
        return not (self._sent or self._queued)

    def enqueue(self, ticket: Ticket) -> None:
        self._queued.append(ticket)

    def cancel(self) -> None:
        """What has not begun is left until somebody waits for it."""
        self._queued = []
        if self._sent:
            self.start().counters[_STOPS] = True
            self._resends = False

    def flush(self) -> None:
        """Send what is queued, if the process is free. It never waits."""
        if self._sent:
            self._collect(patient=False)
        if self._queued and not self._sent:
            self._sent, self._queued, self._resends = self._queued, [], True
            self.start().counters[_RUNNING], self.start().counters[_STOPS] = 0, False
            self._guarded(lambda: self.start().send([ticket.request for ticket in self._sent]))

    def wait(self, ticket: Ticket, waiting: Callable[[], None] | None = None) -> Any:
        """Puts the request before all that have not begun. Raises `Killed` if the process is lost blamelessly."""

        def hurry() -> None:
            self.start().counters[_STOPS] = True
            if waiting:
                waiting()

        while not ticket.is_answered:
            if not self._sent:
                self._queued = [ticket, *(other for other in self._queued if other is not ticket)]
                self.flush()
            elif ticket not in self._sent:
                hurry()
            if self._sent:
                self._collect(waiting=hurry)  # Quick requests finish together, before the first poll.
            if ticket.is_answered:
                self.flush()
            elif not self._child:
                raise Killed
        if isinstance(ticket.answer, Exception):
            raise ticket.answer
        return ticket.answer

    def _limits(self) -> Limits:
        place = self._running()
        return Limits(self._sent[place].seconds, self._sent[place].memory, step=place)

    def _running(self) -> int:
        return min(self.start().counters[_RUNNING], len(self._sent) - 1)

    def _collect(self, patient: bool = True, waiting: Callable[[], None] | None = None) -> None:
        def collect() -> None:
            if not patient and not self.start().has_answered(self._limits):
                return
            answers = self.start().receive(self._limits, waiting)
            sent, self._sent = self._sent, []
            for ticket, answer in zip(sent, answers, strict=False):
                ticket.answer = answer
            self._queued[:0] = sent[len(answers) :] if self._resends else []
            if isinstance(answers[-1], Crash):
                self.close()

        self._guarded(collect)

    def _guarded(self, exchange: Callable[[], None]) -> None:
        """A crash or a hang becomes the answer to the request that was running."""
        try:
            exchange()
        except (Crash, Hang) as error:
            self._sent[self._running()].answer = error
            self.close()
        except Killed:
            self.close()
        except BaseException:
            self.close()  # If it is still busy, its late answer must not be taken for the next one's.
            raise


def answer_each(answer: Callable[[tuple[Any, ...]], object], requests: list[tuple[Any, ...]]) -> list[object]:
    """Answers a message's requests in the child, until the parent wants what there is."""
    shared, answers = counters(), []
    for place, request in enumerate(requests):
        shared[_RUNNING] = place
        answers.append(answer(request))
        if shared[_STOPS] or isinstance(answers[-1], Crash):
            break
    return answers
