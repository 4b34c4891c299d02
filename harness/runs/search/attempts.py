"""Starts a search again under Oclgrind, where the device cannot emulate the kernel's sub-groups."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial

from pitchspec.device.backends import Backends
from pitchspec.device.errors import NeedsSimulator
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.runs.tasks import Check

from .options import SearchOptions
from .search import Search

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

    def settle(self, examine: Callable[[Search], bool]) -> None:
        """Leaves the verdict in the result. `examine` says whether it searched."""
        blank, search = copy.deepcopy(self.result), self._search()
        try:
            searched = examine(search)
        except NeedsSimulator as need:
            failed, found = search.space.case(need.args[0]), self.result.findings
            vars(self.result).update(vars(blank))
            self.backends, self.device = self.backends.simulated(), "oclgrind"
            self.options = dataclasses.replace(self.options, examples=min(self.options.examples, _MOST_SIMULATED))
            search = self._search()
            reason = "its work-items make different sub-group calls, so it ran under Oclgrind alone, on few small cases"
            search.warn(LimitationKind.simulated_only, reason)
            search.first_cases += [*(Case.parse(finding.case) for finding in found), failed]
            searched = examine(search)
        search.conclude(searched)

    def _search(self) -> Search:
        replay_command = partial(self.check.replay_command, device=self.device)
        return Search(self.subject, self.backends, self.options, self.result, self.tick, replay_command)
