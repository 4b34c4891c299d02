"""One case, launched once and judged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck, Crash, Hang, Unsupported
from pitchspec.device.groups import POISONS
from pitchspec.device.launch import Outcome
from pitchspec.device.notes import Flag, Misuse, Notes
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions

from .compare import Fault, judge
from .workload import Workload

MISUSE = "undefined_sub_group_use"
_STEPS_PER_SECOND = 5e6
"""Far below what any device does: a case gets its timeout again for this much work."""
PLAIN = LaunchOptions()


class Execution(NamedTuple):
    workload: Workload
    outcome: Outcome | None
    fault: Fault | None
    options: LaunchOptions


class Started(NamedTuple):
    """A case that is laid out, and whose launch is queued."""

    executable: Executable
    workload: Workload
    options: LaunchOptions
    wait: Callable[[], Outcome]


def start(executable: Executable, plan: Plan, timeout: float, options: LaunchOptions = PLAIN) -> Started:
    """`timeout` is the processor time, in seconds, after which a small case counts as hanging."""
    workload = Workload(plan, executable.arithmetic, options.guarded, options.clean)
    seconds = timeout * (1 + (plan.work + plan.span) / _STEPS_PER_SECOND)
    try:
        wait = executable.enqueue(plan, workload.buffers, options, seconds)
    except BadLaunch:  # It is raised again when the case's turn comes.
        wait = partial(executable.launch, plan, workload.buffers, options, seconds)
    return Started(executable, workload, options, wait)


def execute(executable: Executable, plan: Plan, timeout: float, options: LaunchOptions = PLAIN) -> Execution:
    return finish(start(executable, plan, timeout, options), timeout)


def finish(started: Started, timeout: float) -> Execution:
    executable, options, run = started.executable, started.options, _judged(started)
    notes = run.outcome.notes if run.outcome else Notes()
    if Flag.other_pixel in notes.flags:
        raise Unsupported("block reads and writes are not emulated for an image of this format")
    if misuse := notes.undefined_behaviour:
        return run._replace(fault=Fault(MISUSE, misuse.text, None, misuse.line))
    if (misuse := notes.undefined_value) and not options.timed_runs:
        run = _with_other_poisons(executable, run, timeout, misuse)
    if run.fault and Flag.guessed in notes.flags:
        raise CannotCheck("lanes wait at different shuffles within a loop, and the emulation cannot tell their order")
    return run


def _with_other_poisons(executable: Executable, run: Execution, timeout: float, misuse: Misuse) -> Execution:
    """An undefined value is at fault if the verdict, or a wrong output, changes with it."""
    plan, options = run.workload.plan, run.options
    runs = [run, *(_judged(start(executable, plan, timeout, options._replace(undefined=word))) for word in POISONS[1:])]
    wrong = next((each for each in runs if each.fault), run)
    if not wrong.fault or len({each.fault and each.fault.message for each in runs}) == 1:
        return wrong
    if executable.has_host and wrong.outcome and Flag.absent in wrong.outcome.notes.flags:
        wrong.outcome.needs_lock_step = True  # On a GPU an idle lane's registers keep their values.
        return wrong
    message = f"{misuse.text}, and its undefined result is used: {wrong.fault.message}"
    return wrong._replace(fault=Fault(MISUSE, message, wrong.fault.marks, misuse.line))


def fault_of(error: Crash | Hang | BadLaunch) -> Fault:
    if isinstance(error, Crash):
        return Fault("crash", f"the launch crashed: {error}", None, error.place)
    if isinstance(error, Hang):
        return Fault("hang", f"the launch did not end: {error}")
    return Fault(error.kind, str(error))


def _judged(started: Started) -> Execution:
    executable, workload, options, wait = started
    if executable.queues and not options.timed_runs and "expected" not in vars(workload):
        executable.flush()
        workload.expected  # noqa: B018  (It is worked out while the kernel runs.)
    try:
        outcome = wait()
    except (Crash, Hang, BadLaunch) as error:
        return Execution(workload, None, fault_of(error), options)
    return Execution(workload, outcome, judge(workload, outcome), options)
