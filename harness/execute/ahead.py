"""Cases that are launched before their turn, so that the device works while the harness does."""

from collections.abc import Hashable
from contextlib import suppress

from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, LaunchOptions

from .execution import PLAIN, Execution, Started, finish, start

_MOST_ELEMENTS = 2**22
"""In the longest buffers of all that are ahead."""


class Ahead:
    """A case is judged in its turn and by the same steps, so a verdict never depends on what was ahead."""

    def __init__(self) -> None:
        self._started: dict[Hashable, Started] = {}
        self._elements = 0

    def start(self, executable: Executable, plan: Plan, timeout: float, options: LaunchOptions) -> None:
        if executable.queues and plan.key not in self._started and self._elements + plan.span <= _MOST_ELEMENTS:
            with suppress(CannotCheck, Unfit):  # It happens again in its turn.
                self._started[plan.key] = start(executable, plan, timeout, options)
                self._elements += plan.span

    def execute(self, executable: Executable, plan: Plan, timeout: float, options: LaunchOptions = PLAIN) -> Execution:
        if started := self._started.pop(plan.key, None):
            self._elements -= plan.span
        if not (started and started.executable is executable and started.options == options):
            started = start(executable, plan, timeout, options)
        return finish(started, timeout)
