"""Says where one buffer has two uses, and whether the kernel reads an output that it should only write."""

from collections.abc import Iterator

from pitchspec.harness.execute.compare import bits, outputs_of
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.elements import Array

_TIMEOUT = 3


def shared_buffers(plan: Plan) -> Iterator[str]:
    """Finds the shared buffers that are written, since reading through two names does no harm."""
    yield from (f"{output} shares its buffer with {source}" for output, source in plan.shared.items())
    for name, role in plan.roles.items():
        for dispatch in plan.dispatches if role != "input" else ():
            given = enumerate(dispatch.arguments or (), 1)
            sharing = [binding.parameter or str(number) for number, binding in given if binding.value == name]
            if len(sharing) > 1:
                yield f"the arguments {' and '.join(sharing)} share one buffer, that of {name}"
                break
        else:
            if role == "in_place":
                yield f"{name} is updated in place: its old content is an input, and shares its buffer"


def old_outputs_read(launcher: Launcher, plan: Plan) -> Iterator[str]:
    """Shown by an element that is written, and comes out the same twice, but otherwise over other old content."""
    plan = plan.with_settings(launch="plain", fill="noise")

    def before_and_after(name: str, clean: list[str]) -> tuple[Array, Array] | None:
        run = launcher.execute(plan, _TIMEOUT, LaunchOptions(clean=clean))
        for buffer, after in outputs_of(run.workload, run.outcome) if run.outcome else ():
            if buffer.operand == name:
                return bits(buffer.logical(buffer.memory.data)), bits(buffer.logical(after))
        return None

    for name in (name for name in plan.outputs if plan.roles[name] == "output"):
        first, again, cleaned = (before_and_after(name, clean) for clean in ([], [], [name]))
        if first and again and cleaned and (first[1] == again[1]).all():
            written = (first[0] != first[1]) | (cleaned[0] != cleaned[1])
            if (written & (first[1] != cleaned[1])).any():
                yield f"the old content of {name} is read: what the kernel writes there changes with it"
