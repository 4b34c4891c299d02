"""Which lines of a source its cases compiled, and which they might have compiled but never did."""

import itertools
from collections.abc import Iterable, Iterator

from pitchspec.device.code import Code
from pitchspec.harness.generate.solver import Solver
from pitchspec.harness.model.limitations import Limitation, LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject

_MOST_NAMED = 4


def source_gaps(subject: Subject, compiled: Iterable[Code], plan: Plan, solver: Solver) -> Iterator[Limitation]:
    """A branch counts if it depends on the case or the device. One that the variant's own macros rule out does not."""
    compiled = list(compiled)
    for reason in sorted({code.unread for code in compiled if code.unread}):
        yield Limitation(LimitationKind.unread_source, f"{reason}, so facts about the source may be missing")
    if subject.source is None:
        return
    possible = subject.possible_code(plan, lambda name: bool(solver.settings_behind([name])))
    seen = frozenset().union(*(code.lines for code in compiled))
    places = subject.source.places
    lines = sorted(possible.lines & places.keys())
    runs = [list(run) for was_seen, run in itertools.groupby(lines, seen.__contains__) if not was_seen]
    if runs:
        named = ", ".join("{}:{}".format(*places[run[0]]) for run in runs[:_MOST_NAMED])
        more = f" and {len(runs) - _MOST_NAMED} more" if runs[_MOST_NAMED:] else ""
        yield Limitation(LimitationKind.uncompiled_code, f"no case on this device compiled the branch at {named}{more}")
