"""Tells of a subject that passes only since a NaN may be dropped. Cases that passed are judged again, with none."""

from collections.abc import Iterator
from dataclasses import replace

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


def _dropped_nan(run: Execution) -> Fault | None:
    workload, arithmetic = run.workload, run.workload.arithmetic
    if run.fault or not run.outcome or arithmetic.nan_policy == "propagate":
        return None
    if workload.plan.span > _MOST_ELEMENTS or not _has_nan(workload):
        return None
    expected = workload.expected_of(replace(arithmetic, nan_policy="propagate"))
    return wrong_output(workload, run.outcome, expected)


def _has_nan(workload: Workload) -> bool:
    arrays = [*workload.arrays.values(), *(expected.value for expected in workload.expected.values())]
    return any(np.isnan(array).any() for array in arrays if array.dtype.kind == "f" or array.itemsize == 2)


class DroppedNans:
    def __init__(self, space: CaseSpace, executor: Executor) -> None:
        self._space, self._executor = space, executor
        self._found: tuple[Plan, Fault] | None = None

    def add(self, run: Execution) -> tuple[Plan, Fault] | None:
        """Take a case that passed. Returns a true fault, should one turn up while a warning's case is shrunk."""
        if self._found or not (fault := _dropped_nan(run)):
            return None
        retester = Retester(self._space, self._executor, _SHRINKING_BUDGET, _dropped_nan)
        small = Shrinker(retester, run.workload.plan, fault).shrink()
        retester.budget = _SHRINKING_BUDGET
        self._found = DataShrinker(retester, *small).shrink()
        return retester.first_fault

    def warnings(self) -> Iterator[str]:
        if self._found:
            plan, fault = self._found
            yield (
                f"it drops a NaN where the op does not: {fault.message}. `nan_policy: propagate` makes that a fault: "
                f"try --nan-policy propagate --case '{self._space.case(plan)}'"
            )
