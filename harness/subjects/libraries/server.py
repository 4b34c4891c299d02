"""A host's process: it calls the library, and asks its parent to make each launch."""

import threading
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck, Crash, Declined, Unsupported
from pitchspec.device.layer import hooks
from pitchspec.device.system.serving import ask_parent, in_a_fork, serve
from pitchspec.harness.model.host import Chosen
from pitchspec.harness.user_code.blame import blaming, file_of

from . import entry_point
from .interface import Library
from .messages import Done, Invoke, Open
from .sources import files_behind, kernels_in


class Server:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._dry = True
        self._launched: dict[str, Chosen] = {}
        self._created: set[str] = set()
        self._peer: Any = None

    def answer(self, request: Open | Invoke) -> object:
        if isinstance(request, Invoke) and request.in_a_fork:
            return in_a_fork(lambda: self._answer(request))
        return self._answer(request)

    def _answer(self, request: Open | Invoke) -> object:
        self._launched, self._created = {}, set()
        try:
            if isinstance(request, Open):
                self._open(request)
                return Done({}, {}, frozenset(self._created))
            self._invoke(request)
        except (CannotCheck, Crash, Declined) as error:
            return error
        memories = {} if self._dry else {name: operand.memory for name, operand in request.operands.items()}
        return Done(memories, self._launched, frozenset(self._created))

    def _open(self, request: Open) -> None:
        hooks.install(request.layer, request.answers, self)
        self._installation = request.installation
        self._library: Library = entry_point(request.library).load()
        with blaming(file_of(self._library.open), request.library):
            self._session = self._library.open(request.installation)

    def _invoke(self, request: Invoke) -> None:
        routine, self._dry = self._library.routines[request.routine], request.mode == "dry"
        with blaming(file_of(routine.call), routine.name, (Crash, Declined, Unsupported)):
            if request.mode == "peer" and self._library.second_opinion:
                self._peer = self._peer or self._library.second_opinion(self._installation)
            routine.call(self._peer if request.mode == "peer" else self._session, request.settings, request.operands)

    def accepts(self, text: str, options: str) -> bool:
        refused = set(self._library.stand_in.refused)
        return not refused or refused.isdisjoint([*options.split(), *kernels_in(text, options)])

    def kernel_names(self, text: str, options: str) -> list[str]:
        return kernels_in(text, options)

    def created(self, text: str, entry: str) -> None:
        self._created = self._created | {self._library.kernel_name(entry)}  # It may be read meanwhile.

    def launch(self, enqueued: hooks.Enqueued) -> None:
        name = self._library.kernel_name(enqueued.entry)
        files = files_behind(enqueued.text, enqueued.options, self._installation.kernels)
        before = self._launched.get(name, Chosen(files, " ".join(enqueued.options.split())))
        self._launched[name] = Chosen(files | before.files, before.options)
        if self._dry:
            return
        with self._lock:
            results = ask_parent(enqueued)
        # Sub-buffers overlap, so only what changed in each is taken over.
        pairs = [(old, new) for old, new in zip(enqueued.buffers, results, strict=False) if new is not None]
        for old, new, changed in [(old, new, old != new) for old, new in pairs]:
            np.copyto(old, new, where=changed)


if __name__ == "__main__":
    serve(Server().answer)
