"""An operand's array has the axes of its layout, which may be more or fewer than its op has."""

from pitchspec.harness.model.case import Values
from pitchspec.reference.elements import Array
from pitchspec.reference.layouts.names import find_layout


def sizes_of(v: Values, operand: str, array: Array) -> dict[str, int]:
    layout = find_layout(v[operand].partition(":")[2], weights=operand == "weights")
    return dict(zip(layout.axes, array.shape, strict=True))
