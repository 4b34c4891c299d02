"""`pitchspec check --watch`: the check again, each time that a file which it read is saved."""

import importlib
import multiprocessing
import os
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from pitchspec.device.backends import Backends
from pitchspec.device.cache import cache_folder
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.inputs import inputs_so_far, watch_inputs
from pitchspec.harness.model.report import Report
from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts
from pitchspec.harness.runs.tasks import is_source

_POLL_SECONDS = 0.1

Stamp = tuple[int, int] | None
Ready = Mapping[str | None, Backends]
Check = Callable[[Collection[str], Callable[[], None], Ready], Report]
"""It is given the results to begin with, what to call once it has read its files, and workers to use."""


def _stamp(path: str) -> Stamp:
    with suppress(OSError):
        status = os.stat(path)
        # A folder changes with each report that is written into it.
        return (status.st_mtime_ns, status.st_size) if stat.S_ISREG(status.st_mode) else None
    return None


def _stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    """Of the user's files, among all that Python has opened."""
    others = (sys.prefix, sys.base_prefix, str(cache_folder()), "/proc", "/sys", "/dev")
    own = (path for path in paths if not path.startswith(tuple(each + os.sep for each in others)))
    return {path: _stamp(path) for path in own if not path.endswith(".pyc")}


@contextmanager
def _warm(devices: Callable[[], Iterable[str]]) -> Iterator[Ready]:
    """Workers that have done all that needs none of the user's files. What goes wrong does so again in the check."""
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
    """It begins when the pipe brings the names of the results to begin with."""
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), ExitStack() as stack:
        catch_interrupts()
        ready = stack.enter_context(_warm(devices))
        first, ended = pipe.recv(), None
        defer_interrupts()
        watch_inputs()
        try:
            report = check(first, lambda: pipe.send((_stamps(inputs_so_far()), None)), ready)
            ended = report.exit_status, [result.name for result in report.results if result.status == "failed"]
        except CannotCheck as error:
            print(f"error: {error}", file=sys.stderr)
        pipe.send((_stamps(inputs_so_far()), ended))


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
    status, failed, stamps = 2, list[str](), dict[str, Stamp]()

    def sources() -> list[str]:
        return [os.path.abspath(file) for path in named for file in (path, *filter(is_source, path.rglob("*")))]

    def is_changed() -> bool:
        return any(_stamp(path) != stamp for path, stamp in stamps.items()) or not stamps.keys() >= {*sources()}

    def await_save() -> None:
        if not is_changed():
            print("watching for changes; Ctrl-C ends", flush=True)
        while not is_changed():
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS)  # An editor may save in several steps.
        print(flush=True)

    with suppress(KeyboardInterrupt):
        while True:
            with _forked(lambda pipe: _round(pipe, check, devices)) as pipe, suppress(EOFError, ConnectionError):
                if stamps:
                    await_save()
                status, stamps = 2, {path: _stamp(path) for path in [*stamps, *sources()]}
                pipe.send(failed)
                while not is_changed():
                    if pipe.poll(_POLL_SECONDS):
                        read, ended = pipe.recv()
                        stamps = read | stamps
                        status, failed = ended or (status, failed)
    return status
