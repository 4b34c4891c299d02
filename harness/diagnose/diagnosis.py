"""From the first failing case to a finding: shrunk, confirmed, put to a second runtime, and explained."""

import time
from contextlib import suppress

from pitchspec.device.emulation import uses_sub_groups
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import MISUSE
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Finding
from pitchspec.reference import SpecError

from .conditions import failure_conditions
from .data_shrinker import DataShrinker
from .mistakes import mistakes
from .peer import peer_sides_with
from .retester import IsKnown, Retester
from .sharing import old_outputs_read, shared_buffers
from .shrinker import Shrinker
from .sources import sources

CONFIRMING_TIMEOUT = 10
_SHRINKING_BUDGET = 1000
_DIAGNOSIS_BUDGET = 700
_DATA_BUDGET = 200
_REPEATS = 5
_UNSTEADY = "it does not fail on every launch"
_MOST_SIMULATED = 60_000
_CAUSES = ("data_race", "divergent_barrier", "uninitialised_value", "undefined_behaviour", MISUSE)
"""Oclgrind's view of these repeats on every run, where the device's symptoms come and go."""


class NotHanging(Exception):
    """Given more time, the launch ended."""


class RuntimeInDoubt(CannotCheck):
    """The failure may be the runtime's own, or ours."""

    def __init__(self, message: str, plan: Plan) -> None:
        super().__init__(message)
        self.plan = plan


class BeyondStandIn(RuntimeInDoubt):
    """The failure is the stand-in's. The message says what the case needs."""

    def __init__(self, kind: LimitationKind, need: str, plan: Plan) -> None:
        super().__init__(need, plan)
        self.kind = kind


class Diagnosis:
    def __init__(
        self, space: CaseSpace, executor: Executor, timeout: float, is_known: IsKnown = lambda plan, fault: False
    ) -> None:
        """The shrinking does not slide onto a case whose fault `is_known`."""
        self._is_known = is_known
        self._space, self._executor, self._timeout = space, executor, max(timeout, CONFIRMING_TIMEOUT)
        self._notes: list[str] = []
        self._failed: list[Plan] = []
        self._other_fault: tuple[Plan, Fault] | None = None

    def finding(self, plan: Plan, fault: Fault, detector: str, trust_device: bool) -> Finding:
        """With `trust_device`, a failure that Oclgrind does not share may be put down to the runtime."""
        self._best, self._failed = (plan, fault), [plan]
        self._kernels = self._route(plan)
        try:
            self._explain(plan, fault, trust_device)
        except RuntimeInDoubt:
            raise
        except (CannotCheck, SpecError, Unfit, MemoryError) as error:  # Whatever else goes wrong, the fault stands.
            self._notes.append(f"the diagnosis ended early: {str(error).partition(chr(10))[0] or 'out of memory'}")
        return self.as_found(*self._best, detector)

    def _route(self, plan: Plan) -> list[str]:
        return list(self._executor.executable.route(plan) or ())

    def _avoided(self, values: Values) -> bool:
        """A case that launches another kernel may have another fault."""
        if not self._executor.executable.has_host:
            return False
        plan = self._space.plan(values)
        route = self._executor.executable.route(plan) if plan else None
        return route is None or not route.keys() <= set(self._kernels)

    def _retester(self, budget: int, thrifty: bool = False) -> Retester:
        return Retester(
            self._space, self._executor, budget, avoided=self._avoided, thrifty=thrifty, is_known=self._is_known
        )

    def _explain(self, plan: Plan, fault: Fault, trust_device: bool) -> None:
        first, was_simulated = plan, self._executor.simulates(plan)
        plan, fault, probed = self._smallest(plan, fault)
        self._best = plan, fault
        self._ask_peer(plan, fault)
        if not (self._executor.simulates(plan) or (fault.kind == "crash" and fault.source)):
            simulated, opinion = self._simulated(plan)
            if simulated and self._executor.simulation.needs_lock_step and not (opinion and opinion.source):
                raise BeyondStandIn(LimitationKind.lock_step, "lanes that run in step", plan)
            if opinion and opinion.kind in _CAUSES and opinion.kind != fault.kind:
                self._notes.append(f"on {self._executor.device.label} it first showed as: {fault.message}")
                plan, fault = self._shrunk(plan.with_settings(launch="oclgrind"), opinion)
                probed = plan
            elif opinion and opinion.source and not fault.source:
                self._notes.append(opinion.message)
                fault = fault._replace(source=opinion.source, marks=fault.marks or opinion.marks)
            elif simulated and not opinion:
                self._doubt(plan, fault, trust_device)
        if self._executor.simulates(first) and not was_simulated and not self._again(plan):
            raise BeyondStandIn(LimitationKind.simulated_only, "sub-group calls that only Oclgrind can emulate", plan)
        self._best = plan, fault
        if time.time() > self._executor.deadline:
            raise CannotCheck("the time budget ended, so the case may be larger than it need be")
        self._diagnose(plan, fault, probed)

    def located(self, plan: Plan, fault: Fault) -> Fault:
        """With the line of the source, if Oclgrind can tell it."""
        opinion = None if fault.source or self._executor.simulates(plan) else self._simulated(plan)[1]
        return fault._replace(source=opinion.source) if opinion else fault

    def as_found(self, plan: Plan, fault: Fault, detector: str) -> Finding:
        return Finding(
            kind=fault.kind,
            message=fault.message,
            case=str(self._space.case(plan)),
            detector=detector,
            source=fault.source,
            diagnosis=self._notes,
            marks=fault.marks,
            kernels=self._route(plan),
        )

    def _shrunk(self, plan: Plan, fault: Fault, keeps_launch: bool = False) -> tuple[Plan, Fault]:
        retester = self._retester(_SHRINKING_BUDGET)
        shrunk = Shrinker(retester, plan, fault).shrink(keeps_launch)
        self._other_fault = retester.first_fault
        self._failed += retester.failed
        return shrunk

    def _again(self, plan: Plan) -> Fault | None:
        with suppress(Unfit):
            return self._executor.run(plan, self._timeout).fault
        return None

    def _smallest(self, plan: Plan, fault: Fault) -> tuple[Plan, Fault, Plan]:
        """The case to report, its fault, and the form in which it is cheapest to vary."""
        if fault.kind == "crash" and plan.values["launch"] == "plain" and plan.span > _MOST_SIMULATED:
            # An over-read that needed a long row to pass the guard band needs only a short one to reach a page.
            paged = plan.with_settings(launch="page_after")
            if self._executor.executable.has_host and (again := self._again(paged)) and again.kind == "crash":
                plan, fault = self._shrunk(paged, again, keeps_launch=True)
        if fault.kind == "crash" and not fault.source and (opinion := self._simulated(plan)[1]):
            # A crash costs a worker each time. The same access under Oclgrind costs little.
            proxy, seen = self._shrunk(plan.with_settings(launch="oclgrind"), opinion)
            for launch in dict.fromkeys(("plain", plan.values["launch"])) if seen.kind not in _CAUSES else ():
                if native := self._again(proxy.with_settings(launch=launch)):
                    return proxy.with_settings(launch=launch), native, proxy
            self._notes.append(f"on {self._executor.device.label}, in a larger case, {fault.message}")
            return proxy, seen, proxy
        small, seen = self._shrunk(plan, fault)
        if confirmed := self._again(small):
            return small, confirmed, small
        if fault.kind == "hang":
            if self._other_fault:
                return self._smallest(*self._other_fault)
            raise NotHanging
        self._notes.append(_UNSTEADY)
        return small, seen, small

    def _simulated(self, plan: Plan) -> tuple[bool, Fault | None]:
        """Whether Oclgrind could run the case, and what it found."""
        weight = self._space.weight(plan.values, plan.shapes)
        if max(weight, plan.span // 50) <= _MOST_SIMULATED and not self._executor.backends.no_simulator:
            with suppress(CannotCheck, Unfit):
                return True, self._executor.second_opinion(plan)
        return False, None

    def _ask_peer(self, plan: Plan, fault: Fault) -> None:
        executable = self._executor.executable
        if not (executable.peer and fault.kind in ("wrong_value", "unwritten")):
            return
        if verdict := peer_sides_with(executable, executable.peer, plan, self._timeout):
            raise RuntimeInDoubt(
                f"{fault.message}. The library's CPU backend disagrees with the op too, so suspect our mapping of it; "
                f"see --case '{self._space.case(plan)}'",
                plan,
            )
        if verdict is not None:
            self._notes.append("the library's CPU backend sides with the op")

    def _doubt(self, plan: Plan, fault: Fault, trust_device: bool) -> None:
        codes, device = self._executor.executable.codes(plan), self._executor.device
        has_barriers = any(code.uses_barriers or uses_sub_groups(code) for code in codes)
        has_groups = self._executor.executable.has_host or any(dispatch.local_size for dispatch in plan.dispatches)
        if has_barriers and device.runtime.startswith("PoCL") and has_groups and not trust_device:
            raise RuntimeInDoubt(
                f"on {device.label}: {fault.message}. Oclgrind finds the same case right, and PoCL is known to "
                f"miscompile some kernels with barriers; try another device with --case '{self._space.case(plan)}'",
                plan,
            )
        self._notes.append("passes under Oclgrind: look for undefined behaviour, or a defect of the runtime")

    def _diagnose(self, plan: Plan, fault: Fault, probed: Plan) -> None:
        executor = self._executor
        retester = self._retester(_DIAGNOSIS_BUDGET, thrifty=True)
        costly = probed is plan and fault.kind in ("crash", "hang")
        found = list(shared_buffers(plan))
        if not (costly or self._is_steady(probed)):
            # A launch that passes then shows nothing.
            self._notes[:0] = [*executor.executable_for(plan).mismatches(plan), *found]
            return
        found += failure_conditions(retester, probed, costly, self._failed, fault.kind in (*_CAUSES, "unrepeatable"))
        if not executor.simulates(plan) and fault.kind not in ("crash", "hang") and plan.span < 2**22:
            if fault.kind == "wrong_value":
                found[:0] = self._about_data(plan, fault)
            if fault.kind in ("wrong_value", "stale_output_read", "unrepeatable"):
                found += old_outputs_read(executor.executable, plan)
            others = [other for other in (self._failed[0], self._best[0]) if other.span < 2**18]
            found += mistakes(executor.executable, plan, others)
            plan = self._best[0]
        if plan.values["build"] == "shared" and plan.dispatches and executor.executable_for(plan).compiled is not None:
            retester.budget = 1
            if tried := retester.attempt({**plan.values, "build": "constants"}):
                found.append(f"{'fails too' if tried[1] else 'passes'} with its sizes compiled in as constants")
        self._notes[:0] = [*executor.executable_for(plan).mismatches(plan), *found]

    def _is_steady(self, plan: Plan) -> bool:
        repeats = 0 if self._executor.simulates(plan) or plan.span >= 2**22 else _REPEATS
        if _UNSTEADY not in self._notes and not all(self._again(plan) for _ in range(repeats)):
            self._notes.append(_UNSTEADY)
        return _UNSTEADY not in self._notes

    def _about_data(self, plan: Plan, fault: Fault) -> list[str]:
        """Shrinks the data, unless any would do, and shows what of it made the wrong value."""
        retester = self._retester(_DATA_BUDGET)
        others = (retester.attempt({**plan.values, "seed": plan.values["seed"] + n}) for n in (1, 2, 3))
        if plan.values["data"] != "integers" or not all(tried and tried[1] for tried in others):
            self._best = plan, fault = DataShrinker(retester, plan, fault).shrink()
        return list(sources(plan, fault.marks, self._executor.executable.arithmetic)) if fault.marks else []
