"""A host's process: it calls the library, and asks its parent to make each launch."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from pitchspec.device.errors import CannotCheck, Crash, Declined, Unsupported
from pitchspec.device.layer import in_process
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.system.machine import tune_process
from pitchspec.device.system.serving import Forks, serve
from pitchspec.harness.model.host import Chosen, Transcript
from pitchspec.harness.user_code.blame import blaming, file_of
from pitchspec.reference.elements import narrow_types

from .interface import Library
from .messages import MAX_DRY_SECONDS, MAX_RESIDENT_BYTES, MAX_SECONDS, Done, Invoke, Open, Survey
from .relay import Relay
from .sources import files_behind


class Server:
    def __init__(self) -> None:
        self.forks = Forks(MAX_SECONDS, MAX_RESIDENT_BYTES)
        self._relay = Relay(self._note)
        self._launched: dict[str, Chosen] = {}
        self._peer: Any = None
        self._transcript: Transcript | None = None

    def answer(self, request: Open | Invoke | Survey) -> object:
        if isinstance(request, Survey):
            self.forks.is_spent = True
            assert self._library.lacking
            return Done({}, {}, frozenset(), [], False, lacking=tuple(self._library.lacking(self._session)))
        relay, self._launched, self._transcript = self._relay, {}, None
        relay.kernels, relay.mistakes, relay.read_unwritten = set(), [], False
        relay.is_heard = True
        try:
            places = self._open(request) if isinstance(request, Open) else self._watching(request)
        except (CannotCheck, Crash, Declined) as error:
            return error
        finally:
            relay.only_notes, relay.is_heard = True, False
        operands = request.operands if isinstance(request, Invoke) and request.mode in ("run", "peer") else {}
        memories = {name: operand.memory for name, operand in operands.items()}
        created = frozenset(map(self._library.kernel_name, [*relay.kernels]))
        launched = {name: each._replace(files=each.files | places) for name, each in self._launched.items()}
        done = Done(memories, launched, created, relay.mistakes, relay.read_unwritten, self._transcript)
        return done._replace(start_digest=relay.start_digest()) if isinstance(request, Open) and relay.folder else done

    def _open(self, request: Open) -> frozenset[str]:
        self._driver = in_process.install(request.shim, request.gpu, self._relay)
        self._installation, self._relay.forgives_launches = request.installation, request.forgives_launches
        self._relay.folder = request.installation.kernels
        with blaming("", request.name):
            self._library: Library = request.load()
        with blaming(file_of(self._library.open), request.name):
            self._session = self._library.open(request.installation)
        if self._library.survives_fork and self._library.second_opinion:  # Each of its calls has a copy to itself.
            with suppress(Exception):  # It happens again in its turn.
                self._peer = self._library.second_opinion(self._installation)
        if request.has_bf16:
            narrow_types()
        self._relay.is_starting, self.forks.are_wanted = False, self._library.survives_fork
        self._watched = request.watched
        self._lasting = self._ever_run = self._watched_that_ran()
        return self._lasting

    def _watching(self, request: Invoke) -> frozenset[str]:
        """Makes a call, and gives the places of the watched functions that bear on it.

        One that does not run again when its call is repeated has left something behind, for any later call to use.
        """
        try:
            self._invoke(request)
        finally:
            ran = self._watched_that_ran()
            if new := ran - self._ever_run:
                self._ever_run |= new
                with suppress(CannotCheck, Crash, Declined):
                    self._invoke(request if request.mode == "dry" else deepcopy(request)._replace(mode="route"))
                self._lasting |= new - self._watched_that_ran()
        return ran | self._lasting

    def _watched_that_ran(self) -> frozenset[str]:
        has_run = self._library.has_run
        return frozenset(each.place for each in self._watched if has_run and has_run(self._session, each))

    def _invoke(self, request: Invoke) -> None:
        routine, self._relay.only_notes = self._library.routines[request.routine], request.mode not in ("run", "peer")
        self._relay.moves_data = request.mode != "dry"
        self._driver.period += 1
        # On an invalid call, a CPU backend may write anywhere. After a dry one, what the host keeps is not filled.
        self.forks.is_spent = request.mode in ("peer", "dry")
        if request.mode == "dry":
            self.forks.allow(MAX_DRY_SECONDS)
        if request.mode == "run":
            self._relay.catch_up()

        def call(session: Any) -> None:
            try:
                routine.call(session, request.settings, request.operands)
            except Exception as error:
                # OpenCL has no empty buffers, so an error is a fair answer to an empty tensor.
                if isinstance(error, Unsupported) or all(all(each.shape) for each in request.operands.values()):
                    raise
                raise Declined(f"it takes no empty tensor: {error}") from None

        with blaming(file_of(routine.call), routine.name, (Crash, Declined, Unsupported)):
            if request.mode == "peer" and self._library.second_opinion:
                self._peer = self._peer or self._library.second_opinion(self._installation)
            if request.mode == "transcript" and self._library.transcribe:
                self._transcript = self._library.transcribe(self._session, call, request.operands)
            else:
                call(self._peer if request.mode == "peer" else self._session)
        with self._driver.lock:
            self._driver.conclude()

    def _note(self, enqueued: Enqueued) -> None:
        name, units = self._library.kernel_name(enqueued.entry), enqueued.units
        files = files_behind(units, self._installation.kernels)
        before = self._launched.get(name, Chosen(files, " ".join(units[0].options.split())))
        self._launched[name] = Chosen(files | before.files, before.options)


if __name__ == "__main__":
    tune_process()
    server = Server()
    serve(server.answer, server.forks.between_requests)
