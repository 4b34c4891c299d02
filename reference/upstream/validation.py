"""Where upstream's host code accepts, or computes, what it should not.

Checks that it simply lacks (K6, K7, K14) need no code: `upstream=True` leaves them out.
"""

from collections.abc import Collection, Mapping, Sequence

from ..errors import SpecError


def input_layouts_that_count(layouts: Sequence[str], declared: Collection[str]) -> list[str]:
    """One input in a declared layout excuses all the others (K11)."""
    return [layout for layout in layouts if layout in declared] or list(layouts)


def sse42_source_block(block: int, flat: bool) -> int:
    """A flat source is read from its first channel, whatever the group (K12)."""
    return 0 if flat else block


def descriptor_numbers(spelling: str, numbers: Mapping[str, int]) -> dict[str, int]:
    """benchdnn knows keys in lower case only, and drops the padding of an axis whose output size is left out (K13)."""
    if spelling != spelling.lower():
        raise SpecError("benchdnn.descriptor", "keys must be in lower case")
    dropped = {f"p{axis}": 0 for axis in "dhw" if numbers.get(f"i{axis}") and not numbers.get(f"o{axis}")}
    return {**numbers, **dropped}
