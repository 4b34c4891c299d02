"""How a launch under the sanitizer can end early."""

from collections.abc import Sequence

from pitchspec.device.errors import Unfit
from pitchspec.device.launch import Report


class WorkLimit(Unfit):
    """The launch used up its `max_work`, as it will on any machine."""

    def __init__(self, message: str, reports: Sequence[Report] = ()) -> None:
        super().__init__(message)
        self.reports = list(reports)
        """What had been found by then."""
