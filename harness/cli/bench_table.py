"""What `pitchspec bench` prints: for each variant of a kernel, a row for each problem."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from pitchspec.device.errors import CannotCheck, Unfit, Unsupported
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.bench.timing import Faulty, best_built_in, large_case, measure
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import FORMAT, Case
from pitchspec.harness.model.result import Finding, Result
from pitchspec.harness.model.wording import printable
from pitchspec.harness.networks.benchdnn import read_problems
from pitchspec.harness.ops.convolution import case_of
from pitchspec.harness.runs.tasks import Check

from .moves import read_move

Named = tuple[str, Case]


def named_cases(texts: Sequence[str], batches: Sequence[Path], check: Check) -> tuple[list[Named], list[Result]]:
    """A batch file's problems are numbered, since their names may repeat. Its other lines are skips."""
    named = []
    for text in map(str.strip, texts):
        if re.match(r"v\d+\s", text):
            named.append((text, Case.parse(text)))
        elif re.match(r"[\w.]+\s*=", text):
            named.append((text, Case.parse(f"{FORMAT} {check.kernels()[0].op.name} {text.replace(',', ' ')}")))
        else:
            move = read_move(text)
            named.append((text, move.case() if move else case_of(read_problems([text], ())[0][0])))
    problems, skips = read_problems((), batches)
    return named + [(f"{n} {problem.name}", case_of(problem)) for n, problem in enumerate(problems, 1)], skips


class BenchTable:
    def __init__(self, check: Check, problems: Sequence[Named] | None) -> None:
        """Refuses at once if there is nothing to time, so that nobody waits for the check in vain."""
        self._spaces = [CaseSpace(kernel) for kernel in check.kernels()]
        if problems is None:
            cases = dict.fromkeys(map(large_case, self._spaces))
            problems = [(" ".join(str(case).split()[2:]), case) for case in cases]
        self._check, self._problems = check, problems
        self._width = max((len(name) for name, _ in problems), default=0)
        refusals = [_refusal(space, case) for space in self._spaces for _, case in problems]
        if all(refusals):
            reason = refusals[0] if refusals else "none is a forward convolution"
            raise CannotCheck(f"{check.path} takes none of the problems: {reason}")

    def print(self, device: str | None) -> Result | None:
        """Stops at a problem that the kernel gets wrong, and returns that failure."""
        timed = 0
        with Worker(device, timing=True) as worker:
            for space in self._spaces:
                try:
                    timed += self._print_variant(space, worker)
                except Faulty as faulty:
                    return self._failure(space, faulty, device)
        if not timed:
            raise CannotCheck("none of the problems could run on this device")
        return None

    def _print_variant(self, space: CaseSpace, worker: Worker) -> int:
        """Returns how many problems were timed."""
        print(printable(f"\n{space.subject.name}"))
        timed, ratios = 0, []
        for name, case in self._problems:
            try:
                if refusal := _refusal(space, case):
                    raise Unsupported(refusal)
                timing = measure(space.read(case), worker)
            except (Unfit, Unsupported) as error:
                self._row(name, f"skipped: {error}")
                continue
            timed, (rate, unit), comparison = timed + 1, timing.rate, ""
            if rival := best_built_in(space.subject, case, worker):
                ratios.append(rival.seconds / timing.seconds)
                comparison = f"{ratios[-1]:#.3g} times the speed of {rival.plan.contract.name}"
            self._row(name, f"{timing.seconds * 1e3:10.4f} ms  {rate:9.2f} {unit}  {comparison}".rstrip())
        if len(ratios) > 1:
            print(f"  geometric mean of {len(ratios)} ratios: {geometric_mean(ratios):#.3g}")
        return timed

    def _row(self, name: str, text: str) -> None:
        print(printable(f"  {name:{self._width}}  {text}"), flush=True)

    def _failure(self, space: CaseSpace, faulty: Faulty, device: str | None) -> Result:
        line = str(space.case(faulty.plan))
        replay = self._check.replay_command(line, device)
        finding = Finding(kind=faulty.fault.kind, message=faulty.fault.message, case=line, replay=replay)
        return Result(name=space.subject.name, status="failed", findings=[finding])


def _refusal(space: CaseSpace, case: Case) -> str:
    if not space.names_variant(case):
        other_op = f"the problem is of {case.op}, but the kernel of {space.subject.op.name}"
        return other_op if case.op != space.subject.op.name else "the problem is of another variant"
    try:
        space.read(case)
    except NotTaken as error:
        return str(error)
    return ""
