"""The ways in which a check can be weaker than the default. Their names are stable, since `--allow` takes them."""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from .result import Result


class LimitationKind(StrEnum):
    # Declared by the header or the op.
    accumulator = auto()
    tolerance = auto()
    own_bound = auto()
    data_left_out = auto()
    calls_left_out = auto()
    input_padding = auto()
    output_tail = auto()
    # In judging.
    estimated_bound = auto()
    unjudged_elements = auto()
    flushed_subnormals = auto()
    relaxed_math = auto()
    # In building and launching.
    emulated_sub_groups = auto()
    lock_step = auto()
    sanitizer_only = auto()
    work_limit = auto()
    uncompiled_code = auto()
    atomics = auto()
    alignment = auto()
    # In the search.
    detector_not_run = auto()
    cases_not_run = auto()
    time_budget = auto()
    lines_not_run = auto()
    never_varied = auto()
    untried_boundaries = auto()
    large_sizes = auto()
    shared_builds = auto()
    known_failure = auto()
    skipped = auto()
    # Refused unless they are allowed.
    unchecked_kernel = auto()
    unchecked_change = auto()
    not_sanitized = auto()
    unconfirmed_guess = auto()


DECLARED = (
    *(LimitationKind.accumulator, LimitationKind.tolerance, LimitationKind.own_bound, LimitationKind.data_left_out),
    *(LimitationKind.input_padding, LimitationKind.output_tail),
)
"""Those that the reader of a report has written into the header or the op, and need not be told of."""
BY_NAN_POLICY = "are NaN, where `nan_policy: any` lets any value pass"
_UNCHECKED = (LimitationKind.unchecked_kernel, LimitationKind.unchecked_change, LimitationKind.not_sanitized)


class Limitation(NamedTuple):
    kind: LimitationKind
    reason: str

    def __str__(self) -> str:
        """Gives the limitation as reports hold it."""
        return f"{self.kind}: {self.reason}"


class Limitations:
    """Gathers them, each once, in a list that may be a result's own."""

    def __init__(self, lines: list[str] | None = None) -> None:
        self.lines = [] if lines is None else lines

    def add(self, kind: LimitationKind, reason: str) -> None:
        if (line := str(Limitation(kind, reason))) not in self.lines:
            self.lines.append(line)

    def extend(self, limitations: Iterable[Limitation]) -> None:
        for limitation in limitations:
            self.add(*limitation)


def kinds_of(result: Result) -> list[str]:
    return list(dict.fromkeys(line.partition(":")[0] for line in result.limitations))


def is_unchecked(line: str) -> bool:
    """Whether a limitation leaves out so much that any fault could hide behind it."""
    return line.partition(":")[0] in _UNCHECKED


def refuse_limitations(result: Result, allowed: Collection[str], strict: bool) -> None:
    """A pass or a skip becomes an error if it leaves a kernel unchecked, or with `strict` has any other limitation."""
    if LimitationKind.unconfirmed_guess in set(kinds_of(result)) - set(allowed) and result.status != "error":
        outcome = "a case fails, but the header may be at fault" if result.findings else "no case fails"
        advice = "Compare the guesses with your host's code, and then delete the line `unconfirmed_guesses:`"
        result.status, result.reason = "error", f"no verdict yet: {outcome}. {advice}"
    refused = [kind for kind in kinds_of(result) if kind not in allowed and (strict or kind in _UNCHECKED)]
    if refused and result.status in ("passed", "skipped"):
        flags = " ".join(f"--allow {kind}" for kind in refused)
        result.status = "error"
        if strict:
            result.reason = f"the check has limitations, which --strict refuses; to accept them, add {flags}"
        else:
            accept = f"a kernel could not be checked; to accept that, add {flags}"
            result.reason = "\n".join(filter(None, (result.reason, accept)))


def skipped(name: str, reason: str, kernel: str = "") -> Result:
    lines = [str(Limitation(LimitationKind.skipped, reason))]
    return Result(name=name, kernel=kernel, status="skipped", reason=reason, limitations=lines)
