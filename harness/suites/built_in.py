"""Checks of the kernels that ship in `device/kernels`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pitchspec.device import KERNEL_FOLDER
from pitchspec.harness.model.case import Case, Values
from pitchspec.harness.runs.tasks import Check

ONE_BUILD = ("shapes", "edges", "repeat", "pages")
"""The detectors that cost no build beyond the search's own. A kernel's further variants get only these."""


def built_in(
    name: str, kernel: str, share: float = 1.0, detectors: Sequence[str] = (), cases: Sequence[Case] = (), **header: str
) -> Check:
    path = KERNEL_FOLDER / f"{kernel}.cl"
    return Check(path=path, name=name, header=header, cases=cases, share=share, detectors=detectors)


def beginning_with(check: Check, op: str, settings: Iterable[Values]) -> Check:
    return replace(check, first_cases=[Case(op, tuple(each.items())) for each in settings])
