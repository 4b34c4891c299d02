"""`pitchspec check --watch`: the check again, each time that a file which it read is saved."""

import multiprocessing
import os
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from pitchspec.device.cache import cache_folder
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.inputs import inputs_so_far
from pitchspec.harness.model.report import Report
from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts
from pitchspec.harness.runs.tasks import is_source

_POLL_SECONDS = 0.1

Stamp = tuple[int, int] | None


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


def watch(check: Callable[[Collection[str], Callable[[], None]], Report], named: Collection[Path]) -> int:
    """`check` is given the results to begin with, and what to call once it has read its files.

    It runs in a child process, so that nothing stale is kept, and a save can cut it short.
    """
    status, failed, stamps = 2, list[str](), dict[str, Stamp]()

    def sources() -> list[str]:
        return [os.path.abspath(file) for path in named for file in (path, *filter(is_source, path.rglob("*")))]

    def is_changed() -> bool:
        return any(_stamp(path) != stamp for path, stamp in stamps.items()) or not stamps.keys() >= {*sources()}

    def in_child(pipe: Connection) -> None:
        ended = None
        try:
            report = check(failed, lambda: pipe.send((_stamps(inputs_so_far()), None)))
            ended = report.exit_status, [result.name for result in report.results if result.status == "failed"]
        except CannotCheck as error:
            print(f"error: {error}", file=sys.stderr)
        pipe.send((_stamps(inputs_so_far()), ended))

    with suppress(KeyboardInterrupt):
        while True:
            stamps = {path: _stamp(path) for path in [*stamps, *sources()]}
            ours, theirs = multiprocessing.Pipe(duplex=False)
            child = multiprocessing.get_context("fork").Process(target=in_child, args=[theirs])
            defer_interrupts()
            with ours:
                with theirs:
                    child.start()
                try:
                    catch_interrupts()
                    status = 2
                    with suppress(EOFError):
                        while not is_changed():
                            if ours.poll(_POLL_SECONDS):
                                read, ended = ours.recv()
                                stamps = read | stamps
                                status, failed = ended or (status, failed)
                    if not is_changed():
                        print("watching for changes; Ctrl-C ends", flush=True)
                    while not is_changed():
                        time.sleep(_POLL_SECONDS)
                finally:
                    child.terminate()
                    child.join()
            time.sleep(_POLL_SECONDS)  # An editor may save in several steps.
            print()
    return status
