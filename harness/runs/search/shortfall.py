"""What a search could not run: it goes into the report, and too much of it is no pass."""

import math
import time
from collections.abc import Sequence

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.wording import counted

from .options import SearchOptions

_LEAST_CASES_IN_TIME = 100


class Shortfall:
    def __init__(self, options: SearchOptions, result: Result) -> None:
        self._options, self._result, self._limitations = options, result, Limitations(result.limitations)
        self.unfit: dict[str, str] = {}
        """By detector, why a case of it could not run."""
        self.unfit_kernels: dict[str, str] = {}
        """By a host's kernel, why a case that launches it could not run."""
        self.cut_short: set[str] = set()
        """The detectors whose time ended."""

    def report(self) -> None:
        result = self._result
        for name, reason in result.not_run.items():
            self._limitations.add(LimitationKind.detector_not_run, f"{name} ({reason})")
        for name, reason in self.unfit.items():
            if name not in result.not_run:
                self.warn(LimitationKind.cases_not_run, f"some cases of {name} could not run: {reason}")
        short = f"only {result.cases} of {self._options.examples} cases ran"
        if result.cases < self._options.examples:
            if self.cut_short:
                self.warn(LimitationKind.time_budget, f"{short} within the time budget")
            elif not self.unfit:
                self._limitations.add(LimitationKind.cases_not_run, f"{short}: no more were found")
        elif self.cut_short:
            self._limitations.add(LimitationKind.time_budget, f"it cut short {', '.join(sorted(self.cut_short))}")

    def report_kernels(self, unjudged: Sequence[str]) -> None:
        pinned = {name for finding in self._result.known for name in finding.kernels}
        for name in unjudged:
            otherwise = "each fails as a known failure does" if name in pinned else "none could be judged"
            reason = f"no case of {name} passed: {self.unfit_kernels.get(name, otherwise)}"
            self._limitations.add(LimitationKind.unchecked_kernel, reason)

    def report_known(self, excused: int, any_passed: bool) -> None:
        reason = f"the search steps round it, which spoiled {counted(excused, 'case')}"
        self._limitations.add(LimitationKind.known_failure, reason)
        if not any_passed:
            self._limitations.add(LimitationKind.unchecked_kernel, "no way round the known failure was found")

    def warn(self, kind: LimitationKind, reason: str) -> None:
        self._result.warnings.append(reason)
        self._limitations.add(kind, reason)

    def refuse_an_empty_pass(self, vacuous: bool) -> None:
        result, options = self._result, self._options
        out_of_time = time.time() > options.deadline and result.cases < options.examples
        least = min(options.examples / 2, _LEAST_CASES_IN_TIME if out_of_time else math.inf)
        if result.cases < least:
            why = "the time budget ended" if out_of_time else self.unfit.get("shapes", "the precondition is rarely met")
            raise CannotCheck(f"only {result.cases} of {options.examples} cases ran: {why}")
        if vacuous:
            raise CannotCheck("nearly every expected output is zero, or within its error bound of zero")
        for name in options.require:
            if name in result.not_run:
                raise CannotCheck(f"the required detector {name} could not run: {result.not_run[name]}")
