"""From the first failing case to a finding: shrunk, confirmed and explained."""

import time
from contextlib import suppress

from pitchspec.device.emulate.emulation import uses_sub_groups
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Finding
from pitchspec.reference import SpecError

from .conditions import failure_conditions
from .data_shrinker import DataShrinker
from .mistakes import mistakes
from .peer import InvalidCall, is_invalid, peer_sides_with, refuse_invalid
from .retester import IsKnown, Retester
from .sharing import old_outputs_read, shared_buffers
from .shrinker import Shrinker
from .sources import sources
from .stray_reads import stray_read

CONFIRMING_TIMEOUT = 10
_SHRINKING_BUDGET = 1000
_DIAGNOSIS_BUDGET = 700
_DATA_BUDGET = 200
_REPEATS = 5
_UNSTEADY = "it does not fail on every launch"
_BY_ORDER = ("data_race", "divergent_barrier", "undefined_sub_group_use", "unrepeatable")
"""Faults that depend on how work-items are grouped and ordered."""


class NotHanging(Exception):
    """Given more time, the launch ended."""


class RuntimeInDoubt(CannotCheck):
    """The failure may be the runtime's own, or ours."""

    def __init__(self, message: str, plan: Plan) -> None:
        super().__init__(message)
        self.plan = plan


def doubt_about(run: Execution | None, fault: Fault, executor: Executor, space: CaseSpace) -> RuntimeInDoubt | None:
    """PoCL is not believed against the sanitizer where work-items wait for each other."""
    device = executor.launcher.device
    if not (run and fault.only_on == "device" and device.is_pocl and any(each.has_groups for each in run.submitted)):
        return None
    if fault.kind in ("past_device_limit", "bad_argument"):  # The kernel did not run.
        return None
    if not any(build.code.uses_barriers or uses_sub_groups(build.code) for build in run.builds):
        return None
    return RuntimeInDoubt(
        f"on {device.label}: {fault.message}. The sanitizer finds the same case right, and PoCL is known to "
        f"miscompile some kernels with barriers; try another device with --case '{space.case(run.workload.plan)}'",
        run.workload.plan,
    )


class Diagnosis:
    def __init__(
        self, space: CaseSpace, executor: Executor, timeout: float, is_known: IsKnown = lambda plan, fault: False
    ) -> None:
        """The shrinking does not slide onto a case whose fault `is_known`."""
        self._is_known = is_known
        self._space, self._executor, self._timeout = space, executor, max(timeout, CONFIRMING_TIMEOUT)
        self._notes: list[str] = []
        self._failed: list[Plan] = []
        self._last: Execution | None = None
        self._traced = ""
        self._other_fault: tuple[Plan, Fault] | None = None

    def finding(
        self, plan: Plan, fault: Fault, detector: str, is_other_form: IsKnown = lambda plan, fault: False
    ) -> Finding:
        """A shrunk case that `is_other_form` of a known fault is not explained, since it will not be reported."""
        self._best, self._failed, self._is_other_form = (plan, fault), [plan], is_other_form
        self._kernels = self._route(plan)
        try:
            self._explain(plan, fault)
        except (RuntimeInDoubt, InvalidCall):
            raise
        except (CannotCheck, SpecError, Unfit, MemoryError) as error:  # Whatever else goes wrong, the fault stands.
            self._notes.append(f"the diagnosis ended early: {str(error).partition(chr(10))[0] or 'out of memory'}")
        if transcript := self._executor.host.transcript(self._best[0]):
            self._notes += transcript.lines
        return self.as_found(*self._best, detector)

    @property
    def fault(self) -> Fault:
        """The fault of the finding's case."""
        return self._best[1]

    def _route(self, plan: Plan) -> list[str]:
        return list(self._executor.host.route(plan) or ())

    def _avoided(self, plan: Plan) -> bool:
        """A case that launches another kernel may have another fault."""
        route = self._executor.host.route(plan)
        return route is None or not route.keys() <= set(self._kernels)

    def _retester(self, budget: int, few_builds: bool = False) -> Retester:
        return Retester(
            self._space,
            self._executor,
            budget,
            avoided=self._avoided,
            few_builds=few_builds,
            is_known=self._is_known,
            on_device=self.fault.needs_device,
        )

    def _explain(self, plan: Plan, fault: Fault) -> None:
        self._best = plan, fault = self._smallest(plan, fault)
        self._ask_peer(plan, fault)
        if self._last and (stray := stray_read(self._retester(_DATA_BUDGET), self._last)):
            self._traced = stray[1].source
            self._notes.append(
                f"the wrong value is what lies beside an operand; with {stray[0]} the read leaves the buffer"
            )
        if fault.only_on == "device":
            self._doubt(fault)
        elif fault.only_on == "sanitizer" and not fault.source:
            self._notes.append("it is the sanitizer's run that gives this result")
        if time.time() > self._executor.deadline:
            raise CannotCheck("the time budget ended, so the case may be larger than it need be")
        if not self._is_other_form(plan, fault._replace(source=fault.source or self._traced)):
            self._diagnose(plan, fault)

    def as_found(self, plan: Plan, fault: Fault, detector: str) -> Finding:
        return Finding(
            kind=fault.kind,
            message=fault.message,
            case=str(self._space.case(plan)),
            detector=detector,
            source=fault.source or self._traced,
            diagnosis=[*self._notes, *filter(None, [fault.note])],
            marks=fault.marks,
            kernels=self._route(plan),
        )

    def _shrunk(self, plan: Plan, fault: Fault) -> tuple[Plan, Fault]:
        retester = self._retester(_SHRINKING_BUDGET)
        shrunk = Shrinker(retester, plan, fault).shrink()
        self._other_fault = retester.first_fault
        self._failed += retester.failed
        return shrunk

    def _again(self, plan: Plan) -> Fault | None:
        with suppress(Unfit):
            self._last = run = self._executor.run(plan, self._timeout)
            return run.preferring(lambda fault: not self._is_known(plan, fault)).fault
        return None

    def _smallest(self, plan: Plan, fault: Fault) -> tuple[Plan, Fault]:
        small, seen = self._shrunk(plan, fault)
        while small.key != plan.key and is_invalid(self._executor, small, self._timeout):
            refuse_invalid(self._executor, plan, self._timeout)
            small, seen = self._shrunk(plan, fault)
        if confirmed := self._again(small):
            return small, confirmed
        if fault.kind == "hang":
            if self._other_fault:
                return self._smallest(*self._other_fault)
            raise NotHanging
        self._notes.append(_UNSTEADY)
        return small, seen

    def _ask_peer(self, plan: Plan, fault: Fault) -> None:
        if not ((peer := self._executor.host.peer) and fault.kind in ("wrong_value", "unwritten")):
            return
        if verdict := peer_sides_with(self._executor.launcher, peer, plan, self._timeout):
            raise RuntimeInDoubt(
                f"{fault.message}. The library's CPU backend disagrees with the op too, so suspect our mapping of it; "
                f"see --case '{self._space.case(plan)}'",
                plan,
            )
        if verdict is not None:
            self._notes.append("the library's CPU backend sides with the op")

    def _doubt(self, fault: Fault) -> None:
        if doubt := doubt_about(self._last, fault, self._executor, self._space):
            raise doubt
        self._notes.append("passes under the sanitizer: look for undefined behaviour, or a defect of the runtime")

    def _diagnose(self, plan: Plan, fault: Fault) -> None:
        executor = self._executor
        retester = self._retester(_DIAGNOSIS_BUDGET, few_builds=True)
        costly = fault.kind in ("crash", "hang")
        launcher = executor.launcher
        found, mismatches = list(shared_buffers(plan)), executor.host.mismatches(plan, launcher.build(plan))
        if not (costly or fault.only_on == "sanitizer" or self._is_steady(plan)):
            # A launch that passes then shows nothing.
            self._notes[:0] = [*mismatches, *found]
            return
        # In an audit each type meets the fault again, and each try is a call of the library. The line says enough.
        is_brief = bool(fault.source and executor.host.gpu)
        found += failure_conditions(retester, plan, costly, self._failed, fault.kind in _BY_ORDER, is_brief)
        if fault.kind == "wrong_value" and plan.span < 2**22:
            found[:0] = self._about_data(plan, fault)
        if not (costly or fault.only_on == "sanitizer" or executor.has_diverged) and plan.span < 2**22:
            if fault.kind in ("wrong_value", "stale_output_read", "unrepeatable"):
                found += old_outputs_read(launcher, plan)
            others = [other for other in (self._failed[0], self._best[0]) if other.span < 2**18]
            found += mistakes(launcher, plan, others)
        plan = self._best[0]
        is_shared = plan.values["build"] == "shared" and plan.dispatches and launcher.compiled is not None
        if is_shared and fault.only_on != "sanitizer":
            retester.budget = 1
            if tried := retester.attempt({**plan.values, "build": "constants"}):
                found.append(f"{'fails too' if tried[1] else 'passes'} with its sizes compiled in as constants")
        self._notes[:0] = [*mismatches, *found]

    def _is_steady(self, plan: Plan) -> bool:
        repeats = 0 if plan.span >= 2**22 else _REPEATS
        if _UNSTEADY not in self._notes and not all(self._again(plan) for _ in range(repeats)):
            self._notes.append(_UNSTEADY)
        return _UNSTEADY not in self._notes

    def _about_data(self, plan: Plan, fault: Fault) -> list[str]:
        """Shrinks the data, unless any would do, and shows what of it made the wrong value."""
        retester = self._retester(_DATA_BUDGET)
        others = (retester.attempt({**plan.values, "seed": plan.values["seed"] + n}) for n in (1, 2, 3))
        if plan.values["data"] != "integers" or not all(tried and tried[1] for tried in others):
            self._best = plan, fault = DataShrinker(retester, plan, fault).shrink()
        return list(sources(plan, fault.marks, self._executor.launcher.arithmetic)) if fault.marks else []
