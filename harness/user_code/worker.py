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

from pitchspec.device.errors import Crash, Hang, Killed
from pitchspec.device.system.child import RestartableChild
from pitchspec.reference import Layout, add_layout
from pitchspec.reference.layouts.names import added_layouts

from .blame import UserError
from .inputs import note_inputs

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
            if self.origin.key not in _worker.child.held:
                _worker.load(self.origin)
            return _worker.ask(self.origin, (self.origin.key, self.number, arguments))


class _Worker:
    def __init__(self) -> None:
        self.child = RestartableChild("pitchspec.harness.user_code.server", logged=False)
        self.lock = threading.Lock()

    def load(self, origin: Origin) -> Any:
        self.child.held[origin.key] = found = self.ask(origin, origin)
        return found

    def ask(self, origin: Origin, request: object) -> Any:
        deadline = max(_deadline.get(), time.time()) + _GRACE_SECONDS
        try:
            content, files, layouts = self.child.ask(request, MAX_SECONDS, deadline)
        except (Crash, Hang, Killed) as error:
            cause = str(error) or "it was killed; is the machine out of memory?"
            raise UserError(f"{origin.name}: its code did not return: {cause}") from None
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
atexit.register(_worker.child.close)


def load_in_worker(name: str, load: Callable[[], T]) -> T:
    """`load` is ours and can be pickled. `name` says in messages whose code it runs."""
    with _worker.lock:
        found: T = _worker.load(Origin(name, load))
    return found


@contextmanager
def users_code_ends_by(deadline: float) -> Iterator[None]:
    """Ends any call that runs past the deadline, which is by `time.time`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)
