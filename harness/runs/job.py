"""Carries out one task on one device: pinned failures, given cases or saved ones, and then the search."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pitchspec.device.backends import Backends
from pitchspec.device.errors import CannotCheck, Declined, NothingToCheck, Unsupported
from pitchspec.harness.diagnose.diagnosis import RuntimeInDoubt
from pitchspec.harness.generate.layers import Layer, cases_for, plain_name
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind, Limitations, is_unchecked
from pitchspec.harness.model.result import INTERRUPTED, Result
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.ops.worker import users_code_ends_by
from pitchspec.reference import SpecError

from .known import Pin, save_case, saved_cases
from .search.options import SearchOptions
from .search.search import Search
from .tasks import Task


def blank_result(subject: Subject, device: str) -> Result:
    """It stays an error unless the check runs to its end."""
    formats = {name: str(form) for name, form in subject.formats.items()}
    return Result(
        name=subject.name,
        status="error",
        reason=INTERRUPTED,
        device=device,
        kernel=subject.file_name,
        op=subject.op.name,
        formats=formats,
        allowances=[limitation.reason for limitation in subject.limitations],
        limitations=list(map(str, subject.limitations)),
    )


def _operands_in_use(space: CaseSpace) -> list[str]:
    """Without the optional ones that no case of this kernel has, so that no report credits their layouts."""
    choices = [
        (key, option) for key, setting in space.shaping.items() if not setting.open for option in setting.options
    ]
    everything = space.defaults | dict(choices)
    cases = [space.defaults, everything, *(everything | {key: option} for key, option in choices)]
    used = {name for values in cases for name in space.shapes(values)}
    return [name for name in space.subject.formats if name in used]


@dataclasses.dataclass(frozen=True)
class Job:
    """A task, with how it is to be run."""

    task: Task
    device: str | None
    options: SearchOptions
    pins: Sequence[Pin] = ()
    case: Case | None = None
    """To be run as it stands, in place of all else."""
    layers: Sequence[Layer] | None = None
    """Those of the user's models."""

    def perform(self, subject: Subject, backends: Backends, result: Result, tick: Callable[[], None]) -> None:
        start, check = time.monotonic(), self.task.check
        if check.name:  # A suite's checks have names of their own, but share a few kernels.
            result.kernel = check.path.name
        options = dataclasses.replace(
            self.options,
            examples=math.ceil(self.options.examples * check.share_of(subject)),
            wanted=check.focus.wants if check.focus else None,
            detectors=check.detectors,
            tests_device=check.name is not None,
        )
        try:
            with users_code_ends_by(options.deadline):
                result.formats = {name: result.formats[name] for name in _operands_in_use(CaseSpace(subject))}
                search = Search(
                    subject, backends, options, result, tick, partial(check.replay_command, device=self.device)
                )
                search.conclude(self._examine(search, result))
            result.status, result.reason = "passed", ""
            if result.known:
                result.status, result.reason = "skipped", "a known failure still fails, and no other fault was found"
        except Declined as error:
            result.status, result.reason = "skipped", str(error)
            result.limitations, result.allowances = [line for line in result.limitations if is_unchecked(line)], []
        except (NothingToCheck, Unsupported) as error:
            result.status, result.reason = "skipped", str(error)
            Limitations(result.limitations).add(LimitationKind.skipped, str(error))
            if isinstance(error, Unsupported) and not options.tests_device:  # A suite's kernel is known to be right.
                Limitations(result.limitations).add(LimitationKind.unchecked_kernel, "the device cannot run it")
        except (CannotCheck, SpecError) as error:
            result.status, result.reason = "error", str(error)
        except MemoryError:
            result.status, result.reason = "error", "the machine ran out of memory"
        if result.findings:
            result.reason = result.reason if result.status == "error" else ""
            result.status = "failed"
        if result.status != "passed":
            backends.cancel()
        result.seconds = round(time.monotonic() - start, 3)

    def foresee(self, subject: Subject, backends: Backends) -> None:
        """Begin its first build, while the jobs before it run."""
        if subject.source and self.options.deadline == math.inf:
            check = self.task.check
            with suppress(CannotCheck, SpecError):
                options = dataclasses.replace(self.options, tests_device=check.name is not None)
                search = Search(subject, backends, options, Result(name="", status="error"), lambda: None)
                search.prepare([self.case] if self.case else (check.cases or check.first_cases)[:1])

    def _examine(self, search: Search, result: Result) -> bool:
        """Says whether a search was made."""
        check = self.task.check
        if self.case:
            search.replay(self.case)
            return False
        search.pin([pin.case for pin in self.pins if pin.matches(search.space)])
        if (given := check.cases or check.first_cases) and self.options.deadline == math.inf:
            search.prepare(given)
        if check.cases:
            self._given_cases(search, result)
            return False
        if not self.options.keep_going:
            self._saved_cases(search)
        search.first_cases += check.first_cases
        search.find_fault()
        self._model_layers(search)
        for found in reversed(result.findings):
            save_case(self.task, self.device, found.case)
        return True

    def _model_layers(self, search: Search) -> None:
        """They come after the search, which meets most faults on far smaller cases."""
        if self.layers is None or search.ended:
            return
        subject, check = search.space.subject, self.task.check
        names = {plain_name(name) for name in (subject.op.name, *subject.aliases)}
        layers = [layer for layer in self.layers if names & layer.names]
        if not layers and check.is_users:
            search.warn(LimitationKind.cases_not_run, f"the models have no layer of the op {subject.op.name}")
        missed = []
        for layer in layers:
            try:
                for case in cases_for(layer, search.space):
                    if time.time() > self.options.deadline:
                        raise NotTaken("the time budget ended")
                    search.add(case, "model")
                    if search.ended:
                        return
            except NotTaken as error:
                missed.append(f"{layer}: {error}")
        if missed:
            reason = f"{len(missed)} of {len(layers)} layers of the models were not run, such as {missed[0]}"
            search.limitations.add(LimitationKind.cases_not_run, reason)

    def _saved_cases(self, search: Search) -> None:
        for line in saved_cases(self.task, self.device):
            try:
                case, space = Case.parse(line), search.space
                if (
                    not search.ended
                    and space.names_variant(case)
                    and space.read(case).values["data"] in space.subject.data
                ):
                    search.add(case, "saved")
            except RuntimeInDoubt:
                raise
            except (CannotCheck, SpecError):  # The header may have changed since.
                continue

    def _given_cases(self, search: Search, result: Result) -> None:
        refusals: Counter[str] = Counter()
        cases = self.task.check.cases
        for case in cases:
            if search.ended:
                return
            if time.time() > self.options.deadline:
                raise CannotCheck(f"the time budget ended after {result.cases} of {len(cases)} cases")
            try:
                if not search.space.names_variant(case):
                    raise NotTaken(f"it is a case of {case.op}, or of other formats")
                search.add(case, "given")
            except NotTaken as error:
                refusals[str(error)] += 1
        if refusals.total() == len(cases):
            raise NothingToCheck(f"it takes none of the given cases: {next(iter(refusals))}")
        for reason, count in refusals.items():
            search.warn(LimitationKind.cases_not_run, f"{count} given cases were not run: {reason}")
