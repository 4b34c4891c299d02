"""The paddings that a kernel can know of, when its arguments are all that it is told."""

import re
from collections.abc import Collection, Iterator

from pitchspec.device.jit import PITCH_STEMS, SIZE_STEMS
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op, Operand
from pitchspec.reference.layouts.layout import axes_of

from .buffers import Formats, Sides

_TELLING = {"lower": "(OFFSET|PAD_BEFORE.*)", "upper": "(.*PITCH|PAD_AFTER.*)"}


def _is_told(operand: Operand, pattern: str, told: Collection[str]) -> bool:
    return any(re.fullmatch(f"{operand.prefix}_{pattern}", name) for name in told)


def untold_sides(op: Op, told: Collection[str]) -> Sides:
    """`told` are the macros from which the arguments are computed."""
    sides = ((operand, side) for operand in op.operands if operand.padded for side in _TELLING)
    return frozenset((operand.name, side) for operand, side in sides if not _is_told(operand, _TELLING[side], told))


def gapless_axes(op: Op, formats: Formats, told: Collection[str]) -> Iterator[Expression]:
    """A kernel that is given some pitches, or just an offset, can only take the other axes to leave no gap."""
    for operand in op.operands:
        layout = formats[operand.name].layout
        if not (layout.plain and _is_told(operand, "(OFFSET|.*PITCH)", told)) or _is_told(operand, "PAD_.*", told):
            continue
        gaps: list[str] = []
        for axis in (axis for digit in reversed(layout.digits) for axis in reversed(axes_of(digit.source))):
            prefix, stem = operand.prefix, SIZE_STEMS[axis]
            if f"{prefix}_{PITCH_STEMS[axis]}_PITCH" in told:
                gaps = []
            elif gaps:
                yield parse(f"{prefix}_{stem} == 1 || ({' && '.join(gaps)})")
            gaps += [f"{prefix}_PAD_{side}_{stem} == 0" for side in ("BEFORE", "AFTER")]
