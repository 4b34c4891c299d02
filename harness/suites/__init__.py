"""The conformance suites. A suite is a function from a seed to the checks that it is made of."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from types import FunctionType

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case
from pitchspec.harness.runs.tasks import Check
from pitchspec.harness.user_code.extensions import derived
from pitchspec.reference.errors import unknown

from . import convolution, index_select, layouts, pitches, pointwise, reorder, resnet50, sse42, standard, tuned
from .problems import checks_for_problems as checks_for_problems
from .problems import problem_check

Suite = Callable[[int], Iterable[Check]]


def suites() -> dict[str, Suite]:
    """Ours, and those that installed packages list in the entry-point group `pitchspec.suites`."""
    # Those with the most cases to a build come first, so that the compiler gets ahead with the others.
    ours: dict[str, Suite] = {
        "layouts": layouts.layouts,
        "pitches": pitches.pitches,
        "convolution": convolution.convolution,
        "index_select": index_select.index_select,
        "reorder": reorder.reorder,
        "resnet50": resnet50.resnet50,
        "1x1": pointwise.pointwise,
        "sse42": sse42.sse42,
        "tuned": tuned.tuned,
        "standard": standard.standard,
        "all_ops": standard.every_standard_op,
    }
    added = (point for point in entry_points(group="pitchspec.suites") if point.name.lower() not in ours)
    return ours | {point.name.lower(): _installed(point) for point in added}


def _installed(point: EntryPoint) -> Suite:
    def suite(seed: int) -> list[Check]:
        return derived(point, FunctionType, partial(_checks_of, seed))

    suite.__doc__ = derived(point, FunctionType, inspect.getdoc)
    return suite


def _checks_of(seed: int, suite: Suite) -> list[Check]:
    checks = list(suite(seed))
    if not all(isinstance(check, Check) for check in checks):
        raise CannotCheck("a suite must give `Check` objects")
    return checks


def checks_in(names: Sequence[str], seed: int) -> list[Check]:
    """Gives all checks of the named suites. With no names, it gives those of every suite that need no asking for."""
    known = suites()
    for name in names:
        if name.lower() not in known:
            raise CannotCheck(unknown("suite", name, known))
    chosen = dict.fromkeys(map(str.lower, names or known))
    checks = (dataclasses.replace(check, suite=name) for name in chosen for check in known[name](seed))
    return [check for check in checks if names or not check.on_request]


def check_for_case(case: Case, seed: int) -> Check:
    """The check that a suite's case line came from, set to the line's layouts and types."""
    settings, known = dict(case.settings), {str(check.name): check for check in checks_in([*suites()], seed)}
    name = str(settings.get("kernel", ""))
    check = known.get(name) or problem_check(name)
    if check is None:
        raise CannotCheck(
            unknown("kernel", name, known) if name else "this is no suite's case; give it to `check FILE`"
        )
    formats = {key: str(value).split(":") for key, value in settings.items() if str(value).count(":") == 1}
    header = dict(check.header)
    for key, part in (("dtypes", 0), ("layouts", 1)):
        header[key] = " ".join([str(header.get(key, "")), *(f"{name}={form[part]}" for name, form in formats.items())])
    return dataclasses.replace(check, header=header)
