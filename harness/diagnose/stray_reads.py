"""Finds the line of a read that leaves an operand but not its buffer, so that the sanitizer says nothing of it."""

import numpy as np

from pitchspec.harness.execute.compare import Fault, bits, outputs_of
from pitchspec.harness.execute.execution import Execution

from .retester import Retester

_GROWTH = (16, 128)


def stray_read(retester: Retester, run: Execution) -> tuple[str, Fault] | None:
    """Gives a longer size, as in a case line, with which the read goes outside, and the sanitizer's fault there."""
    plan, space = run.workload.plan, retester.space
    if not (run.fault and run.fault.kind == "wrong_value" and not run.fault.source and _shows_poison(run)):
        return None
    for times in _GROWTH:
        for key in sorted(space.sizes, key=lambda key: plan.values[key] == 1):
            tried = retester.attempt({**plan.values, key: times * plan.values[key]})
            if tried and tried[1] and tried[1].source and tried[1].kind in ("invalid_read", "wrong_value"):
                return f"{key}={tried[0].values[key]}", tried[1]
    return None


def _shows_poison(run: Execution) -> bool:
    """A NaN that arithmetic makes has no payload, and one that lay in memory keeps its own."""
    if not run.outcome or run.workload.plan.values["data"] not in ("integers", "reals"):
        return False
    for buffer, after in outputs_of(run.workload, run.outcome):
        if (element := buffer.tensor.element).is_float:
            found = np.ascontiguousarray(buffer.logical(after))
            if (bits(found)[np.isnan(found)] % 2 ** (element.precision.nmant - 1)).any():
                return True
    return False
