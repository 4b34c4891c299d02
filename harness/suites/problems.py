"""Checks that run real problems, each through the kernels that would be given it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pitchspec.harness.networks.benchdnn import as_cldnn, cases_of
from pitchspec.harness.runs.tasks import Check
from pitchspec.reference import SpecError
from pitchspec.reference.selection import Hardware, Problem, Sse42, select

from .built_in import built_in

PREFIX = "problems"
_SELECTED = {"convolution_gpu_bfyx_ref": "convolution", "convolution_gpu_bfyx_1x1_opt": "convolution_1x1"}
_SSE42 = "convolution_sse42"


def checks_for_problems(problems: Sequence[Problem], prefix: str = PREFIX) -> list[Check]:
    """Each problem through the kernel that clDNN's selection picks, and the SSE4.2 kernel if that accepts it."""
    routed = defaultdict(list)
    for problem in problems:
        for route in _routes(problem):
            routed[route].append(problem)
    return [
        built_in(f"{prefix}/{kernel}/{weights}", kernel, cases=cases_of(taken), layouts=f"weights={weights} {data}")
        for (kernel, weights, data), taken in routed.items()
    ]


def _routes(problem: Problem) -> Iterator[tuple[str, str | None, str]]:
    """A kernel, its weights' layout and its other layouts."""
    chosen = select(as_cldnn(problem), Hardware())
    yield _SELECTED[chosen.kernel], chosen.weights_layout, ""
    with suppress(SpecError):
        found = Sse42(problem)
        yield _SSE42, found.weights.layout, f"input0={found.source.layout} output={found.destination.layout}"


def problem_check(name: str) -> Check | None:
    """The check of that name, if it is one that `checks_for_problems` gives, without its layouts and cases."""
    kernels = (kernel for kernel in (*_SELECTED.values(), _SSE42) if name.startswith(f"{PREFIX}/{kernel}/"))
    return next((built_in(name, kernel) for kernel in kernels), None)
