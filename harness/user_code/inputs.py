"""Notes every file that the command reads, so that `--watch` knows which to watch."""

import os
import sys
from contextlib import suppress
from functools import cache
from typing import Any

_read: set[str] = set()
_written: set[str] = set()
_watching = False
_WRITING = os.O_WRONLY | os.O_RDWR


def watch_inputs() -> None:
    """Python tells of each file that is opened, whoever opens it: an include, a nested batch file, an op's table."""
    global _watching
    _watching = True
    _read.clear()
    _install_hook()


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _watching and not isinstance(arguments[0], int) and not arguments[2] & _WRITING:
        note_inputs(arguments[0])


def note_inputs(*paths: str | os.PathLike[str] | None) -> None:
    """Notes files that may never be opened, if the command ends early."""
    with suppress(OSError):  # The working folder may be gone.
        _read.update(os.path.abspath(os.fsdecode(path)) for path in paths if path)


def note_output(path: os.PathLike[str]) -> None:
    """Notes a file that is read before it is replaced, but is no input."""
    with suppress(OSError):
        _written.add(os.path.abspath(path))


def inputs_so_far() -> set[str]:
    return _read - _written
