"""One case, launched once and judged."""

from typing import NamedTuple

from pitchspec.device.errors import Crash, Hang
from pitchspec.device.launch import Outcome
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions

from .compare import Fault, judge
from .workload import Workload

_STEPS_PER_SECOND = 5e6
"""Far below what any device does: a case gets its timeout again for this much work."""
_PLAIN = LaunchOptions()


class Execution(NamedTuple):
    workload: Workload
    outcome: Outcome | None
    fault: Fault | None
    options: LaunchOptions


def execute(executable: Executable, plan: Plan, timeout: float, options: LaunchOptions = _PLAIN) -> Execution:
    """`timeout` is the processor time, in seconds, after which a small case counts as hanging."""
    workload = Workload(plan, executable.arithmetic, options.guarded, options.clean)
    seconds = timeout * (1 + (plan.work + plan.span) / _STEPS_PER_SECOND)
    meanwhile = None if options.timed_runs else lambda: workload.expected
    try:
        outcome = executable.launch(plan, workload.buffers, options, seconds, meanwhile)
    except Crash as error:
        return Execution(workload, None, Fault("crash", f"the launch crashed: {error}"), options)
    except Hang as error:
        return Execution(workload, None, Fault("hang", f"the launch did not end: {error}"), options)
    except BadLaunch as error:
        return Execution(workload, None, Fault(error.kind, str(error)), options)
    return Execution(workload, outcome, judge(workload, outcome), options)
