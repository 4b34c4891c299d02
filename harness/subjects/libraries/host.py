"""The host of a library's routine: the library is called in its own process, and its launches come back from there."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import suppress

from pitchspec.device.backend import Device
from pitchspec.device.errors import CannotCheck, Crash, Declined, Hang, Unfit, Unsupported
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.runtimes.quirks import may_relax_math
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.host import Conversation, Host, Route, Submission, Transcript
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.op import RUN_SETTINGS
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.subjects.strided import Strided, blank, laid_out
from pitchspec.reference.ops.bounds import Arithmetic

from . import find_library
from .messages import Done, Invoke, Mode
from .process import Answer, HostCrash, Installed, process_of, stand_in_for
from .reach import keep_reach
from .sources import files_behind
from .submissions import relayed, submission_of
from .views import InvalidViews

_MOST_ROUTES = 4096
_PROBES, _LEAST_PROBES = 600, 24
"""The first is for a share of 1."""


class LibraryHost(Host):
    def __init__(
        self, contract: Subject, installed: Installed, routine: int, limitations: Limitations, mode: Mode = "run"
    ) -> None:
        self._contract, self._installed, self._routine, self._limitations = contract, installed, routine, limitations
        self._library, self._process, self._mode = find_library(installed.library), process_of(installed), mode
        self.gpu, self.compiles_sizes = stand_in_for(installed.library, installed.gpu), self._library.compiles_sizes
        self.probes = max(_LEAST_PROBES, _PROBES * self._library.share * self._library.routines[routine].share)
        self._routes: dict[tuple[object, ...], Route | None] = {}
        self._crashes: list[tuple[Plan, Crash | Hang]] = []
        self._files: set[str] = set()
        self._invalid = ""
        self._invalid_views = InvalidViews(contract, limitations)
        self._faulty_places: set[str] = set()
        self._mistaken: set[object] = set()
        self._warnings: dict[object, str] = {}
        self.warnings = self._warnings.values()
        if self._library.survives_fork and any(form.dtype == "bf16" for form in contract.formats.values()):
            self._process.expect_bf16()
        if self._library.second_opinion and mode == "run":
            self.peer = LibraryHost(contract, installed, routine, Limitations(), "peer")

    def arithmetic(self, device: Device) -> Arithmetic:
        arithmetic, limit = self._contract.arithmetic(True, may_relax_math(device)), self._limitations.add
        limit(LimitationKind.flushed_subnormals, "subnormal numbers may be taken as zero, as a GPU may do")
        if arithmetic.relaxed:
            limit(LimitationKind.relaxed_math, "built-in functions may be rough, as libraries use fast math")
        return arithmetic

    @property
    def created(self) -> frozenset[str]:
        return frozenset(self._process.created)

    @property
    def files(self) -> frozenset[str]:
        return frozenset(self._files | self._process.built_later)

    def remember(self, kernels: Collection[str]) -> None:
        keep_reach(self._installed, self._contract.name, kernels, self.files)

    def take_crash(self) -> tuple[Plan, Crash | Hang] | None:
        return self._crashes.pop(0) if self._crashes else None

    def rules_out(self, plan: Plan, peer_failure: Callable[[Plan], str]) -> bool:
        return plan in self._invalid_views or self._invalid_views.learn(plan, peer_failure)

    def route(self, plan: Plan) -> Route | None:
        if plan in self._invalid_views:
            return None
        key = plan.is_dry, *(value for name, value in plan.values.items() if name not in RUN_SETTINGS)
        if key not in self._routes:
            if len(self._routes) == _MOST_ROUTES:
                self._routes.clear()
            mode: Mode = "dry" if plan.is_dry else "route"
            try:
                self._routes[key] = (done := self._without_launches(plan, blank(plan), mode)).launched
                self._files.update(file for each in done.launched.values() for file in each.files or {""})
                if mistakes := [each for each in done.mistakes if each.kind and each.cause not in self._mistaken]:
                    self._mistaken.update(each.cause for each in mistakes)
                    self._crashes.append((plan, Crash(mistakes[0].in_words)))
            except Unfit:
                self._routes[key] = None
            except (Crash, Hang) as error:
                self._routes[key] = {}
                self._crashes.append((plan, error))
        return self._routes[key]

    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        """A library makes the guard bands part of its own buffers, where they would hide a stray read."""
        if plan.is_dry:
            call = self._invoke(plan, blank(plan), "dry")
        else:
            call = self._invoke(plan, laid_out(plan, buffers, guarded), self._mode)
        return relayed(call, self._submission, buffers, self._warn)

    def transcript(self, plan: Plan, buffers: Sequence[OperandBuffer] = ()) -> Transcript | None:
        if self._library.transcribe:
            with suppress(CannotCheck, Crash, Hang, Unfit):
                operands = laid_out(plan, buffers) if buffers else blank(plan)
                return self._without_launches(plan, operands, "transcript").transcript
        return None

    def _submission(self, enqueued: Enqueued) -> Submission:
        assert self.gpu
        name, folder = self._library.kernel_name(enqueued.entry), self._installed.installation.kernels
        self._files |= files_behind(enqueued.units, folder) or {""}
        return submission_of(enqueued, name, self.gpu, folder)

    def _warn(self, mistake: Mistake) -> None:
        self._warnings.setdefault(mistake.cause, mistake.text)

    def _without_launches(self, plan: Plan, operands: Mapping[str, Strided], mode: Mode) -> Done:
        *_, done = self._invoke(plan, operands, mode)
        assert isinstance(done, Done)
        return done

    def _invoke(self, plan: Plan, operands: Mapping[str, Strided], mode: Mode) -> Generator[Answer, object, None]:
        settings = {key: plan.values[key] for key in (*plan.contract.op.settings, *plan.tensors)}
        try:
            yield from self._process.invoke(Invoke(self._routine, settings, operands, mode))
        except Unsupported as lack:  # It may be an older release, or a function may have been renamed.
            if mode != "peer":
                self._limitations.add(LimitationKind.unchecked_kernel, str(lack))
            raise Declined(str(lack)) from None
        except HostCrash as crash:
            if mode not in ("peer", "dry") and self._peer_crashes(plan, operands, crash.place):
                reason = f"the CPU backend fails too, so they are no valid calls: {crash}"
                if not self.rules_out(plan, lambda each: "crash" * self._peer_crashes(each, blank(each))):
                    self._invalid = self._invalid or reason
                    self._limitations.add(LimitationKind.cases_not_run, f"on some cases {self._invalid}")
                raise Declined(reason) from None
            raise
        finally:
            if mode == "dry" and not self._library.survives_fork:
                self._process.close()  # What it keeps of that call holds no data.

    def _peer_crashes(self, plan: Plan, operands: Mapping[str, Strided], place: str = "") -> bool:
        """Once the peer has taken a call on which the host aborts at some place, that abort is a fault."""
        if self.peer and place not in self._faulty_places:
            try:
                with suppress(Declined):
                    self._without_launches(plan, operands, "peer")
            except HostCrash:
                return True
            self._faulty_places.update(filter(None, [place]))
        return False
