"""Tells of what a subject passes only by a default's leniency. Cases that passed are judged again, with no launch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pitchspec.harness.execute.compare import Fault, wrong_output
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan

_MOST_ELEMENTS = 50_000


class _Stricter(NamedTuple):
    key: str
    value: str
    may_show: Callable[[Workload], bool]
    margin: float
    """A factor on the stricter bound, so that only a clear excess is told."""
    complaint: str


def _has_nan(workload: Workload) -> bool:
    arrays = [*workload.arrays.values(), *(expected.value for expected in workload.expected.values())]
    return any(np.isnan(array).any() for array in arrays if array.dtype.kind == "f" or array.itemsize == 2)


_STRICTER = (
    _Stricter("nan_policy", "propagate", _has_nan, 1, "it drops a NaN that the op heeds"),
    _Stricter(
        "operation_order",
        "as_written",
        lambda workload: workload.plan.values["data"] in ("offset", "far"),
        4,
        "on data far from zero it loses digits to cancellation that the op's own order of operations keeps",
    ),
)


class Leniency:
    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self._smallest: dict[_Stricter, tuple[Plan, Fault]] = {}

    def add(self, run: Execution) -> None:
        workload, plan = run.workload, run.workload.plan
        for rule in _STRICTER if run.outcome and plan.span <= _MOST_ELEMENTS else ():
            known = rule in self._smallest and _size(self._smallest[rule][0]) <= _size(plan)
            if known or getattr(workload.arithmetic, rule.key) == rule.value or not rule.may_show(workload):
                continue
            changes: dict[str, Any] = {rule.key: rule.value, "tolerance": rule.margin * workload.arithmetic.tolerance}
            expected = plan.expect(workload.arrays, replace(workload.arithmetic, **changes))
            assert run.outcome
            if fault := wrong_output(workload, run.outcome, expected):
                self._smallest[rule] = plan, fault

    def warnings(self) -> Iterator[str]:
        for rule, (plan, fault) in self._smallest.items():
            flag = f"--{rule.key.replace('_', '-')} {rule.value}"
            yield (
                f"{rule.complaint}, which `{rule.key}: {rule.value}` makes a fault: {fault.message}. "
                f"To see it, add {flag} --case '{self._space.case(plan)}'"
            )


def _size(plan: Plan) -> tuple[int, int]:
    return sum(tensor.count for tensor in plan.tensors.values()), plan.span
