"""Varies a shrunk case, one setting at a time, to say what its fault needs. Every statement rests on a launch."""

from collections.abc import Iterator, Mapping

from ..kernel.plan import Plan
from .probing import Prober

_LEAST_SCAN = 24
_MOST_SCANNED = 128


def needs(prober: Prober, plan: Plan) -> Iterator[str]:
    space, values = prober.space, plan.values

    def passes(key: str, value: object) -> bool | None:
        tried = prober.attempt({**values, key: value})
        return tried and tried[1] is None

    for key, setting in (space.paddings | space.shaping).items():
        if values[key] != setting.default and key not in space.sizes and passes(key, setting.default):
            yield (
                f"passes without {space.named(key)}"
                if key in space.paddings
                else f"passes with {key}={setting.default}"
            )
    if values["data"] != "integers" and "integers" in space.kernel.data and passes("data", "integers"):
        yield f"passes on small whole numbers; this case has data={values['data']}"
    # Sizes that the shrinking could not bring to 1 come first, while there is budget.
    for key in sorted(space.sizes, key=lambda key: values[key] == 1):
        if values[key] > _MOST_SCANNED:
            if passes(key, values[key] - 1):
                yield f"passes with {key}={values[key] - 1}, one less"
        elif values[key] > 1 or not all(passes(key, size) is False for size in (2, 4, 16, 32)):
            reach = max(_LEAST_SCAN, 2 * values[key] + 2, *(2 * block for _, block in space.blocks))
            sizes = range(1, min(reach, _MOST_SCANNED) + 1)
            verdicts = {size: verdict for size in sizes if (verdict := passes(key, size)) is not None}
            if rule := _pattern(verdicts | {values[key]: False}):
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
            above = f"at least {least} and " * any(size % block in remainders for size in passed if size < least)
            if remainders == set(range(1, block)):
                return f"only when {{}} is {above}not a multiple of {block}"
            if remainders == {0}:
                return f"only when {{}} is {above}a multiple of {block}"
            listed = ", ".join(map(str, sorted(remainders))) if len(remainders) < 5 else None
            if listed:
                return f"only when {{}} is {above}{listed} more than a multiple of {block}"
    for block in (64, 32, 16, 8, 4, 2):
        if 2 * block <= max(passed) and all(size % block for size in failing) and {block, 2 * block} <= set(passed):
            smaller = block // 2
            if smaller < 2 or any(size % smaller == 0 for size in failing):
                return f"only when {{}} is not a multiple of {block}, though not always then"
    return None
