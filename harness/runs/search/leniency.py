"""Tells of what a subject passes only by a default's leniency. Cases that passed are judged again, more strictly."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pitchspec.harness.diagnose.data_shrinker import DataShrinker
from pitchspec.harness.diagnose.retester import Retester
from pitchspec.harness.diagnose.shrinker import Shrinker
from pitchspec.harness.execute.compare import Fault, wrong_output
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan

_MOST_ELEMENTS = 50_000
_SHRINKING_BUDGET = 120


class _Stricter(NamedTuple):
    key: str
    value: str
    may_show: Callable[[Workload], bool]
    margin: float
    """A factor on the stricter bound, so that only a clear excess is told."""
    complaint: str

    def judge(self, run: Execution) -> Fault | None:
        workload, arithmetic = run.workload, run.workload.arithmetic
        if run.fault or not run.outcome or getattr(arithmetic, self.key) == self.value:
            return None
        if workload.plan.span > _MOST_ELEMENTS or not self.may_show(workload):
            return None
        changes: dict[str, Any] = {self.key: self.value, "tolerance": self.margin * arithmetic.tolerance}
        expected = workload.plan.expect(workload.arrays, replace(arithmetic, **changes))
        return wrong_output(workload, run.outcome, expected)


def _has_nan(workload: Workload) -> bool:
    arrays = [*workload.arrays.values(), *(expected.value for expected in workload.expected.values())]
    return any(np.isnan(array).any() for array in arrays if array.dtype.kind == "f" or array.itemsize == 2)


_STRICTER = (
    _Stricter("nan_policy", "propagate", _has_nan, 1, "it drops a NaN where the op does not"),
    _Stricter(
        "operation_order",
        "as_written",
        lambda workload: workload.plan.values["data"] in ("offset", "far"),
        4,
        "on data far from zero it suffers cancellation, which the op's own order of operations avoids",
    ),
)


class Leniency:
    def __init__(self, space: CaseSpace, executor: Executor) -> None:
        self._space, self._executor = space, executor
        self._found: dict[_Stricter, tuple[Plan, Fault]] = {}

    def add(self, run: Execution) -> tuple[Plan, Fault] | None:
        """Take a case that passed. Returns a true fault, should one turn up while a warning's case is shrunk."""
        for rule in _STRICTER:
            if rule not in self._found and (fault := rule.judge(run)):
                retester = Retester(self._space, self._executor, _SHRINKING_BUDGET, rule.judge)
                small = Shrinker(retester, run.workload.plan, fault).shrink()
                retester.budget = _SHRINKING_BUDGET
                self._found[rule] = DataShrinker(retester, *small).shrink()
                if retester.first_fault:
                    return retester.first_fault
        return None

    def warnings(self) -> Iterator[str]:
        for rule, (plan, fault) in self._found.items():
            flag = f"--{rule.key.replace('_', '-')} {rule.value}"
            yield (
                f"{rule.complaint}: {fault.message}. "
                f"`{rule.key}: {rule.value}` makes that a fault: try {flag} --case '{self._space.case(plan)}'"
            )
