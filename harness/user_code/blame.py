"""How an error in a user's Python is told: by its line, with no traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pitchspec.device.errors import CannotCheck


class UserError(CannotCheck, ValueError):
    """A `ValueError` too, since the diagnosis tries an op on settings that may make no sense, and passes over those."""


def file_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


@contextmanager
def blaming(file: str, otherwise: str, passed: tuple[type[BaseException], ...] = (MemoryError,)) -> Iterator[None]:
    """Turn any error into one that names the last line of `file` on the way to it, or else `otherwise`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, (KeyboardInterrupt, UserError, *passed)):
            raise
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename == file:
            lines, message = [error.lineno], error.msg
        kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__.lstrip('_')}: "
        raise UserError(f"{f'{file}:{lines[-1]}' if lines else otherwise}: {kind}{message}") from None
