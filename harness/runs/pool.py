"""Carries jobs out in several processes, none of which outlives the run."""

import math
import select
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial

from pitchspec.device.errors import Crash, Killed
from pitchspec.device.system.child import Child, Limits, RestartableChild
from pitchspec.device.system.machine import tune_process
from pitchspec.device.system.serving import ask_parent, serve
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.model.result import Finding, Result

from .job import Job

_backends = cache(Backends.for_device)


def in_parallel(
    blanks: Sequence[Result], job_for: Callable[[int], Job], jobs: int
) -> Generator[tuple[int, Result, bool], None, None]:
    """Yields each result as it comes in, with its place and whether it is final: a fault is sent before it is shrunk.

    A job is made when a process is free, and so knows the time.
    """
    faulty: dict[int, Result] = {}
    waiting, retried = list(range(len(blanks)))[::-1], set()
    running: dict[Child, tuple[RestartableChild, int]] = {}
    free = [RestartableChild(__name__, logged=False) for _ in range(jobs)]
    with ExitStack() as processes:
        for worker in free:
            processes.callback(worker.close)
        while waiting or running:
            while waiting and free:
                worker, place = free.pop(), waiting.pop()
                running[worker.start()] = worker, place
                _send(worker.start(), (job_for(place), blanks[place]))
            for child in select.select(running, [], [])[0]:
                worker, place = running[child]
                try:
                    result, is_final = child.receive(lambda: Limits(math.inf))
                except (Crash, Killed):
                    worker.close()
                    result, is_final = (
                        faulty[place] if place in faulty and faulty[place].findings else blanks[place],
                        True,
                    )
                    if not result.findings and place not in retried:
                        retried.add(place)
                        waiting.append(place)
                        free.append(running.pop(child)[0])
                        continue
                    blanks[place].reason = "its process died twice; is the machine out of memory?"
                if is_final:
                    free.append(running.pop(child)[0])
                else:
                    faulty[place] = result
                    _send(child, None)
                yield place, result, is_final


def _send(child: Child, request: object) -> None:
    child.may_sleep = True  # Its own children do much of the work, and it holds them to their limits.
    with suppress(Crash, Killed):  # The loss shows again in place of an answer.
        child.send(request)


def _perform(request: tuple[Job, Result]) -> tuple[Result, bool]:
    job, result = request
    subject = job.task.check.subjects()[job.task.variant]
    job.perform(subject, _backends(job.device), result, partial(_send_news, result, []))
    return result, True


def _send_news(result: Result, sent: list[Finding]) -> None:
    if result.findings != sent:
        sent[:] = result.findings
        ask_parent((result, False))


if __name__ == "__main__":
    tune_process()
    serve(_perform)
