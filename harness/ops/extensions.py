"""Users' own Python: what installed packages add through entry points, and how errors in such code are told."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from pitchspec.device.errors import CannotCheck
from pitchspec.reference import Layout, add_layout

T = TypeVar("T")


class UserError(CannotCheck, ValueError):
    """A `ValueError` too, since the diagnosis tries an op on settings that may make no sense, and passes over those."""


@contextmanager
def blaming(file: str, otherwise: str) -> Iterator[None]:
    """Turn any error into one that names the last line of `file` on the way to it, or else `otherwise`."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename == file:
            lines, message = [error.lineno], error.msg
        kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__}: "
        raise UserError(f"{f'{file}:{lines[-1]}' if lines else otherwise}: {kind}{message}") from None


def loaded(point: EntryPoint, kind: type[T]) -> T:
    with blaming("", f"the entry point `{point.name} = {point.value}` in {point.group}"):
        found = point.load()
        if not isinstance(found, kind):
            raise CannotCheck(f"it is a {type(found).__name__}, and no {kind.__name__}")
    return found


@cache
def add_installed_layouts() -> None:
    for point in entry_points(group="pitchspec.layouts"):
        add_layout(loaded(point, Layout))
