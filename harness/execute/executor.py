"""Runs each case twice: under the sanitizer, which sees the rules that it breaks, and on the device."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress

from pitchspec.device.backends import Backends
from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck, Declined, Unfit, Unsupported
from pitchspec.device.launch import Outcome
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, Subject

from .compare import Fault, bits
from .execution import Execution, Launches
from .on_device import OnDevice, is_guarded
from .sanitizing import MAX_WORK, broken_rules, options_for, wrong_result
from .workload import Workload

_MOST_ELEMENTS = 2**22
"""In the longest buffers of all the cases that are queued."""
_SANITIZER_SECONDS = 30
"""Its count of work ends a launch long before."""
_STRAY = ("invalid_read", "invalid_write")


class Executor:
    def __init__(
        self, subject: Subject, backends: Backends, limitations: Limitations | None = None, deadline: float = math.inf
    ) -> None:
        self.limitations = limitations or Limitations()
        self.deadline = deadline
        """By `time.time`. No variation of a failing case is tried after it."""
        self.backends, self._ahead = backends, dict[Hashable, Launches]()
        self._sanitizer: Executable | None = None
        self._device: OnDevice | None = None
        self._has_run: set[Executable] = set()
        self.is_risky = False
        """Whether some case was found to be no launch for the device, so that each must wait for the sanitizer."""
        self._strays_crash = False
        backends.start()
        if backends.sanitizer:
            self._sanitizer = subject.executable(backends.sanitizer, self.limitations)
        if backends.main is not backends.sanitizer:
            try:
                self._device = OnDevice(subject.executable(backends.main, self.limitations), self.limitations)
            except Unsupported as error:
                if not self._sanitizer:
                    raise
                self._without_device(error)
        self._arithmetic = self.executable.arithmetic

    @property
    def _executables(self) -> list[Executable]:
        return [each for each in (self._device and self._device.executable, self._sanitizer) if each]

    @property
    def executable(self) -> Executable:
        """The device's, unless only the sanitizer can run the subject."""
        return self._executables[0]

    @property
    def sanitizes(self) -> bool:
        return self._sanitizer is not None

    @property
    def any_width(self) -> bool:
        return self.executable.any_width or (self.is_risky and self._executables[-1].any_width)

    @property
    def builds(self) -> int:
        return sum(executable.builds for executable in self._executables)

    @property
    def warnings(self) -> list[str]:
        return [line for executable in self._executables for line in executable.warnings]

    def prepare(self, plans: Sequence[Plan]) -> None:
        """Begin their builds. A build that fails does so again when its case is run."""
        for executable in self._executables:
            with suppress(CannotCheck):
                executable.prepare(plans)

    def build(self, plan: Plan) -> None:
        """Wait for its builds."""
        try:
            if self._sanitizer:
                self._sanitizer.build(plan)
        except CannotCheck as error:
            if not self._device:
                raise
            self._device.executable.build(plan)
            self._give_up_sanitizer(error)
        try:
            self.executable.build(plan)
        except (BuildError, Unsupported) as error:
            if not self._sanitizer or not self._is_a_lack(error):
                raise
            self._without_device(error)

    def start(self, plans: Sequence[Plan], timeout: float) -> None:
        """Queue the first launches that `run` will make. Each is judged in its turn, so no verdict depends on this."""
        room = _MOST_ELEMENTS - sum(launches.workload.plan.span for launches in self._ahead.values())
        for plan in plans if self.executable.queues else ():
            if plan.key not in self._ahead and plan.span <= room:
                with suppress(CannotCheck, Unfit):  # It happens again in its turn.
                    self._ahead[plan.key] = launches = self._launches(plan)
                    room -= plan.span
                    if self._sanitizer:
                        launches.queue(self._sanitizer, options_for(plan), _SANITIZER_SECONDS)
                    if self._device and not self.is_risky:
                        launches.queue(self._device.executable, self._device.first_options(plan), timeout)
        self.backends.flush()

    def _launches(self, plan: Plan) -> Launches:
        return Launches(Workload(plan, self._arithmetic, is_guarded(plan)))

    def run(self, plan: Plan, timeout: float, timed_runs: int = 0) -> Execution:
        launches = self._ahead.pop(plan.key) if plan.key in self._ahead else self._launches(plan)
        run = self._run(launches, timeout, timed_runs)
        if run.fault:
            self.backends.cancel()  # Its diagnosis comes first, and the search may end with it.
        return run

    def _run(self, launches: Launches, timeout: float, timed_runs: int) -> Execution:
        plan, sanitizer = launches.workload.plan, self._sanitizer
        options = options_for(plan)._replace(timed_runs=timed_runs)
        if not sanitizer:
            return self._on_device(launches, timeout, False, timed_runs)
        try:
            inside = launches.launched(sanitizer, options, _SANITIZER_SECONDS)
        except (CannotCheck, Unfit) as error:
            if isinstance(error, Declined) or not self._device:
                raise
            return self._without_sanitizer(launches, timeout, timed_runs, error)
        if not inside.outcome:
            assert inside.fault
            if not self._device or (self.executable.has_host and not self.executable.route(plan)):
                return inside  # A host that fails before any launch would do so again.
            return self._without_sanitizer(launches, timeout, timed_runs, Unfit(inside.fault.message))
        self._has_run.add(sanitizer)
        faults, is_spoilt = broken_rules(launches.workload, inside.outcome)
        outside = None
        if not faults or (not self._strays_crash and (not is_spoilt or _is_stray(faults[-1]))):
            outside = self._beside_sanitizer(launches, timeout, inside.outcome, timed_runs)
        if inside.outcome.cut_short and not (outside or faults):  # Only the clock can tell a loop that never ends.
            inside = launches.launched(sanitizer, options._replace(max_work=None), timeout)
            if not inside.outcome:
                return inside
            faults, is_spoilt = broken_rules(launches.workload, inside.outcome)
        if faults and outside and not outside.outcome:
            self._strays_crash = self.is_risky = True  # Each would cost a worker, and tell nothing new.
        return self._verdict(launches, inside, outside, faults, is_spoilt)

    def _verdict(
        self, launches: Launches, inside: Execution, outside: Execution | None, faults: list[Fault], is_spoilt: bool
    ) -> Execution:
        assert inside.outcome and self._sanitizer
        outcome, symptom = inside.outcome, outside.fault if outside else None
        is_judged, own = not (is_spoilt or outcome.cut_short), None
        is_alike = bool(outside and outside.outcome and _are_alike(outcome, outside.outcome))
        if is_judged and is_alike and not (symptom and outcome.reports):
            own = symptom
        elif is_judged:
            own = wrong_result(self._sanitizer, launches, inside, _SANITIZER_SECONDS)
        if outcome.needs_lock_step:
            is_wrong, own, symptom = bool(symptom if outside else own), None, None
            is_judged &= not is_wrong
            if is_wrong and not faults:
                reason = "its lanes must run in step, or be read while idle, as only a GPU's can"
                self.limitations.add(LimitationKind.lock_step, f"some cases were not judged: {reason}")
                raise Declined(reason)
        if outcome.cut_short and not faults:
            reason = f"the sanitizer did not finish the cases that need more than {MAX_WORK} steps"
            self.limitations.add(LimitationKind.work_limit, reason)
        found = _combined([fault._replace(only_on="sanitizer") for fault in faults], own, symptom, is_judged)
        return (outside or inside)._replace(
            fault=next(iter(found), None),
            other_faults=tuple(found[1:]),
            values_right=is_judged and not (own or symptom),
            sanitized=bool(faults) or not outcome.cut_short,
            work=outcome.work,
        )

    def _on_device(self, launches: Launches, timeout: float, divergent: bool, timed_runs: int) -> Execution:
        assert self._device
        run = self._device.run(launches, timeout, divergent, timed_runs)
        self._has_run.add(self._device.executable)
        return run

    def _beside_sanitizer(
        self, launches: Launches, timeout: float, inside: Outcome, timed_runs: int
    ) -> Execution | None:
        """The device's run, or None where it lacks something that the sanitizer has."""
        self.is_risky |= inside.divergent
        try:
            return self._on_device(launches, timeout, inside.divergent, timed_runs) if self._device else None
        except (BuildError, Unsupported) as error:
            if not self._is_a_lack(error):
                raise
            self._without_device(error, for_good=not inside.divergent)
            return None

    def _is_a_lack(self, error: CannotCheck) -> bool:
        """PoCL only stands in for the user's device, so what it cannot build may be right all the same."""
        stands_in = self.executable.device.runtime.startswith("PoCL") and not isinstance(error, BuildLimit)
        return stands_in or isinstance(error, Unsupported)

    def _is_untried(self, executable: Executable) -> bool:
        """A host has other kernels."""
        return not (executable.has_host or executable in self._has_run)

    def _without_device(self, error: Exception, for_good: bool = True) -> None:
        self.limitations.add(LimitationKind.sanitizer_only, f"the device could not run it: {_gist(error)}")
        if for_good and self._device and self._is_untried(self._device.executable):
            self._device = None

    def _without_sanitizer(self, launches: Launches, timeout: float, timed_runs: int, error: Exception) -> Execution:
        """If the device cannot run the case either, or finds a fault, that is all there is to say."""
        run = self._on_device(launches, timeout, False, timed_runs)
        if not run.fault:
            self._give_up_sanitizer(error)
        return run

    def _give_up_sanitizer(self, error: Exception) -> None:
        self.limitations.add(LimitationKind.not_sanitized, _gist(error))
        if isinstance(error, CannotCheck) and self._sanitizer and self._is_untried(self._sanitizer):
            self._sanitizer = None


def _gist(error: Exception) -> str:
    """Of a compiler's log, the first error."""
    first, *rest = str(error).splitlines() or [""]
    return " ".join([first, *[line.strip() for line in rest if "error" in line][:1]])


def _is_stray(fault: Fault) -> bool:
    return fault.kind in _STRAY and fault.marks is not None


def _are_alike(one: Outcome, other: Outcome) -> bool:
    return one.strays == other.strays and all(
        a is b or (a is not None and b is not None and a.shape == b.shape and (bits(a) == bits(b)).all())
        for a, b in zip(one.buffers, other.buffers, strict=True)
    )


def _combined(rules: list[Fault], own: Fault | None, symptom: Fault | None, is_judged: bool) -> list[Fault]:
    """One fault for each cause, from the rules that were broken, the sanitizer's results and the device's."""
    if own and symptom and own.message == symptom.message:
        return [symptom, *rules]
    stray = next((fault for fault in reversed(rules) if fault.kind in _STRAY), None)
    if stray and symptom and _is_stray(stray) and symptom.kind not in ("crash", "hang"):
        return [symptom._replace(source=stray.source, note=stray.message), *(f for f in rules if f is not stray)]
    if stray or (rules and not is_judged):  # The results follow from what was read or written.
        return rules
    if own and (own.source or not symptom):
        return [*rules, own._replace(only_on="sanitizer")]
    if symptom and not (rules and symptom.kind == "crash"):
        return [symptom._replace(only_on="device" if is_judged and not own else ""), *rules]
    return rules
