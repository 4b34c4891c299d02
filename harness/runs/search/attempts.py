"""Starts a search again where its emulated sub-groups call for it: under Oclgrind, or at another width."""

import copy
import dataclasses
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pitchspec.device.backends import Backends
from pitchspec.device.errors import CannotCheck, NeedsSimulator
from pitchspec.device.sub_groups import USUAL_LANES
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.result import Finding, Result
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.runs.tasks import Check

from .options import SearchOptions
from .search import Search

_OTHER_WIDTHS = (16, 32, 64)
_CASES_AT_OTHER_WIDTHS = 20
_MOST_SIMULATED = 200


@dataclasses.dataclass
class Attempts:
    subject: Subject
    backends: Backends
    options: SearchOptions
    result: Result
    tick: Callable[[], None]
    check: Check
    device: str | None

    def __post_init__(self) -> None:
        self._blank = copy.deepcopy(self.result)
        self._width, self._untried = USUAL_LANES, list(_OTHER_WIDTHS)
        self._failures: dict[int, Finding] = {}
        self._simulated_case: Case | None = None
        """The case that the device failed before the search moved to Oclgrind."""

    def settle(self, examine: Callable[[Search], bool], only: Case | None) -> Search:
        """Leaves the verdict in the result. `examine` says whether it searched; `only` is the one case that it runs."""
        while True:
            search, searched = self._attempt(examine, only)
            finding = next(iter(self.result.findings), None)
            if not search.may_suit_another_width(finding) and not self._failures:
                break
            if finding is None:
                self._warn_of_widths(search, only)
                break
            if not self._move_to_a_width_without(finding):
                flag = f"{finding.replay} --sub-group-size {self._width}"
                self.result.findings[0] = dataclasses.replace(
                    finding, replay=flag if self._failures else finding.replay
                )
                break
        search.conclude(searched)
        return search

    def _attempt(self, examine: Callable[[Search], bool], only: Case | None) -> tuple[Search, bool]:
        vars(self.result).update(vars(copy.deepcopy(self._blank)))
        subject = self.subject.at_width(self._width) if self._failures else self.subject
        replay_command = partial(self.check.replay_command, device=self.device)
        search = Search(subject, self.backends, self.options, self.result, self.tick, replay_command)
        if self._simulated_case:
            reason = "its work-items make different sub-group calls, so it ran under Oclgrind alone, on few small cases"
            search.warn(LimitationKind.simulated_only, reason)
            with suppress(CannotCheck):  # It may be too large.
                if not only and (finding := search.replay(self._simulated_case, "given", shrink=True)):
                    self.result.findings = [finding]
                    return search, True
        try:
            return search, examine(search)
        except NeedsSimulator as need:
            self._simulated_case = search.space.case(need.args[0])
            self.backends, self.device = self.backends.simulated(), "oclgrind"
            self.options = dataclasses.replace(self.options, examples=min(self.options.examples, _MOST_SIMULATED))
            return self._attempt(examine, only)

    def _move_to_a_width_without(self, finding: Finding) -> bool:
        failures = {self._width: finding}
        while self._untried:
            width = self._untried.pop(0)
            with suppress(CannotCheck):
                if not (again := self._fault_at(width, Case.parse(finding.case), self.backends)):
                    self._failures |= failures
                    self._width = width
                    return True
                failures[width] = again
        return False

    def _warn_of_widths(self, search: Search, only: Case | None) -> None:
        for width in self._untried:
            with suppress(CannotCheck):
                if finding := self._fault_at(width, only, self.backends):
                    self._failures[width] = finding
        if self._failures:
            widths, first = sorted(self._failures), self._failures[min(self._failures)]
            search.warn(
                LimitationKind.sub_group_width,
                f"it asks for no sub-group width, and is right at {self._width} but wrong at "
                f"{', '.join(map(str, widths))}: {first.message}, in the case '{first.case}'",
            )

    def _fault_at(self, width: int, case: Case | None, backends: Backends) -> Finding | None:
        """In the given case, or in a few."""
        examples = min(self.options.examples, _CASES_AT_OTHER_WIDTHS)
        options = dataclasses.replace(self.options, examples=examples, detectors=["shapes"], require=(), explains=False)
        search = Search(self.subject.at_width(width), backends, options, Result(name="", status="error"), self.tick)
        try:
            return search.replay(case) if case else search.find_fault()
        except NeedsSimulator:
            return self._fault_at(width, case, backends.simulated())
