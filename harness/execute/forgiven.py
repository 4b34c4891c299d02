"""What OpenCL leaves undefined and a GPU lets pass. Where a host believes in a GPU, that is only a warning."""

from collections.abc import Hashable, Sequence

from pitchspec.device.causes import Cause
from pitchspec.device.launch import Report
from pitchspec.device.layer.stand_in import StandIn

_IN_LOCK_STEP = (Cause.race_in_lock_step, Cause.shuffle_from_idle_lane, Cause.scattered_block_read)
"""A GPU's lanes run in step, idle ones keep their registers, and a block read takes the first lane's address."""


class Forgiven:
    def __init__(self, gpu: StandIn | None) -> None:
        self._causes: set[Cause] = {*_IN_LOCK_STEP, Cause.partial_block_read} if gpu else set()
        self.warnings: dict[Hashable, str] = {}

    def causes_in(self, reports: Sequence[Report]) -> set[Cause]:
        """Gives those that may spoil the results anywhere but on a GPU."""
        return self._causes.intersection(_IN_LOCK_STEP, [report.cause for report in reports])

    def others(self, reports: Sequence[Report], kernel: str) -> list[Report]:
        """Gives the reports that are not forgiven, and keeps a warning for each cause of the rest."""
        forgiven = [report for report in reports if report.cause in self._causes]
        for report in forgiven:
            warning = f"{report.text}, which a GPU may forgive: {report.source}"
            self.warnings.setdefault((kernel, report.cause, report.name), warning)
        return [report for report in reports if report.cause not in self._causes]
