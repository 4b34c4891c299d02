"""Runs each case twice: under the sanitizer, which sees the rules that it breaks, and on the device."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck, Declined, Unfit, Unsupported
from pitchspec.device.runtimes.quirks import OTHER_BARRIERS
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject

from .backends import Backends
from .execution import PLAIN, Execution, LaunchOptions
from .launcher import Launcher
from .method import Method
from .sanitizing import SANITIZER_SECONDS, broken_rules, options_for
from .verdict import is_stray, verdict
from .workload import Workload

_MOST_ELEMENTS = 2**22
"""The limit on the longest buffers of all the cases that are queued."""


class _Queued(NamedTuple):
    workload: Workload
    started: dict[tuple[Launcher, LaunchOptions], Callable[[], Execution]]


class Executor:
    def __init__(
        self,
        subject: Subject,
        backends: Backends,
        methods: Mapping[str, type[Method]] = {},
        limitations: Limitations | None = None,
        deadline: float = math.inf,
    ) -> None:
        """`methods` are those that a case's `launch` may name, besides `plain`."""
        self.limitations = limitations or Limitations()
        self.deadline = deadline
        """The moment, by `time.time`, after which no variation of a failing case is tried."""
        self.backends, self._queued = backends, dict[Hashable, _Queued]()
        self._methods = {"plain": Method()} | {name: method() for name, method in methods.items()}
        self.has_diverged = False
        """Whether some case was no launch for the emulation, so that each must wait for the sanitizer."""
        self._strays_crash = False
        self._refused: set[Launcher] = set()
        backends.start()
        self.host = subject.host(self.limitations)
        sanitizer = backends.sanitizer
        self._inside = Launcher(self.host.for_sanitizer, sanitizer, self.limitations) if sanitizer else None
        self._device: Launcher | None = None
        self._others: list[Launcher] = []
        try:
            if backends.main is not backends.sanitizer:
                self._device = Launcher(self.host, backends.main, self.limitations, quick=self._stands_in)
        except Unsupported as error:
            if not self._sanitizer:
                raise
            self._without_device(error)
        self._arithmetic = self.launcher.arithmetic

    @property
    def _sanitizer(self) -> Launcher | None:
        return self._inside if self.host.shows_launches else None

    @property
    def _launchers(self) -> list[Launcher]:
        """The device's launcher and the sanitizer's, without one that has only ever refused its launches."""
        both = [each for each in (self._device, self._sanitizer) if each]
        return [each for each in both if each.has_run or each not in self._refused] or both

    @property
    def launcher(self) -> Launcher:
        """The device's launcher, unless only the sanitizer can run the subject."""
        return self._launchers[0]

    @property
    def sanitizes(self) -> bool:
        return self._sanitizer in self._launchers

    @property
    def any_width(self) -> bool:
        return self.launcher.any_width or (self.has_diverged and self._launchers[-1].any_width)

    @property
    def builds(self) -> int:
        return sum(each.builds for each in (self._device, self._sanitizer) if each)

    @property
    def warnings(self) -> list[str]:
        return [*self._inside.forgiven.warnings.values(), *self._inside.host.warnings] if self._inside else []

    def prepare(self, plans: Sequence[Plan]) -> None:
        """Begin their builds. A build that fails does so again when its case is run."""
        for launcher in self._launchers:
            with suppress(CannotCheck):
                launcher.prepare(plans)

    def build(self, plan: Plan) -> None:
        """Wait for the builds of a case."""
        try:
            if self._sanitizer:
                self._sanitizer.build(plan)
        except CannotCheck as error:
            if not self._device:
                raise
            self._device.build(plan)
            self._give_up_sanitizer(error)
        try:
            self.launcher.build(plan)
        except (BuildError, Unsupported) as error:
            if not (self.sanitizes and self._is_a_lack(error)):
                raise
            self._without_device(error)

    def start(self, plans: Sequence[Plan], timeout: float, on_device: bool = True) -> None:
        """Queue the first launches that `run` will make. Each is judged in its turn, so no verdict depends on this."""
        room = _MOST_ELEMENTS / (1 if on_device else 2) - sum(
            queued.workload.plan.span for queued in self._queued.values()
        )
        for plan in plans:
            with suppress(CannotCheck, Unfit):  # It happens again in its turn.
                if plan.key not in self._queued and plan.span <= room and self.host.planned(plan):
                    self._queued[plan.key] = self._laid_out(plan)
                    room -= plan.span
                if case := self._queued.get(plan.key):
                    self._start(case, timeout, on_device and not (self.has_diverged or self._strays_crash))
                    if not on_device:
                        case.workload.expected  # noqa: B018
        self.backends.flush()

    def _start(self, case: _Queued, timeout: float, on_device: bool) -> None:
        plan = case.workload.plan
        for launcher in self._launchers:
            if launcher is self._sanitizer:
                options, seconds = options_for(plan), float(SANITIZER_SECONDS)
            elif on_device:
                options, seconds = self._method(plan).options(plan), timeout
            else:
                continue
            if (launcher, options) not in case.started:
                case.started[launcher, options] = launcher.start(case.workload, options, seconds)

    def run(self, plan: Plan, timeout: float, timed_runs: int = 0, on_device: bool = True) -> Execution:
        """Without `on_device`, the device gets only a case that the sanitizer cannot finish."""
        if plan.is_dry and self.host.gpu:
            return self._dry(plan, timeout)
        case = self._queued.pop(plan.key) if plan.key in self._queued else self._laid_out(plan)
        run = self._run(case, timeout, timed_runs, on_device)
        if run.fault and run.fault.only_on == "device":
            run = self._with_other_builds(run, timeout) or run
        if run.fault:
            self.backends.cancel()  # Its diagnosis comes first, and the search may end with it.
        return run

    def _dry(self, plan: Plan, timeout: float) -> Execution:
        run = self.launcher.start(Workload(plan, self._arithmetic), PLAIN, timeout)()
        if run.fault and run.fault.kind == "hang":
            raise Unfit("the host goes through the tensors by itself, which takes too long")
        return run._replace(fault=run.fault or next(iter(broken_rules(run)[0]), None))

    def _with_other_builds(self, run: Execution, timeout: float) -> Execution | None:
        """Gives a case that a stand-in PoCL alone fails a build as written, and then its second compiler of barriers.

        The first with which the case passes is kept.
        """
        if not (self._stands_in and any(each.code.uses_barriers or each.emulation.exchanges for each in run.builds)):
            return None
        usual = self._device
        self._others = self._others or [
            Launcher(self.host, self.backends.main, self.limitations, options) for options in ((), (OTHER_BARRIERS,))
        ]
        for other in (each for each in self._others if each is not usual):
            self._device = other
            try:
                again = self._run(self._laid_out(run.workload.plan), timeout, 0)
            finally:
                self._device = usual
            if not again.fault and other not in self._refused:
                self._device = other
                return again
        return None

    @property
    def _stands_in(self) -> bool:
        """Whether PoCL only stands in for the GPU that the host is meant for."""
        return bool(self.host.gpu and self.backends.main.device.is_pocl)

    def _method(self, plan: Plan) -> Method:
        if (name := plan.values["launch"]) not in self._methods:
            raise CannotCheck(f"in the case, launch is {name!r}, but takes {sorted(self._methods)}")
        return self._methods[name]

    def _laid_out(self, plan: Plan) -> _Queued:
        return _Queued(Workload(plan, self._arithmetic, self._method(plan).options(plan).guarded), {})

    def _launched(self, case: _Queued, launcher: Launcher, options: LaunchOptions, timeout: float) -> Execution:
        finish = case.started.pop((launcher, options), None) or launcher.start(case.workload, options, timeout)
        if not options.timed_runs and "expected" not in vars(case.workload) and self.host.planned(case.workload.plan):
            launcher.backend.flush()
            case.workload.expected  # noqa: B018  (It is worked out while the kernel runs.)
        return finish()

    def _run(self, case: _Queued, timeout: float, timed_runs: int, on_device: bool = True) -> Execution:
        if not self._sanitizer:
            run = self._on_device(case, timeout, timed_runs=timed_runs)
            if not (self._inside and self.host.shows_launches):
                return run
        plan, sanitizer = case.workload.plan, self._inside
        assert sanitizer
        inside: Execution | None
        try:
            inside = self._launched(case, sanitizer, options := options_for(plan), SANITIZER_SECONDS)
        except (CannotCheck, Unfit) as error:
            if isinstance(error, Declined) or not self._device:
                raise
            inside, refusal = None, error
        if not inside:  # Outside the handler, whose error would count as the cause of one in a user's function.
            return self._without_sanitizer(case, timeout, refusal)
        if inside.fault:  # A host that fails before any launch would do so again.
            is_final = not (self._device and inside.submitted)
            return inside if is_final else self._without_sanitizer(case, timeout, Unfit(inside.fault.message))
        assert inside.outcome
        faults, is_spoilt = broken_rules(inside)
        outside = None
        tells_more = not faults or (not self._strays_crash and (not is_spoilt or is_stray(faults[-1])))
        if tells_more and not inside.ran_in_lock_step and (on_device or inside.outcome.cut_short):
            outside = self._beside_sanitizer(case, timeout, inside.divergent)
        if inside.outcome.cut_short and not (outside or faults):  # Only the clock can tell a loop that never ends.
            inside = self._launched(case, sanitizer, options._replace(max_work=None), timeout)
        if faults and outside and not outside.outcome:
            self._strays_crash = True  # Each would cost a worker, and tell nothing new.
        return verdict(sanitizer, inside, outside) if inside.outcome else inside

    def _on_device(self, case: _Queued, timeout: float, divergent: bool = False, timed_runs: int = 0) -> Execution:
        assert self._device
        method = self._method(plan := case.workload.plan)
        options = method.options(plan)._replace(divergent=divergent, timed_runs=timed_runs)
        return method.followed_up(self._launched(case, self._device, options, timeout).judged(), self._device, timeout)

    def _beside_sanitizer(self, case: _Queued, timeout: float, divergent: bool) -> Execution | None:
        """Gives the device's execution, or None where it lacks something that the sanitizer has."""
        self.has_diverged |= divergent
        try:
            return self._on_device(case, timeout, divergent) if self._device else None
        except (BuildError, Unsupported) as error:
            if not self._is_a_lack(error):
                raise
            self._without_device(error, divergent)
            return None

    def _is_a_lack(self, error: CannotCheck) -> bool:
        """PoCL only stands in for the user's device, so what it cannot build may be right all the same."""
        stands_in = self.backends.main.device.is_pocl and not isinstance(error, BuildLimit)
        return stands_in or isinstance(error, Unsupported)

    def _without_device(self, error: Exception, this_case_alone: bool = False) -> None:
        self.limitations.add(LimitationKind.sanitizer_only, f"the device could not run it: {_gist(error)}")
        self._refused.update([self._device] if self._device and not this_case_alone else [])

    def _without_sanitizer(self, case: _Queued, timeout: float, error: Exception) -> Execution:
        """If the device cannot run the case either, or finds a fault, that is all there is to say."""
        run = self._on_device(case, timeout)
        if not run.fault:
            self._give_up_sanitizer(error)
        return run

    def _give_up_sanitizer(self, error: Exception) -> None:
        self.limitations.add(LimitationKind.not_sanitized, _gist(error))
        self._refused.update([self._sanitizer] if self._sanitizer and isinstance(error, CannotCheck) else [])


def _gist(error: Exception) -> str:
    """Gives the first line of a message, with the first error of any compiler's log in it."""
    first, *rest = str(error).splitlines() or [""]
    return " ".join([first, *[line.strip() for line in rest if "error" in line][:1]])
