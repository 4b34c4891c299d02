"""Carries orders out in several processes, none of which outlives the run."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait

from pitchspec.device.backends import Backends
from pitchspec.device.machine import tune_process
from pitchspec.harness.model.result import Finding, Result

from .interrupts import catch_interrupts
from .job import Job


def in_parallel(
    blanks: Sequence[Result], job_for: Callable[[int], Job], jobs: int
) -> Generator[tuple[int, Result, bool], None, None]:
    """Each result as it comes in, with its place and whether it is final: a fault is sent before it is shrunk.

    An order is made when a process is free, and so knows the time.
    """
    faulty: dict[int, Result] = {}
    waiting, retried = list(range(len(blanks)))[::-1], set()
    running: dict[Connection, int] = {}
    free: list[Connection] = []
    with ExitStack() as processes:
        while waiting or running:
            while waiting and len(running) < jobs:
                connection, place = free.pop() if free else _start(processes), waiting.pop()
                running[connection] = place
                with suppress(ConnectionError):  # The loss shows below, in place of an answer.
                    connection.send((job_for(place), blanks[place]))
            ready = wait(list(running))
            for connection in [connection for connection in running if connection in ready]:
                place = running.pop(connection)
                try:
                    result, is_final = connection.recv()
                except (EOFError, OSError):
                    if place in faulty and faulty[place].findings:
                        yield place, faulty[place], True
                    elif place not in retried:
                        retried.add(place)
                        waiting.append(place)
                    else:
                        blanks[place].reason = "its process died twice; is the machine out of memory?"
                        yield place, blanks[place], True
                    continue
                if is_final:
                    free.append(connection)
                else:
                    running[connection], faulty[place] = place, result
                yield place, result, is_final


def _start(processes: ExitStack) -> Connection:
    """In a session of its own, so that the parent alone decides what Ctrl-C means."""
    ours, theirs = Pipe()
    processes.enter_context(ours)
    with theirs:
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True)
    processes.callback(process.communicate)  # Closes its standard input, and waits while it tidies up.
    return ours


def _leave_with_parent() -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _serve(connection: Connection) -> None:
    backends: dict[str | None, Backends] = {}
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), ExitStack() as closing:
        catch_interrupts()
        tune_process()
        threading.Thread(target=_leave_with_parent, daemon=True).start()
        while True:
            job, result = connection.recv()
            if job.device not in backends:
                backends[job.device] = Backends.for_device(job.device)
                closing.callback(backends[job.device].close)
            subject = job.task.check.subjects()[job.task.variant]
            job.perform(subject, backends[job.device], result, partial(_send_news, connection, result, []))
            connection.send((result, True))


def _send_news(connection: Connection, result: Result, sent: list[Finding]) -> None:
    if result.findings != sent:
        sent[:] = result.findings
        connection.send((result, False))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
