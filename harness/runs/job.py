"""Carries out one task on one device: pinned failures, given cases or saved ones, and then the search."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pitchspec.device.errors import CannotCheck, Declined, NothingToCheck, Unsupported
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind, Limitations, is_unchecked
from pitchspec.harness.model.result import INTERRUPTED, Result
from pitchspec.harness.model.settings import REPORTS
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.networks.layers import Layer
from pitchspec.harness.search import given
from pitchspec.harness.search.conclusion import conclude
from pitchspec.harness.search.options import SearchOptions
from pitchspec.harness.search.search import Search
from pitchspec.harness.search.trial import Trial
from pitchspec.harness.user_code.worker import users_code_ends_by
from pitchspec.reference import SpecError

from .earlier import EarlierResults
from .known import Pin
from .saved import save_case, save_corpus, saved_cases
from .tasks import Task

_OF_NO_EFFECT = (*REPORTS, "verbose", "jobs", "shard", "rerun", "known_failures", "update_known_failures")
"""The settings that do not bear on a result."""
_EXAMPLES_PER_KEPT = 25
"""A search begins with one of the last run's useful cases for so many examples."""


def blank_result(subject: Subject, device: str, suite: str = "") -> Result:
    """Gives a result that stays an error unless the check runs to its end."""
    formats = {name: str(form) for name, form in subject.formats.items()}
    return Result(
        name=subject.name,
        status="error",
        reason=INTERRUPTED,
        device=device,
        kernel=subject.file_name,
        suite=suite,
        op=subject.op.name,
        formats=formats,
        allowances=[limitation.reason for limitation in subject.limitations],
        limitations=list(map(str, subject.limitations)),
    )


def _never_given(subject: Subject) -> str:
    about = {operand.name: operand.about.partition(":")[0] for operand in subject.op.operands}
    names = ", ".join(f"{name} ({about[name]})" if about[name] else name for name in subject.unpassed)
    return (
        f"the op reads {names}, but `arguments` gives that to no parameter, so the results cannot be right. "
        "Add it, or write an op that does without it"
    )


def _operands_in_use(space: CaseSpace) -> list[str]:
    """Leaves out the optional operands that no case of this kernel has, so that no report credits their layouts."""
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
    """A case to be run as it stands, in place of all else."""
    layers: Sequence[Layer] | None = None
    """The layers of the user's models."""

    def perform(self, subject: Subject, backends: Backends, result: Result, tick: Callable[[], None]) -> None:
        start, earlier = time.monotonic(), self._earlier(subject, backends)
        if earlier and not self.options.rerun and (stored := earlier.recall()):
            vars(result).update(vars(stored), reused=stored.cases)
        else:
            trial = self._perform(subject, backends, result, tick)
            earlier = self._earlier(subject, backends)  # It may have saved counterexamples.
            if earlier and trial and result.status != "error" and not (result.findings and result.reason):
                earlier.keep(result, trial.executor.host.files)
        result.seconds = round(time.monotonic() - start, 3)

    def _earlier(self, subject: Subject, backends: Backends) -> EarlierResults | None:
        check, options = self.task.check, self.options
        if not check.earlier or self.case or self.layers is not None or options.deadline < math.inf:
            return None
        settings = {name: value for name, value in vars(options).items() if name not in _OF_NO_EFFECT}
        space = CaseSpace(subject) if self.pins else None
        pins = [(str(pin.case), pin.signature) for pin in self.pins if space and pin.matches(space)]
        device, replay = backends.main.device, check.replay_command("", self.device)
        saved = sorted(saved_cases(self.task, self.device))
        return check.earlier.within((subject.name, settings, pins, saved, device.label, device.fingerprint, replay))

    def _perform(self, subject: Subject, backends: Backends, result: Result, tick: Callable[[], None]) -> Trial | None:
        check, trial = self.task.check, None
        if check.name:  # A suite's checks have names of their own, but share a few kernels.
            result.kernel = check.path.name
        options = self._options_for(subject)
        try:
            with users_code_ends_by(options.deadline):
                result.formats = {name: result.formats[name] for name in _operands_in_use(CaseSpace(subject))}
                trial = Trial(
                    subject, backends, options, result, tick, partial(check.replay_command, device=self.device)
                )
                conclude(trial, self._examine(trial))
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
            if subject.unpassed and all(finding.kind == "wrong_value" for finding in result.findings):
                result.status, result.reason = "error", _never_given(subject)
        if result.status != "passed":
            backends.cancel()
        return trial

    def prepare(self, subject: Subject, backends: Backends) -> None:
        """Begins its first build, while the jobs before it run."""
        if not self.task.check.plans_launches:
            return
        cases = [self.case] if self.case else (self.task.check.cases or self.task.check.first_cases)[:1]
        with suppress(CannotCheck, SpecError):
            trial = Trial(subject, backends, self._options_for(subject), Result(name="", status="error"))
            if cases:
                given.prepare(trial, cases)
            else:
                trial.executor.prepare([Search(trial).first_plan()])

    def _options_for(self, subject: Subject) -> SearchOptions:
        check = self.task.check
        return dataclasses.replace(
            self.options,
            examples=math.ceil(self.options.examples * check.share_of(subject)),
            wanted=check.focus.wants if check.focus else None,
            detectors=check.detectors,
            tests_device=check.name is not None,
            is_users=check.is_users,
        )

    def _examine(self, trial: Trial) -> Search | None:
        """Runs the given cases, and then any search, which it returns."""
        check, remembers = self.task.check, self.options.explains
        if self.case:
            given.replay(trial, self.case)
            return None
        given.pin(trial, [(pin.case, pin.signature) for pin in self.pins if pin.matches(trial.space)])
        if self.options.deadline == math.inf:
            given.prepare(trial, check.cases or check.first_cases)
        if check.cases:
            given.add_each(trial, check.cases)
            return None
        if remembers:
            given.add_saved(trial, saved_cases(self.task, self.device))
            given.add_saved(
                trial, saved_cases(self.task, self.device, "corpus")[: trial.options.examples // _EXAMPLES_PER_KEPT]
            )
        search = Search(trial)
        search.run(check.first_cases)
        if self.layers is not None and not trial.ended:  # The search meets most faults on far smaller cases.
            given.add_layers(trial, self.layers)
        for found in reversed(trial.result.findings) if remembers else ():
            save_case(self.task, self.device, found.case)
        if remembers and trial.feedback.branches and not trial.ended:  # A search that ended early has seen too little.
            save_corpus(self.task, self.device, [str(trial.space.case(plan)) for plan in trial.feedback.useful_cases()])
        return search
