"""`pitchspec check --watch`: the check again, each time that a file which it read is saved."""

import importlib
import multiprocessing
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.model.report import Report
from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts
from pitchspec.harness.user_code.inputs import inputs_so_far, watch_inputs

from .saves import Saves

Ready = Mapping[str | None, Backends]
Check = Callable[[Collection[str], Callable[[], None], Ready], Report]
"""A check is given the results to begin with, what to call once it has read its files, and workers to use."""


@contextmanager
def _warm(devices: Callable[[], Iterable[str]]) -> Iterator[Ready]:
    """Gives workers that have done all that needs none of the user's files. An error comes again in the check."""
    importlib.import_module("pitchspec.harness.runs.runner")
    with ExitStack() as workers:
        ready: Ready = {}
        with suppress(CannotCheck):
            ready = Backends.for_devices(devices())
            for backends in ready.values():
                workers.callback(backends.close)
                backends.warm_up()
        yield ready


def _round(pipe: Connection, check: Check, devices: Callable[[], Iterable[str]]) -> None:
    """Runs the check once the pipe brings the names of the results to begin with."""
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), ExitStack() as stack:
        catch_interrupts()
        ready = stack.enter_context(_warm(devices))
        first, ended = pipe.recv(), None
        defer_interrupts()
        watch_inputs()
        try:
            report = check(first, lambda: pipe.send((inputs_so_far(), None)), ready)
            ended = report.exit_status, [result.name for result in report.results if result.status == "failed"]
        except CannotCheck as error:
            print(f"error: {error}", file=sys.stderr)
        pipe.send((inputs_so_far(), ended))


@contextmanager
def _forked(work: Callable[[Connection], None]) -> Iterator[Connection]:
    def in_child() -> None:
        ours.close()  # So that it learns of the parent's end.
        work(theirs)

    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=in_child)
    defer_interrupts()
    with ours:
        with theirs:
            child.start()
        try:
            catch_interrupts()
            yield ours
        finally:
            child.terminate()
            ours.close()  # Python drops a signal that reaches a child just forked; this ends it all the same.
            child.join()


def watch(check: Check, named: Collection[Path], devices: Callable[[], Iterable[str]]) -> int:
    """Each round has a process of its own, so that nothing stale is kept, and a save can cut it short.

    That process is started before the save, since a compiler's start takes longer than finding most faults.
    """
    status, failed, saves, is_first = 2, list[str](), Saves(named), True
    with suppress(KeyboardInterrupt):
        while True:
            with _forked(lambda pipe: _round(pipe, check, devices)) as pipe, suppress(EOFError, ConnectionError):
                if not is_first:
                    _await_save(saves)
                status, is_first = 2, False
                pipe.send(failed)
                while not saves.has_come:
                    if pipe.poll():
                        opened, ended = pipe.recv()
                        status, failed = ended or (status, failed)
                        saves.add(opened)
                    else:
                        saves.wait()
    return status


def _await_save(saves: Saves) -> None:
    if not saves.wait():
        print("watching for changes; Ctrl-C ends", flush=True)
    while not saves.wait():
        pass
    saves.reset()
    print(flush=True)
