"""What a search does with a failing case: it is put down to a known fault, or becomes a finding."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from pitchspec.device.source.files import unnumbered
from pitchspec.harness.diagnose.diagnosis import Diagnosis, RuntimeInDoubt
from pitchspec.harness.diagnose.known_fault import KnownFault
from pitchspec.harness.diagnose.peer import InvalidCall
from pitchspec.harness.diagnose.signature import Signature
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Finding, Result

from .feedback import Feedback
from .options import SearchOptions

MOST_FINDINGS = 16
_MOST_FORMS = 48
"""Failures that were shrunk, and proved to be other forms of a known fault."""
_MOST_WORKAROUNDS = 64


class Findings:
    def __init__(
        self,
        space: CaseSpace,
        executor: Executor,
        feedback: Feedback,
        options: SearchOptions,
        result: Result,
        tick: Callable[[], None],
        replay_command: Callable[[str], str],
    ) -> None:
        self._space, self._executor, self._options, self._result = space, executor, options, result
        self._tick, self._replay_command = tick, replay_command
        self._known_fault = partial(KnownFault, space, executor, has_passed=feedback.has_passed)
        self.missing: list[Signature] = []
        """The known failures whose own cases pass, and which may have moved to others."""
        self._known: list[KnownFault] = []
        self._dry: list[Fault] = []
        self._pinned: dict[Hashable, KnownFault] = {}
        self._turn = self._forms = 0
        self.doubts: list[str] = []
        """Failures that may be the runtime's or ours, which the search has stepped round."""
        self.ended = False
        """Whether the search can go no further."""

    def as_found(self, plan: Plan, fault: Fault, detector: str) -> Finding:
        return self._signed(Diagnosis(self._space, self._executor, 0).as_found(plan, fault, detector))

    def _signed(self, finding: Finding) -> Finding:
        return dataclasses.replace(finding, replay=self._replay_command(finding.case))

    def pin(self, plan: Plan, fault: Fault) -> KnownFault | None:
        """Take a known failure that still fails, and give it if the search must step round it."""
        self._result.known.append(self.as_found(plan, fault, "known"))
        if plan.is_dry:
            self._dry.append(fault)
            return None
        known = self._known_fault(plan, fault)
        # To learn what a crash needs costs many workers, so those that differ only in their seeds are learnt once.
        key = (fault.kind, fault.source, plan.with_settings(seed=0).key) if known.is_costly else known
        if self._pinned.setdefault(key, known) is known:
            self._known.append(known)
        return self._pinned[key]

    def is_known(self, plan: Plan, fault: Fault) -> bool:
        return any(known.accounts_for(plan, fault) for known in self._known)

    def _is_other_form(self, shrunk: Plan, fault: Fault) -> bool:
        return any(known.is_cause_of(shrunk, fault) for known in self._known)

    def would_crash(self, plan: Plan) -> bool:
        """Whether a known fault would cost a worker in this case, which is then not worth running."""
        return any(known.is_costly and known.is_triggered_by(plan.values) for known in self._known)

    def workarounds(self, plan: Plan) -> Iterator[Plan]:
        """Gives the case with changes that keep the known faults from it. Each call prefers other changes."""
        self._turn += 1
        choices = []
        for known in (known for known in self._known if known.is_triggered_by(plan.values)):
            start = self._turn % (len(known.escapes) or 1)
            choices.append(known.escapes[start:] + known.escapes[:start])
        for changes in itertools.islice(itertools.product(*choices), _MOST_WORKAROUNDS if choices else 0):
            other = self._space.valid({**plan.values, **dict(changes)})
            if other and not any(known.is_triggered_by(other.values) for known in self._known):
                yield other

    def add(self, plan: Plan, fault: Fault, detector: str, timeout: float) -> None:
        """Report a failure at once, and then shrink and explain it.

        Raises `NotHanging`, `RuntimeInDoubt` or `InvalidCall`.
        """
        result, options = self._result, self._options
        if moved := next((each for each in self.missing if each.fits(self.as_found(plan, fault, detector))), None):
            self.missing.remove(moved)
            self.pin(plan, fault)
            return
        before, found = (result.status, result.reason, result.findings), self.as_found(plan, fault, detector)
        if fault.kind != "hang":  # That may be mere slowness until it is confirmed.
            result.status, result.reason, result.findings = "failed", "", [*result.findings, found]
            self._tick()
        diagnosis = Diagnosis(self._space, self._executor, timeout, self.is_known)
        try:
            if options.explains:
                found, fault = (
                    self._signed(diagnosis.finding(plan, fault, detector, self._is_other_form)),
                    diagnosis.fault,
                )
        except InvalidCall:
            result.status, result.reason, result.findings = before
            raise
        except RuntimeInDoubt as doubt:
            result.status, result.reason, result.findings = before
            self._step_round_doubt(doubt, fault)
            return
        if any(known.is_bystander_in(fault) for known in self._known):
            found = dataclasses.replace(
                found, source="", diagnosis=[line for line in found.diagnosis if line != fault.note]
            )
            fault = fault._replace(source="", note="")
        shrunk = self._space.read(Case.parse(found.case))
        new = self._known_fault(shrunk, fault, source=found.source)
        if self._is_other_form(shrunk, fault._replace(source=found.source)):
            result.status, result.reason, result.findings = before
            self._add_form(new)
        else:
            result.status, result.reason, result.findings = "failed", "", [*before[2], found]
            self._step_round(new)
        self._tick()

    def add_dry(self, plan: Plan, fault: Fault, detector: str) -> None:
        """Reports a case as it stands, since its sizes are those of real use, unless its fault is one of the others."""
        result, found = self._result, self.as_found(plan, fault, detector)
        if _gist(fault) not in map(_gist, [*self._dry, *(known.fault for known in self._known)]):
            self._dry.append(fault)
            transcript = self._executor.host.transcript(plan)
            found = dataclasses.replace(found, diagnosis=[*found.diagnosis, *(transcript.lines if transcript else [])])
            result.status, result.reason, result.findings = "failed", "", [*result.findings, found]
            self._tick()

    def _step_round(self, new: KnownFault) -> None:
        self.ended = not self._options.keep_going or time.time() > self._options.deadline
        if self.ended:
            return
        self._known.append(new)
        if len(self._result.findings) >= MOST_FINDINGS:
            self._end(f"the search ended after {MOST_FINDINGS} findings")

    def _add_form(self, new: KnownFault) -> None:
        self._known.append(new)
        self._forms += 1
        if self._forms == _MOST_FORMS:
            self._end(reason := f"the search ended after stepping round {_MOST_FORMS} forms of the known faults")
            self._executor.limitations.add(LimitationKind.unchecked_kernel, reason)

    def _step_round_doubt(self, doubt: RuntimeInDoubt, fault: Fault) -> None:
        if not self._options.keep_going:
            raise doubt
        self.doubts.append(str(doubt))
        self._add_form(self._known_fault(doubt.plan, fault._replace(source="")))

    def _end(self, warning: str) -> None:
        self._result.warnings.append(warning)
        self.ended = True


def _gist(fault: Fault) -> Hashable:
    return fault.kind, fault.source or unnumbered(fault.message), fault.note
