"""One case, launched and judged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pitchspec.device.errors import Crash, Hang
from pitchspec.device.launch import Outcome
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions

from .compare import Fault, judge
from .workload import Workload

_STEPS_PER_SECOND = 5e6
"""Far below what any device does: a case gets its timeout again for this much work."""
PLAIN = LaunchOptions()


class Execution(NamedTuple):
    workload: Workload
    outcome: Outcome | None
    fault: Fault | None
    options: LaunchOptions
    other_faults: tuple[Fault, ...] = ()
    """Those with other causes than the first."""
    values_right: bool = False
    """Whether the results are right though there is a fault."""
    sanitized: bool = False
    work: int = 0
    """The sanitizer's count."""

    def preferring(self, wanted: Callable[[Fault], bool]) -> "Execution":
        """With the first fault that is wanted as its `fault`, if there is one."""
        if self.fault and self.other_faults and not wanted(self.fault):
            return self._replace(fault=next(filter(wanted, self.other_faults), self.fault))
        return self


class Launches:
    """The launches of one workload, which may be queued before their turn."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self._queued: dict[Executable, tuple[LaunchOptions, Callable[[], Outcome]]] = {}

    def queue(self, executable: Executable, options: LaunchOptions, timeout: float) -> None:
        """`timeout` is the processor time, in seconds, after which a small case counts as hanging."""
        plan, buffers = self.workload.plan, self._laid_out(executable, options).buffers
        arguments = plan, buffers, options, timeout * (1 + (plan.work + plan.span) / _STEPS_PER_SECOND)
        try:
            self._queued[executable] = options, executable.enqueue(*arguments)
        except BadLaunch:  # It is raised again in its turn.
            self._queued[executable] = options, partial(executable.launch, *arguments)

    def launched(self, executable: Executable, options: LaunchOptions, timeout: float) -> Execution:
        """Its outcome is not judged yet."""
        if executable not in self._queued or self._queued[executable][0] != options:
            self.queue(executable, options, timeout)
        if executable.queues and not options.timed_runs and "expected" not in vars(self.workload):
            executable.flush()
            self.workload.expected  # noqa: B018  (It is worked out while the kernel runs.)
        workload = self._laid_out(executable, options)
        try:
            return Execution(workload, self._queued.pop(executable)[1](), None, options)
        except (Crash, Hang, BadLaunch) as error:
            return Execution(workload, None, fault_of(error), options)

    def _laid_out(self, executable: Executable, options: LaunchOptions) -> Workload:
        """A host makes the guard bands part of its buffers, where they would hide stray reads from the sanitizer."""
        is_hiding = executable.has_host and self.workload.guarded and not options.guarded
        return self.workload.unguarded if is_hiding else self.workload

    def judged(self, executable: Executable, options: LaunchOptions, timeout: float) -> Execution:
        run = self.launched(executable, options, timeout)
        return run._replace(fault=judge(run.workload, run.outcome)) if run.outcome else run


def execute(executable: Executable, plan: Plan, timeout: float, options: LaunchOptions = PLAIN) -> Execution:
    workload = Workload(plan, executable.arithmetic, options.guarded, options.clean)
    return Launches(workload).judged(executable, options, timeout)


def fault_of(error: Crash | Hang | BadLaunch) -> Fault:
    if isinstance(error, Crash):
        return Fault("crash", f"the launch crashed: {error}", None, error.place)
    if isinstance(error, Hang):
        return Fault("hang", f"the launch did not end: {error}")
    return Fault(error.kind, str(error))
