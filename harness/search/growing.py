"""Cases whose offsets pass a power of two: some by padding, which costs no arithmetic, and some by their sizes."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

from pitchspec.device.errors import Unfit
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.layouts.layout import round_up

from .detector import Context

_MAX_STEPS = 2**30
_STEPS_PER_SECOND = 2**30 / 1.5
"""The rate by which a probe's time stands in for its steps, where there is no sanitizer to count them."""
_MAX_PAIRS = 6
_SHARES = (256, 64, 16)
"""The fractions of a size at which its cost is probed first."""
_LIGHT = (300,)


class ProbeFailed(Exception):
    """A launch that was only a probe went wrong."""

    def __init__(self, plan: Plan, fault: Fault) -> None:
        super().__init__(fault.message)
        self.plan, self.fault = plan, fault


def in_turns(*sources: Iterator[Plan]) -> Iterator[Plan]:
    return (plan for plans in itertools.zip_longest(*sources) for plan in plans if plan)


def light_cases(context: Context, salt: str) -> Iterator[Plan]:
    """Gives cases to be grown. Whole numbers keep even the longest sum exact.

    Those with several outputs come first. A grid may leave no light case that has them, so the others follow.
    """

    def light() -> Iterator[Plan]:
        return itertools.islice(context.drawn(_LIGHT, 0.5, salt, data=["integers"]), 1, 200)

    is_total = all(plan.first_output.count == 1 for plan in context.generator.solver.samples)
    yield from (plan for plan in light() if plan.work > 1 and (is_total or plan.first_output.count > 1))
    yield from light()


def by_padding(context: Context, limit: int) -> Iterator[Plan]:
    """Pads each tensor: lower padding takes all its elements past `limit`, and upper padding, by a pitch, some."""
    generator, space, starts = context.generator, context.generator.space, light_cases(context, "padding")
    for side, operand in itertools.product(("lower", "upper"), space.subject.op.operands):
        keys = [key for key in space.paddings if key.startswith(f"{operand.name}.{side}.")]
        for start in itertools.islice(starts, 3 if keys else 0):
            if found := next(_padded(generator, start, operand.name, keys, limit), None):
                yield found
                break
    for key in (key for key in space.paddings if key.endswith(".offset") and limit < 2**28):
        moved = (
            space.valid({**start.values, key: round_up(limit + limit // 20, 64)})
            for start in itertools.islice(starts, 3)
        )
        yield from itertools.islice(filter(None, moved), 1)


def _padded(generator: Generator, start: Plan, name: str, keys: list[str], limit: int) -> Iterator[Plan]:
    if name not in start.tensors:
        return
    tensor = start.tensors[name]
    for key in sorted(keys, key=lambda key: tensor.pitches[key.rpartition(".")[2]]):
        axis = key.rpartition(".")[2]
        near, far = (generator.space.valid({**start.values, key: 64 * n}) for n in (1, 2))
        offset_of = _first if ".lower." in key else _last
        if near and far and (growth := offset_of(far, name) - offset_of(near, name)) > 0:
            amount = 64 * math.ceil(limit * 1.05 / growth) + (tensor.definition.multiples[axis] == 1)
            plan = generator.space.valid({**start.values, key: amount})
            if plan and offset_of(plan, name) > limit and plan.span < limit * (4 if limit < 2**30 else 1.7):
                yield plan


def _first(plan: Plan, name: str) -> int:
    return plan.tensors[name].offset()


def _last(plan: Plan, name: str) -> int:
    tensor = plan.tensors[name]
    return tensor.offset(**{axis: size - 1 for axis, size in tensor.sizes.items()})


def compiled_sizes(generator: Generator, executor: Executor) -> list[str]:
    """Names the sizes that are compiled in. Such a one may be an array's length, which cannot grow at will."""
    subject, sizes, compiled = generator.space.subject, generator.space.sizes, executor.launcher.compiled
    if compiled is None:
        return sizes
    flags = {operand.flag for operand in subject.op.operands}
    behind = generator.solver.settings_behind(subject.constants_behind(compiled) - flags)
    return [key for key in sizes if key in behind]


def by_sizes(context: Context, limit: int) -> Iterator[Plan]:
    """Grows each size alone past `limit`, and then pairs until their product is."""
    limitations, starts = context.executor.limitations, light_cases(context, "sizes")
    space, tied = context.generator.space, compiled_sizes(context.generator, context.executor)
    if tied:
        limitations.add(
            LimitationKind.large_sizes,
            f"these sizes are compiled in, so none was grown alone past 2^16: {', '.join(tied)}",
        )
    groups: list[tuple[str, ...]] = [(key,) for key in space.sizes if key not in tied and limit <= 2**16]
    pairs = [*itertools.pairwise(reversed(space.sizes)), *itertools.combinations(space.sizes, 2)]
    groups += [*dict.fromkeys(tuple(sorted(pair)) for pair in pairs)][: _MAX_PAIRS if limit <= 2**16 else 3]
    for keys, start in zip(groups or [(key,) for key in space.sizes], starts, strict=False):
        plan = grown(context, start, keys, limit, limitations)
        plan = plan or (None if keys[1:] else grown(context, start, keys * 2, limit))  # It may be a square's side.
        large = plan and max(math.prod(shape.values()) for shape in plan.shapes.values()) > limit
        if plan and large and (len(keys) > 1 or is_quick(context, plan, keys[0], limitations)):
            yield plan


def solved(context: Context, values: Values) -> Plan | None:
    """Gives a case with about these values, as far as the op and the precondition let it have them."""
    plan = context.generator.space.repaired(values)
    return plan and context.generator.solver.solved(plan)


def grown(
    context: Context, start: Plan, keys: tuple[str, ...], limit: int, limitations: Limitations | None = None
) -> Plan | None:
    """Grows some sizes until their product is past `limit`.

    Paddings, and then the other settings, are given up for as long as the case is heavier than it must be.
    The sizes that make a step of a large pitch are given up last.
    """
    space, side = context.generator.space, math.ceil((1.1 * limit) ** (1 / len(keys))) | 1
    others = [key for key, setting in space.shaping.items() if setting.open and key not in keys]
    values = {**start.values, **dict.fromkeys(keys, side)}
    stepping = _stepping(space, values, [key for key in others if key in space.sizes], limit)
    values |= {key: max(2, values[key]) for key in stepping}
    least = {key: space.defaults[key] for key in (*space.paddings, *others)}
    most_span, most_work = (24 * limit if limit <= 2**16 else max(2 * limit, 2**22)), max(4 * limit, 2**23)
    for dropped in ([], list(space.paddings), [key for key in least if key not in space.sizes]):
        plan = solved(context, values | {key: least[key] for key in dropped})
        if plan and plan.span <= most_span and plan.work <= 4 * limit:
            return plan
    for count in range(len(stepping), -1, -1):
        plan = solved(context, values | least | dict.fromkeys(stepping[:count], 2))
        if plan and plan.span <= most_span * (5 if limit <= 2**16 else 1) and plan.work <= most_work:
            return plan
    if plan and limitations and len(keys) == 1:
        limitations.add(LimitationKind.large_sizes, f"a case with {keys[0]}={side} is too heavy to run")
    return None


def _stepping(space: CaseSpace, values: Values, sizes: list[str], limit: int) -> list[str]:
    """Names the sizes that must be 2 or more, for each tensor's innermost axis with a pitch past `limit` to be used."""
    dense = {**values, **{key: space.defaults[key] for key in space.paddings}}
    wide = space.repaired(dense | dict.fromkeys(sizes, 2))
    doubled = {key: space.repaired(dense | dict.fromkeys(sizes, 1) | {key: 2}) for key in sizes}
    found: list[str] = []
    for name, tensor in wide.tensors.items() if wide else ():
        far = [axis for axis, pitch in tensor.pitches.items() if pitch > limit and tensor.sizes.get(axis, 1) > 1]
        if axis := min(far, key=tensor.pitches.__getitem__, default=None):
            found += [key for key, plan in doubled.items() if plan and plan.tensors[name].sizes[axis] > 1][:1]
    return list(dict.fromkeys(found))


def is_quick(
    context: Context, plan: Plan, key: str, limitations: Limitations | None = None, most_steps: int = _MAX_STEPS
) -> bool:
    """A sound kernel may take quadratic time along an axis. Smaller cases foretell that, and are judged too."""
    size, steps = plan.values[key], math.inf
    for share, next_share in itertools.pairwise((*_SHARES, 1)):
        smaller = solved(context, {**plan.values, key: max(1, size // share)})
        if smaller is None or not context.takes(smaller):
            continue
        try:
            run = context.executor.run(smaller, 10, timed_runs=2)
        except Unfit:
            return True  # The case itself will say why it cannot run.
        if (fault := run.preferring(partial(context.is_new, smaller)).fault) and context.is_new(smaller, fault):
            raise ProbeFailed(smaller, fault)
        if not run.outcome:
            return False
        before, steps = steps, run.work or (min(run.outcome.seconds, default=0) + 1e-5) * _STEPS_PER_SECOND
        growth = min(64, max(4, steps / before))  # For each factor of 4 in the size.
        if steps * growth ** math.log(share / next_share, 4) > most_steps:
            reason = f"the kernel is too slow for a long {key}, which was grown to {smaller.values[key]} only"
            (limitations or Limitations()).add(LimitationKind.large_sizes, reason)
            return False
    return True
