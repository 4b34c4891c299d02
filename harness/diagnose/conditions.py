"""Varies a shrunk case, one setting at a time, to say what its fault needs. Every statement rests on a launch."""

import itertools
from collections.abc import Callable, Iterator, Mapping

from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.plan import Plan

from .retester import Retester

_SEEDS = 8
_LEAST_SCAN = 24
_MOST_SCANNED = 128


def failure_conditions(retester: Retester, plan: Plan, costly: bool) -> Iterator[str]:
    space, values = retester.space, plan.values
    seeds = range(values["seed"], values["seed"] + (1 if costly else _SEEDS))

    def failures(changes: Values) -> Iterator[bool | None]:
        for seed in seeds:
            tried = retester.attempt({**values, "seed": seed, **changes})
            yield None if tried is None else tried[1] is not None

    def passes(key: str, value: object) -> bool | None:
        """Two sets of data are enough, since the case itself fails on every one."""
        verdict = next((fails for fails in itertools.islice(failures({key: value}), 2) if fails is not False), False)
        return None if verdict is None else not verdict

    kind, kinds = values["data"], space.subject.data
    if kind != "integers" and "integers" in kinds and set(failures({"data": "integers"})) == {False}:
        yield f"passes on small whole numbers; this case has data={kind}"
    # Small whole numbers cancel now and then, which would blur the picture.
    if kind == "integers" and not costly and "reals" in kinds and all(failures({"data": "reals"})):
        values = {**values, "data": "reals"}
    if (outcomes := list(failures({}))).count(False):
        yield f"it needs particular values: it fails on {outcomes.count(True)} of {len(outcomes)} sets of data"
        yield from _brinks(plan)
        return
    for key, setting in (space.paddings | space.shaping).items():
        if values[key] != setting.default and key not in space.sizes and passes(key, setting.default):
            without = f"without {space.named(key)}" if key in space.paddings else f"with {key}={setting.default}"
            yield f"passes {without}"
    if brinks := list(_brinks(plan)):
        yield from brinks
    else:
        # Sizes that the shrinking could not bring to 1 come first, while there is budget.
        for key in sorted(space.sizes, key=lambda key: values[key] == 1):
            yield from _size_rule(space, key, values[key], passes)


def _brinks(plan: Plan) -> Iterator[str]:
    """A case that stays large after shrinking mostly stops at most one row past the limit of a narrow type."""
    for name, tensor in plan.tensors.items():
        if near := [bits for bits in (15, 16, 24, 31) if 2**bits <= tensor.span <= 2 ** (bits + 1)]:
            yield f"it shrank no further than a buffer of {tensor.span} elements for {name}, which reaches 2^{near[-1]}"


def _size_rule(space: CaseSpace, key: str, size: int, passes: Callable[[str, int], bool | None]) -> Iterator[str]:
    if size > _MOST_SCANNED:
        if passes(key, size - 1):
            yield f"passes with {key}={size - 1}, one less"
    elif size > 1 or any(passes(key, other) for other in (2, 4, 16, 32, 64)):
        reach = max(_LEAST_SCAN, 2 * size + 2, *(2 * block for _, block in space.blocks))
        sizes = range(1, min(reach, _MOST_SCANNED) + 1)
        verdicts = {other: verdict for other in sizes if (verdict := passes(key, other)) is not None} | {size: False}
        if rule := _pattern(verdicts):
            yield f"fails {rule.format(space.named(key))} (tried {len(verdicts)} values up to {max(verdicts)})"


def _pattern(passed: Mapping[int, bool]) -> str | None:
    """The simplest rule that every verdict bears out."""
    failing = {size for size, passes in passed.items() if not passes}
    if len(failing) == len(passed):
        return None
    least, most = min(failing), max(failing)
    if all(size in failing for size in passed if size >= least):
        return f"only when {{}} is at least {least}"
    if len(passed) < 8:
        return None
    if all(size in failing for size in passed if size <= most):
        return f"only when {{}} is at most {most}" if most > 1 else "only when {} is 1"
    for block in range(2, max(passed) // 2 + 1):
        remainders = {size % block for size in failing}
        if all((size % block in remainders) != passes for size, passes in passed.items() if size >= least):
            above = (
                f"at least {least} and " if any(size % block in remainders for size in passed if size < least) else ""
            )
            if remainders == set(range(1, block)):
                return f"only when {{}} is {above}not a multiple of {block}"
            if remainders == {0}:
                return f"only when {{}} is {above}a multiple of {block}"
            if len(remainders) < 5:
                listed = ", ".join(map(str, sorted(remainders)))
                return f"only when {{}} is {above}{listed} more than a multiple of {block}"
            if 0 not in remainders and most > block:
                return f"only when {{}} is not a multiple of {block}, though not always then"
    return None
