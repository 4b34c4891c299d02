"""A library's routine on one backend: the host is called, and each of its launches relayed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from pitchspec.device.backend import Backend
from pitchspec.device.code import Code
from pitchspec.device.errors import Crash, Declined, Hang, Unfit, Unsupported
from pitchspec.device.launch import Outcome
from pitchspec.device.layer.hooks import Enqueued
from pitchspec.device.quirks import may_relax_math
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import WIDTH
from pitchspec.harness.model.contract import Contract
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions, Route
from pitchspec.harness.subjects.strided import Strided, blank, laid_out

from . import find_library
from .host import HostCrash, Installed, Serve, host_of
from .messages import Done, Invoke, Mode
from .reach import keep_reach
from .relay import Relay, Relayed

_MOST_ROUTES = 4096
_UNSEEN = ("data", "seed", "fill", "launch", "build", WIDTH)
"""The settings that a host is not told of."""
_relay_of: Callable[..., Relay] = cache(Relay)


class LibraryExecutable(Executable):
    has_host = True

    def __init__(
        self, contract: Contract, installed: Installed, routine: int, backend: Backend, limitations: Limitations
    ) -> None:
        self._library, self._routine = find_library(installed.library), routine
        self.compiles_sizes = self._library.compiles_sizes
        self._limitations, self.device = limitations, backend.device
        self.arithmetic = contract.arithmetic(flushes=True, relaxed=may_relax_math(self.device))
        limitations.add(LimitationKind.flushed_subnormals, "subnormal numbers may be taken as zero, as a GPU may do")
        if self.arithmetic.relaxed:
            limitations.add(LimitationKind.relaxed_math, "built-in functions may be rough, as libraries use fast math")
        self._installed, self._name, self._host = installed, contract.name, host_of(installed)
        self._relay = _relay_of(backend, self._library.stand_in, installed.installation.kernels)
        self._routes: dict[tuple[object, ...], Route | None] = {}
        self._last: list[Relayed] = []
        self._refusal: Unsupported | None = None
        """The backend's, which is not to be taken for the library's."""
        self.crashes = []
        self._has_crashed, self._invalid = False, ""
        self._faulty_places: set[str] = set()
        self._warnings: dict[str, str] = {}
        self.warnings = self._warnings.values()
        if self._library.second_opinion:
            self.peer = _Peer(self)

    @property
    def builds(self) -> int:
        return self._relay.builds

    @property
    def created(self) -> frozenset[str]:
        return frozenset(self._host.created)

    def remember(self, reachable: Route) -> None:
        keep_reach(self._installed, self._name, reachable, self._host.created)

    def codes(self, plan: Plan) -> list[Code]:
        """Of the case that ran last."""
        return [each.code for each in self._last]

    def route(self, plan: Plan) -> Route | None:
        key = tuple(value for name, value in plan.values.items() if name not in _UNSEEN)
        if key not in self._routes:
            if len(self._routes) == _MOST_ROUTES:
                self._routes.clear()
            try:
                self._routes[key] = self.invoke(plan, blank(plan), "dry").launched
            except Unfit:
                self._routes[key] = None
            except (Crash, Hang) as error:
                self._routes[key] = {}
                self.crashes.append((plan, error))
        return self._routes[key]

    def invoke(self, plan: Plan, operands: Mapping[str, Strided], mode: Mode, launch: Serve = lambda _: []) -> Done:
        settings = {key: plan.values[key] for key in (*plan.contract.op.settings, *plan.tensors)}
        in_a_fork = self._library.survives_fork and self._has_crashed and mode != "run"
        try:
            return self._host.invoke(Invoke(self._routine, settings, operands, mode, in_a_fork), launch)
        except Unsupported as lack:  # It may be an older release, or a function may have been renamed.
            if lack is self._refusal:
                raise
            if mode != "peer":
                self._limitations.add(LimitationKind.unchecked_kernel, str(lack))
            raise Declined(str(lack)) from None
        except HostCrash as crash:
            self._has_crashed = True
            if mode != "peer" and self._peer_crashes(plan, operands, crash.place):
                self._invalid = self._invalid or f"the CPU backend fails too, so they are no valid calls: {crash}"
                self._limitations.add(LimitationKind.cases_not_run, f"on some cases {self._invalid}")
                raise Declined(self._invalid) from None
            raise

    def _peer_crashes(self, plan: Plan, operands: Mapping[str, Strided], place: str) -> bool:
        """Once it has taken a call on which the host aborts at some place, that abort is a fault."""
        if self.peer and place not in self._faulty_places:
            try:
                with suppress(Declined):
                    self.invoke(plan, operands, "peer")
            except HostCrash:
                return True
            self._faulty_places.update(filter(None, [place]))
        return False

    def launch(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions, timeout: float) -> Outcome:
        self._last = []

        def launch(enqueued: Enqueued) -> object:
            if self._last and self._last[-1].outcome.cut_short:
                return []
            try:
                self._last.append(relayed := self._relay.run(enqueued, options, plan.values["seed"], timeout))
            except Unsupported as refusal:
                self._refusal = Unsupported(
                    str(refusal).replace(enqueued.entry, self._library.kernel_name(enqueued.entry))
                )
                raise self._refusal from None
            self._note(relayed, enqueued)
            return relayed.outcome.buffers

        done = self.invoke(plan, laid_out(plan, buffers), "run", launch)
        outcomes = [each.outcome for each in self._last]
        return Outcome(
            [done.memories[buffer.operand] for buffer in buffers],
            seconds=[sum(sum(each.seconds) for each in outcomes)],
            log="".join(each.log for each in outcomes),
            reports=[report for each in outcomes for report in each.reports],
            work=sum(each.work for each in outcomes),
            cut_short=any(each.cut_short for each in outcomes),
            divergent=any(each.divergent for each in outcomes),
            needs_lock_step=any(each.needs_lock_step for each in outcomes),
        )

    def _note(self, relayed: Relayed, enqueued: Enqueued) -> None:
        if relayed.build.emulation.exchanges:
            reason = f"on {self.device.runtime} they are emulated, at a width of {relayed.build.lanes}"
            self._limitations.add(LimitationKind.emulated_sub_groups, reason)
        name = self._library.kernel_name(enqueued.entry)
        relayed.outcome.reports = [
            report._replace(text=report.text.replace(enqueued.entry, name)) for report in relayed.outcome.reports
        ]
        for warning in (line.replace(enqueued.entry, name) for line in relayed.forgiven):
            self._warnings.setdefault(warning.partition(": ")[0], warning)


class _Peer(Executable):
    def __init__(self, subject: LibraryExecutable) -> None:
        self._subject, self.device, self.arithmetic = subject, subject.device, subject.arithmetic

    def launch(self, plan: Plan, buffers: Sequence[OperandBuffer], *_: object, **__: object) -> Outcome:
        done = self._subject.invoke(plan, laid_out(plan, buffers), "peer")
        return Outcome([done.memories[buffer.operand] for buffer in buffers])
