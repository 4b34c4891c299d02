"""Each case again over other old memory, which must change no bit, and then in other work-groups if those are free."""

import numpy as np

from pitchspec.device.errors import Unfit
from pitchspec.harness.execute.compare import Fault, bits, marks, outputs_of, whereabouts
from pitchspec.harness.execute.execution import Execution, LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.execute.method import Method
from pitchspec.harness.model.case import FILLS
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.search.detector import Detector


class Repeat(Method):
    def followed_up(self, first: Execution, device: Launcher, timeout: float) -> Execution:
        if first.fault:
            return first
        plan, limit = first.workload.plan, device.limitations.add
        fill = FILLS[(FILLS.index(plan.values["fill"]) + 1) % len(FILLS)]
        second = device.execute(plan.with_settings(fill=fill), timeout)
        if second.fault:
            return second
        if any(build.code.uses_atomics for build in first.builds):
            limit(
                LimitationKind.atomics,
                "atomic functions may add in any order, so two launches were not compared bit for bit",
            )
        elif fault := _difference(first, second):
            return second._replace(fault=fault)
        try:
            third = device.execute(plan, timeout, LaunchOptions(other_groups=True)) if first.other_groups else first
        except Unfit:
            limit(LimitationKind.cases_not_run, "the device refused some of the local sizes to be tried")
            return first
        if third.fault:
            return third._replace(fault=third.fault._replace(message=f"{first.other_groups}: {third.fault.message}"))
        return first


def _difference(first: Execution, second: Execution) -> Fault | None:
    assert first.outcome and second.outcome
    pairs = zip(outputs_of(first.workload, first.outcome), outputs_of(second.workload, second.outcome), strict=True)
    for (buffer, before), (_, after) in pairs:
        one, other = buffer.logical(before), buffer.logical(after)
        differs = (bits(one) != bits(other)) & ~(np.isnan(one) & np.isnan(other))
        if differs.any():
            offsets = buffer.tensor.offsets()[differs]
            message = (
                f"two launches with the same inputs disagree at {whereabouts(buffer, int(offsets[0]))}: "
                f"{one[differs][0]!s}, then {other[differs][0]!s}"
            )
            return Fault("unrepeatable", message, marks(buffer, offsets))
    return None


DETECTOR = Detector(
    lambda context: context.drawn(launch=["repeat"]),
    lambda n: 0.03 * n,
    order=60,
    is_blind=True,
    methods={"repeat": Repeat},
)
