"""Real convolution problems, as `--problem` and `--batch` give them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import skipped
from pitchspec.harness.model.result import Result
from pitchspec.harness.ops.convolution import case_of
from pitchspec.reference import Tensor
from pitchspec.reference.selection import Convolution, Problem, parse_descriptor, read_batch


def read_problems(descriptors: Sequence[str], batches: Sequence[Path]) -> tuple[list[Problem], list[Result]]:
    """The problems, and a skip for each line of a batch file that stands for one that no kernel can be given."""
    problems = [parse_descriptor(text.strip()).problem() for text in descriptors]
    reasons: dict[str, list[str]] = defaultdict(list)
    for batch in map(read_batch, batches):
        for text, reason, origin in batch.skipped:
            reasons[f"{origin} {text}"].append(reason)
        for problem, _, origin in batch.layers:
            try:
                case_of(problem)
                problems.append(problem)
            except CannotCheck as error:
                reasons[f"{origin} {problem.name}"].append(str(error))
    return problems, [skipped(name, "; ".join(dict.fromkeys(found))) for name, found in reasons.items()]


def as_cldnn(problem: Problem, layout: str = "bfyx", dtype: str = "f32") -> Convolution:
    """The problem as clDNN's kernel selector is asked it."""
    y, x = problem.axes
    return Convolution(
        Tensor(layout, (problem.batch, problem.in_features, y.input, x.input), dtype=dtype),
        Tensor(layout, (problem.batch, problem.out_features, y.output, x.output), dtype=dtype),
        Tensor("oiyx", (*problem.weights_shape[:2], y.kernel, x.kernel), dtype=dtype),
        stride=(y.stride, x.stride),
        dilation=(y.dilation, x.dilation),
        input_offset=(-y.before, -x.before),
        groups=problem.groups,
        bias="per_feature" if problem.bias else "none",
    )


def cases_of(problems: Sequence[Problem]) -> list[Case]:
    """Each problem twice: on whole numbers, where it must be exact, and on real ones."""
    cases = dict.fromkeys(map(case_of, problems))
    return [Case(case.op, (*case.settings, ("data", kind))) for case in cases for kind in ("integers", "reals")]
