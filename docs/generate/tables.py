"""The Markdown that every generator writes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pitchspec.reference import SpecError, Tensor


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows])


def numbers(values: ArrayLike) -> str:
    return " ".join(f"{value:g}" for value in np.ravel(values))


def named(tensor: Tensor) -> str:
    sides = {"lower": tensor.lower, "upper": tensor.upper}
    pads = (f", {side} {axis}={n}" for side, per_axis in sides.items() for axis, n in per_axis.items() if n)
    return f"`{tensor.layout}` {tensor.shape}{''.join(pads)}"


def answer(query: Callable[[], object]) -> str:
    try:
        return str(query())
    except SpecError as refusal:
        return f"refused (`{refusal.label}`)"


def both(query: Callable[[bool], object]) -> tuple[str, str]:
    """Upstream's answer, for which `query` is given True, and the right one."""
    return answer(lambda: query(True)), answer(lambda: query(False))
