"""Varies a shrunk case, one setting at a time, to say what its fault needs. Every statement rests on a launch."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import WIDTH, WIDTHS, Values
from pitchspec.harness.model.plan import Plan

from .retester import Retester

_SEEDS = 8
_LEAST_SCAN = 24
_MOST_SCANNED = 128
_LONGEST_CHALLENGE = 200_000


class _Rule(NamedTuple):
    """What a size must be for the case to fail."""

    text: str
    allows: Callable[[int], bool]
    is_least: bool = False


def failure_conditions(
    retester: Retester, plan: Plan, costly: bool, failed: Sequence[Plan], by_timing: bool, is_brief: bool
) -> Iterator[str]:
    """`failed` are the cases that failed before, the first one first. No rule may go against one of them.

    A fault that is there `by_timing`, as a race is, may go unseen in a case that has it. If it `is_brief`, few
    sets of data are tried, and no size is scanned.
    """
    space, values = retester.space, plan.values
    seeds = range(values["seed"], values["seed"] + (1 if costly else 2 if is_brief else _SEEDS))

    def failures(changes: Values) -> Iterator[bool | None]:
        for seed in seeds:
            tried = retester.attempt({**values, "seed": seed, **changes})
            yield None if tried is None else tried[1] is not None

    def passes(key: str, value: object) -> bool | None:
        """Two sets of data are enough, since the case itself fails on every one."""
        verdict = next((fails for fails in itertools.islice(failures({key: value}), 2) if fails is not False), False)
        return None if verdict is None else not verdict

    def holds_elsewhere(key: str, rule: _Rule) -> bool:
        """The rule was read off one size of a small case. It must hold in those that failed, and in larger ones."""
        if (by_timing and not rule.is_least) or not all(rule.allows(other.values[key]) for other in failed):
            return False
        ruled_out = [size for size in range(1, _MOST_SCANNED) if not rule.allows(size)]
        manner = {name: values[name] for name in ("launch", "build", WIDTH)}
        larger: list[Values] = [{**values, **{size: 2 * values[size] for size in space.sizes}}]
        larger += [{**values, size: 17 * values[size]} for size in space.sizes if size != key and not costly]
        larger += [{**failed[0].values, **manner}] if failed[0].span <= _LONGEST_CHALLENGE else []
        challenges = (retester.attempt({**other, key: size}) for other in larger for size in ruled_out[:3:2])
        return not any(tried and tried[1] for tried in challenges)

    if retester.executor.any_width and (right := [w for w in WIDTHS if w != values[WIDTH] and passes(WIDTH, w)]):
        yield (
            f"passes at a sub-group width of {', '.join(map(str, right))}, and fails at {values[WIDTH]}. The kernel "
            "asks for no width, so a device may give it any; `sub_group_size` declares one"
        )
    kind, kinds = values["data"], space.subject.data
    if kind != "integers" and "integers" in kinds and set(failures({"data": "integers"})) == {False}:
        yield f"passes on small whole numbers; this case has data={kind}"
    # Small whole numbers cancel now and then, which would blur the picture.
    if kind == "integers" and not costly and "reals" in kinds and all(failures({"data": "reals"})):
        values = {**values, "data": "reals"}
    if (outcomes := list(failures({}))).count(False):
        yield f"it needs particular values: it fails on {outcomes.count(True)} of {len(outcomes)} sets of data"
        yield from _type_limits(plan)
        return
    for key, setting in (space.paddings | space.shaping).items():
        if values[key] != setting.default and key not in space.sizes and passes(key, setting.default):
            without = (
                f"without {_view_named(space, plan, key)}" if key in space.paddings else f"with {key}={setting.default}"
            )
            yield f"passes {without}"
    if limits := list(_type_limits(plan)):
        yield from limits
    elif not is_brief:
        # Sizes that the shrinking could not bring to 1 come first, while there is budget.
        for key in sorted(space.sizes, key=lambda key: values[key] == 1):
            yield from _size_rule(space, key, values[key], passes, holds_elsewhere)


def _view_named(space: CaseSpace, plan: Plan, key: str) -> str:
    operand, side, axis, *_ = (*key.split("."), "")
    return f"{side} {plan.axis_names(operand).get(axis, axis)} padding of {operand}" if axis else space.named(key)


def _type_limits(plan: Plan) -> Iterator[str]:
    """A case that stays large after shrinking mostly stops at most one row past the limit of a narrow type."""
    for name, tensor in plan.tensors.items():
        if near := [bits for bits in (15, 16, 24, 31) if 2**bits <= tensor.span <= 2 ** (bits + 1)]:
            yield f"it shrank no further than a buffer of {tensor.span} elements for {name}, which reaches 2^{near[-1]}"


def _size_rule(
    space: CaseSpace,
    key: str,
    size: int,
    passes: Callable[[str, int], bool | None],
    holds: Callable[[str, _Rule], bool],
) -> Iterator[str]:
    if size > _MOST_SCANNED:
        if passes(key, size - 1):
            yield f"passes with {key}={size - 1}, one less"
    elif size > 1 or any(passes(key, other) for other in (2, 4, 16, 32, 64)):
        reach = max(_LEAST_SCAN, 2 * size + 2, *(2 * block for _, block in space.blocks))
        sizes = range(1, min(reach, _MOST_SCANNED) + 1)
        verdicts = {other: verdict for other in sizes if (verdict := passes(key, other)) is not None} | {size: False}
        if (rule := _pattern(verdicts)) and holds(key, rule):
            tried = f"tried {len(verdicts)} values up to {max(verdicts)}, with the rest as in this case"
            yield f"fails only when {rule.text.format(space.named(key))} ({tried})"


def _pattern(passed: Mapping[int, bool]) -> _Rule | None:
    """The simplest rule that every verdict bears out."""
    failing = {size for size, passes in passed.items() if not passes}
    if len(failing) == len(passed):
        return None
    least, most = min(failing), max(failing)
    if all(size in failing for size in passed if size >= least):
        return _Rule(f"{{}} is at least {least}", lambda size: size >= least, is_least=True)
    if len(passed) < 8:
        return None
    if all(size in failing for size in passed if size <= most):
        return _Rule(f"{{}} is at most {most}" if most > 1 else "{} is 1", lambda size: size <= most)
    return next(filter(None, (_by_remainder(passed, failing, block) for block in range(2, max(passed) // 2 + 1))), None)


def _by_remainder(passed: Mapping[int, bool], failing: set[int], block: int) -> _Rule | None:
    remainders, least = {size % block for size in failing}, min(failing)
    if not all((size % block in remainders) != passes for size, passes in passed.items() if size >= least):
        return None
    start = least if any(size % block in remainders for size in passed if size < least) else 1
    if remainders == set(range(1, block)):
        kind = "not a multiple"
    elif remainders == {0}:
        kind = "a multiple"
    elif len(remainders) < 5:
        kind = f"{', '.join(map(str, sorted(remainders)))} more than a multiple"
    elif 0 not in remainders and max(failing) > block:
        return _Rule(f"{{}} is not a multiple of {block}, though not always then", lambda size: size % block != 0)
    else:
        return None
    above = f"at least {start} and " if start > 1 else ""
    return _Rule(f"{{}} is {above}{kind} of {block}", lambda size: size >= start and size % block in remainders)
