"""The conformance suites. A suite is a function from a seed to the checks that it is made of."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from pitchspec.device.errors import CannotCheck
from pitchspec.reference.errors import unknown
from pitchspec.reference.selection import Problem

from ..case import Case
from ..tasks import Check

Suite = Callable[[int], Iterable[Check]]


def suites() -> dict[str, Suite]:
    return {}


def checks_in(names: Sequence[str], seed: int) -> list[Check]:
    """Of the named suites, or of all."""
    known = suites()
    for name in names:
        if name.lower() not in known:
            raise CannotCheck(unknown("suite", name, known))
    return [check for name in dict.fromkeys(names or known) for check in known[name.lower()](seed)]


def checks_for_problems(problems: Sequence[Problem]) -> list[Check]:
    raise NotImplementedError


def check_for_case(case: Case, seed: int) -> Check:
    """The check that a suite's case line came from, set to the line's layouts and types."""
    settings, known = dict(case.settings), {str(check.name): check for check in checks_in((), seed)}
    name = str(settings.get("kernel", ""))
    if name not in known:
        raise CannotCheck(
            unknown("kernel", name, known) if name else "this is no suite's case; give it to `check FILE`"
        )
    formats = {key: str(value).split(":") for key, value in settings.items() if str(value).count(":") == 1}
    header = dict(known[name].header)
    for key, part in (("dtypes", 0), ("layouts", 1)):
        header[key] = " ".join([str(header.get(key, "")), *(f"{name}={form[part]}" for name, form in formats.items())])
    return dataclasses.replace(known[name], header=header)
