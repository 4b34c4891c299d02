"""A size of 0, for a library, which may decline it. A kernel file gets one only where its header lists it."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search.detector import Context, Detector


def _cases(context: Context) -> Iterator[Plan]:
    space = context.generator.space
    starts = itertools.islice(context.drawn((300,), 0.7), 1, None)
    for key, start in zip(space.sizes * 2, starts, strict=False):
        if (plan := space.valid({**start.values, key: 0})) and _is_defined(context, plan):
            yield plan


def _is_defined(context: Context, plan: Plan) -> bool:
    """The greatest of no numbers is not defined, nor is their mean. A routine's own code may refuse the case too."""
    with (
        suppress(CannotCheck, Unfit, ArithmeticError, IndexError, ValueError),
        warnings.catch_warnings(action="ignore"),
    ):
        expected = Workload(plan, context.executor.launcher.arithmetic).expected
        return all(np.isfinite(each.value).all() for each in expected.values()) and context.takes(plan)
    return False


DETECTOR = Detector(
    _cases,
    lambda examples: max(2, min(0.04 * examples, 12)),
    order=95,
    applies=lambda context: context.subject.may_be_empty,
    if_empty="",
    grows=True,
)
