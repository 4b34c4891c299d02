"""Cases that a trial is given, and that no detector draws: one to replay, known failures, and listed ones."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pitchspec.device.errors import CannotCheck, Declined, NothingToCheck, Unfit
from pitchspec.harness.diagnose.diagnosis import CONFIRMING_TIMEOUT, RuntimeInDoubt, doubt_about
from pitchspec.harness.diagnose.peer import refuse_invalid
from pitchspec.harness.diagnose.signature import Signature
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.generate.space import NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.networks.layers import Layer, cases_for, plain_name
from pitchspec.reference import SpecError

from .trial import Trial


def replay(trial: Trial, case: Case) -> None:
    """Runs one case, and reports it as it stands. Raises `NotTaken` if the subject does not take it."""
    run = _as_it_stands(trial, case, "case")
    if run.fault and (doubt := doubt_about(run, run.fault, trial.executor, trial.space)):
        raise doubt
    if met := ((trial.space.read(case), run.fault) if run.fault else trial.note_pass(run)):
        trial.result.findings = [trial.findings.as_found(*met, "case")]


def pin(trial: Trial, cases: Sequence[tuple[Case, Signature]]) -> None:
    """Runs known failures. The search steps round those that still fail as they did."""
    known, changed = [], []
    for case, signature in cases:
        try:
            run = _as_it_stands(trial, case, "known")
        except (CannotCheck, SpecError) as error:
            trial.warn(LimitationKind.cases_not_run, f"a known failure could not be run: {error}")
            continue
        plan, faults = run.workload.plan, [each for each in (run.fault, *run.other_faults) if each]
        if fault := next((each for each in faults if signature.fits(trial.findings.as_found(plan, each, ""))), None):
            known.append(trial.findings.pin(plan, fault))
        elif faults:
            trial.result.warnings.append(f"a known failure now fails in another way: {case}")
            changed.append(plan)
        else:
            trial.result.unexpected_passes.append(str(case))
            trial.findings.missing += [signature] if signature.at else []
    for plan in itertools.chain(changed, *(fault.simpler_cases() for fault in dict.fromkeys(known) if fault)):
        with suppress(Unfit):
            if not trial.ended and trial.steering.takes(plan):
                trial.attempt(plan, "known")


def _as_it_stands(trial: Trial, case: Case, detector: str) -> Execution:
    try:
        if (run := trial.run(plan := trial.space.read(case), detector, CONFIRMING_TIMEOUT)).fault and not plan.is_dry:
            refuse_invalid(trial.executor, plan, CONFIRMING_TIMEOUT)
        return run
    except Unfit as error:
        raise NotTaken(f"the case cannot run on this device: {error}") from None


def add(trial: Trial, case: Case, detector: str) -> None:
    """Runs a case as one of the search's own. Raises `NotTaken` if it cannot be."""
    plan = trial.space.read(case)
    if trial.executor.host.route(plan) is None:
        raise NotTaken("the library does not take it")
    try:
        if trial.steering.takes(plan):
            trial.attempt(plan, detector)
    except Unfit as error:
        raise NotTaken(f"the case cannot run on this device: {error}") from None


def add_large(trial: Trial) -> None:
    """Runs those of the subject's large cases that reach a new kernel, and the dry ones that the GPU has room for."""
    subject, too_slow = trial.space.subject, math.inf
    for settings in subject.large_cases:
        try:
            plan = trial.space.read(Case(subject.op.name, (*{"data": subject.data[0], **settings}.items(),)))
        except NotTaken:
            continue
        if trial.is_over or plan.span >= too_slow or not _is_wanted(trial, plan):
            continue
        try:
            trial.attempt(plan, "dry" if plan.is_dry else "large")
        except Declined:
            pass
        except Unfit as error:
            too_slow = plan.span
            trial.limitations.add(LimitationKind.large_sizes, f"some cases of real sizes could not run: {error}")


def _is_wanted(trial: Trial, plan: Plan) -> bool:
    if not plan.is_dry:
        return bool(trial.unjudged_kernels(plan)) and trial.steering.takes(plan)
    gpu, sizes = trial.executor.host.gpu, [each.span * each.element.bytes for each in plan.tensors.values()]
    # A host may round its buffers up, and needs room of its own.
    has_room = bool(gpu and 1.05 * max(sizes) < gpu.max_allocation and 2 * sum(sizes) < gpu.global_memory)
    return has_room and (not trial.options.wanted or trial.steering.takes(plan))


def prepare(trial: Trial, cases: Sequence[Case]) -> None:
    """Begins the builds of these cases. What goes wrong does so again in its turn."""
    plans = []
    for case in filter(trial.space.names_variant, cases):
        with suppress(CannotCheck, SpecError):
            plans.append(trial.space.read(case))
    trial.executor.prepare(plans)


def add_each(trial: Trial, cases: Sequence[Case]) -> None:
    """Runs cases in place of a search. Raises `NothingToCheck` if the subject takes none."""
    refusals: Counter[str] = Counter()
    for case in cases:
        if trial.ended:
            return
        if time.time() > trial.options.deadline:
            raise CannotCheck(f"the time budget ended after {trial.result.cases} of {len(cases)} cases")
        try:
            if not trial.space.names_variant(case):
                raise NotTaken(f"the case is for the op {case.op}, or of other formats")
            add(trial, case, "given")
        except NotTaken as error:
            refusals[str(error)] += 1
    if refusals.total() == len(cases):
        raise NothingToCheck(f"it takes none of the given cases: {next(iter(refusals))}")
    for reason, count in refusals.items():
        trial.warn(LimitationKind.cases_not_run, f"{count} given cases were not run: {reason}")


def add_saved(trial: Trial, lines: Iterable[str]) -> None:
    """Runs the counterexamples of earlier runs, as far as the subject still takes them."""
    for line in lines:
        try:
            case, space = Case.parse(line), trial.space
            if not trial.ended and space.names_variant(case) and space.read(case).values["data"] in space.subject.data:
                add(trial, case, "saved")
        except RuntimeInDoubt:
            raise
        except (CannotCheck, SpecError):  # The header may have changed since.
            continue


def add_layers(trial: Trial, layers: Sequence[Layer]) -> None:
    """Runs those layers of the user's models that are of the subject's op."""
    subject = trial.space.subject
    names = {plain_name(name) for name in (subject.op.name, *subject.aliases)}
    layers, missed = [layer for layer in layers if names & layer.names], []
    if not layers and trial.options.is_users:
        trial.warn(LimitationKind.cases_not_run, f"the models have no layer of the op {subject.op.name}")
    for layer in layers:
        try:
            for case in cases_for(layer, trial.space):
                if time.time() > trial.options.deadline:
                    raise NotTaken("the time budget ended")
                add(trial, case, "model")
                if trial.ended:
                    return
        except NotTaken as error:
            missed.append(f"{layer}: {error}")
    if missed:
        reason = f"{len(missed)} of {len(layers)} layers of the models were not run, such as {missed[0]}"
        trial.limitations.add(LimitationKind.cases_not_run, reason)
