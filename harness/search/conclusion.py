"""Ends a trial: it says what was covered and what was not, and refuses a pass that would be empty."""

import itertools
import math
import time
from collections.abc import Iterator

from pitchspec.device.coverage import Place
from pitchspec.device.errors import CannotCheck, NothingToCheck
from pitchspec.harness.model.file_coverage import lines_not_run
from pitchspec.harness.model.limitations import Limitation, LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.wording import counted

from . import growing
from .search import Search
from .steering import kernel_of
from .trial import Trial

_LEAST_CASES_IN_TIME = 100
_MOST_NAMED = 4


def conclude(trial: Trial, search: Search | None) -> None:
    """`search` is None if only given cases were run."""
    result, limitations, passed = trial.result, trial.limitations, trial.first_pass
    result.coverage = trial.coverage.summary() if result.cases else {}
    result.files = trial.lines.files(bool(result.cases and growing.compiled_sizes(trial.generator, trial.executor)))
    result.warnings += trial.executor.warnings
    if trial.findings.doubts:
        raise CannotCheck(trial.findings.doubts[0])
    if search and not trial.ended:
        limitations.extend(_unjudged_kernels(search))
    limitations.extend(trial.coverage.judging_gaps())
    if result.findings:
        return
    needs_no_launch = passed and passed.is_empty and not search
    if passed and not (trial.has_launched or trial.space.subject.opaque or result.known or needs_no_launch):
        raise NothingToCheck("the library launched no kernel for this op")
    if result.known:
        spoiled = f"the search avoids the known failure, which spoiled {counted(trial.excused, 'case')}"
        limitations.add(LimitationKind.known_failure, spoiled)
        if not passed:
            limitations.add(LimitationKind.unchecked_kernel, "no way round the known failure was found")
        elif places := trial.feedback.spoilt_places():
            limitations.add(
                LimitationKind.known_failure, f"the known failure spoiled most cases of a branch at {_named(places)}"
            )
    result.warnings += trial.dropped_nans.warnings()
    if search and not (result.known and (trial.ended or not passed)):
        _conclude_search(search)


def _conclude_search(search: Search) -> None:
    trial, result, limitations = search.trial, search.trial.result, search.trial.limitations
    _report_cases_not_run(search)
    if (
        trial.executor.sanitizes
        and result.cases
        and not result.sanitized
        and (trial.has_launched or not trial.space.subject.opaque)
    ):
        limitations.add(LimitationKind.not_sanitized, "the sanitizer finished no case")
    _refuse_an_empty_pass(search)
    result.warnings += trial.coverage.never_varied()
    limitations.extend(trial.coverage.search_gaps(growing.compiled_sizes(trial.generator, trial.executor)))
    limitations.extend(lines_not_run(result.files))
    if not trial.first_pass:
        raise CannotCheck("no case could be judged")
    limitations.extend(_uncompiled_code(trial, trial.first_pass))
    if borrowed := trial.steering.borrowed + search.build_budget.borrowed:
        builds = len(trial.steering.shapes) or len(search.build_budget)
        result.coverage["builds"] = f"{builds}; other cases reuse their compiled-in sizes"
        limitations.add(
            LimitationKind.shared_builds, f"{borrowed} cases reuse the compiled-in sizes of {builds} others"
        )


def _unjudged_kernels(search: Search) -> Iterator[Limitation]:
    pinned = {name for finding in search.trial.result.known for name in finding.kernels}
    for name in search.trial.unjudged_kernels():
        otherwise = "each fails as a known failure does" if kernel_of(name) in pinned else "none could be judged"
        reason = f"no case of {name} passed: {search.unfit_kernels.get(name, otherwise)}"
        yield Limitation(LimitationKind.unchecked_kernel, reason)


def _report_cases_not_run(search: Search) -> None:
    trial, result = search.trial, search.trial.result
    for name, reason in result.not_run.items():
        trial.limitations.add(LimitationKind.detector_not_run, f"{name} ({reason})")
    for name, reason in search.unfit.items():
        if name not in result.not_run:
            trial.warn(LimitationKind.cases_not_run, f"some cases of {name} could not run: {reason}")
    short = f"only {result.cases} of {trial.options.examples} cases ran"
    if result.cases < trial.options.examples:
        if search.cut_short:
            trial.warn(LimitationKind.time_budget, f"{short} within the time budget")
        elif not search.unfit:
            trial.limitations.add(LimitationKind.cases_not_run, f"{short}: no more were found")
    elif search.cut_short:
        trial.limitations.add(
            LimitationKind.time_budget,
            f"the time budget cut these detectors short: {', '.join(sorted(search.cut_short))}",
        )


def _refuse_an_empty_pass(search: Search) -> None:
    result, options = search.trial.result, search.trial.options
    out_of_time = time.time() > options.deadline and result.cases < options.examples
    if result.cases < min(options.examples / 2, _LEAST_CASES_IN_TIME if out_of_time else math.inf):
        why = "the time budget ended" if out_of_time else search.unfit.get("shapes", "the precondition is rarely met")
        raise CannotCheck(f"only {result.cases} of {options.examples} cases ran: {why}")
    if search.trial.coverage.vacuous:
        raise CannotCheck("nearly every expected output is zero, or within its error bound of zero")
    for name in options.require:
        if name in result.not_run:
            raise CannotCheck(f"the required detector {name} could not run: {result.not_run[name]}")


def _uncompiled_code(trial: Trial, plan: Plan) -> Iterator[Limitation]:
    """A branch counts if it depends on the case or the device. One that the variant's own macros rule out does not."""
    possible = trial.space.subject.possible_lines(
        plan, lambda name: bool(trial.generator.solver.settings_behind([name]))
    )
    runs = itertools.groupby(sorted(possible), trial.executor.launcher.compiled_lines.__contains__)
    if firsts := [next(lines) for is_compiled, lines in runs if not is_compiled]:
        reason = f"no case on this device compiled the branch at {_named(firsts)}"
        yield Limitation(LimitationKind.uncompiled_code, reason)


def _named(places: list[Place]) -> str:
    more = f" and {len(places) - _MOST_NAMED} more" if places[_MOST_NAMED:] else ""
    return ", ".join(f"{file}:{line}" for file, line in places[:_MOST_NAMED]) + more
