"""Users' Python runs in a worker, so that it cannot end, stall or disturb the process that owns the verdict.

What it returns comes back by value, except for its functions, which come back as handles that call the worker.
"""

import atexit
import io
import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from pitchspec.device.errors import Crash, Hang
from pitchspec.device.process import Child, Killed
from pitchspec.harness.model.inputs import note_inputs
from pitchspec.reference import Layout, add_layout
from pitchspec.reference.layouts.names import added_layouts

from .blame import UserError

MAX_SECONDS = 120
"""The processor time that one call may take."""
_GRACE_SECONDS = 5
"""A sound call may be under way when the time budget ends."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Origin:
    """How some code was loaded, so that a new worker can load it again."""

    name: str
    load: Callable[[], object]
    key: str = field(default_factory=lambda: uuid4().hex)
    folder: str = field(default_factory=os.getcwd)
    path: list[str] = field(default_factory=lambda: list(sys.path))
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    layouts: list[Layout] = field(default_factory=added_layouts)


@dataclass(frozen=True)
class Handle:
    origin: Origin
    number: int

    def __call__(self, *arguments: object) -> Any:
        with _worker.lock:
            if self.origin.key not in _worker.loaded:
                _worker.load(self.origin)
            return _worker.ask(self.origin, (self.origin.key, self.number, arguments))


class _Worker:
    """Starts its process when first needed, and again after each loss."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self.lock = threading.Lock()
        self.loaded: set[str] = set()

    def close(self) -> None:
        child, self._child, self.loaded = self._child, None, set()
        if child:
            child.close()

    def load(self, origin: Origin) -> Any:
        found = self.ask(origin, origin)
        self.loaded.add(origin.key)
        return found

    def ask(self, origin: Origin, request: object) -> Any:
        self._child = self._child or Child("pitchspec.harness.ops.server", lambda _: os.environ, logged=False)
        deadline = max(_deadline.get(), time.time()) + _GRACE_SECONDS
        try:
            content, files, layouts = self._child.ask(request, MAX_SECONDS, deadline=deadline)
        except BaseException as error:
            self.close()  # If it is still busy, its late answer must not be taken for the next one's.
            if isinstance(error, Crash | Hang | Killed):
                cause = str(error) or "it was killed; is the machine out of memory?"
                raise UserError(f"{origin.name}: its code did not return: {cause}") from None
            raise
        note_inputs(*files)
        for layout in layouts:
            add_layout(layout)
        answer = _Unpickler(content, origin).load()
        if isinstance(answer, BaseException):
            raise answer
        return answer


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, origin: Origin) -> None:
        super().__init__(io.BytesIO(content))
        self._origin = origin

    def persistent_load(self, number: int) -> Handle:
        return Handle(self._origin, number)


_worker = _Worker()
_deadline = ContextVar("deadline", default=math.inf)
atexit.register(_worker.close)


def load_in_worker(name: str, load: Callable[[], T]) -> T:
    """`load` is ours and can be pickled. `name` says in messages whose code it runs."""
    with _worker.lock:
        found: T = _worker.load(Origin(name, load))
    return found


@contextmanager
def users_code_ends_by(deadline: float) -> Iterator[None]:
    """By `time.time`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)
