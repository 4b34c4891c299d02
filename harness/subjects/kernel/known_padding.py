"""The paddings that a kernel can know of, when its arguments are all that it is given."""

import re
from collections.abc import Collection, Iterator

from pitchspec.device.build.tensor_macros import PITCH_STEMS, SIZE_STEMS
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.subjects.header.buffers import Formats, Sides
from pitchspec.reference.layouts.layout import axes_of

_MACROS = {"lower": "(OFFSET|PAD_BEFORE.*)", "upper": "(.*PITCH|PAD_AFTER.*)"}


def _is_named(operand: Operand, pattern: str, named: Collection[str]) -> bool:
    return any(re.fullmatch(f"{operand.prefix}_{pattern}", name) for name in named)


def unknown_sides(op: Op, named: Collection[str]) -> Sides:
    """Gives the sides whose padding no argument says. The arguments are computed from the `named` macros."""
    sides = ((operand, side) for operand in op.operands if operand.padded for side in _MACROS)
    return frozenset((operand.name, side) for operand, side in sides if not _is_named(operand, _MACROS[side], named))


def gapless_axes(op: Op, formats: Formats, named: Collection[str]) -> Iterator[Expression]:
    """A kernel that is given some pitches, or just an offset, can only take the other axes to leave no gap."""
    for operand in op.operands:
        layout = formats[operand.name].layout
        if not (layout.plain and _is_named(operand, "(OFFSET|.*PITCH)", named)) or _is_named(operand, "PAD_.*", named):
            continue
        gaps: list[str] = []
        for axis in (axis for digit in reversed(layout.digits) for axis in reversed(axes_of(digit.source))):
            prefix, stem = operand.prefix, SIZE_STEMS[axis]
            if f"{prefix}_{PITCH_STEMS[axis]}_PITCH" in named:
                gaps = []
            elif gaps:
                yield parse(f"{prefix}_{stem} == 1 || ({' && '.join(gaps)})")
            gaps += [f"{prefix}_PAD_{side}_{stem} == 0" for side in ("BEFORE", "AFTER")]
