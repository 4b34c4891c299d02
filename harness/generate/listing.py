"""An operand's data spelled out in a case line, as in `input0.values=-inf:1.5:30x0`, where 30x0 is thirty zeros.

The values come in the order of the tensor's axes, whatever its layout, and stand in for the first that are drawn.
"""

import itertools

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value
from pitchspec.reference.elements import Array, ElementType

MOST_LISTED = 4096


def listing_key(operand: str) -> str:
    return f"{operand}.values"


def spelled(value: np.generic) -> str:
    """The shortest text that gives the value back, but for a NaN's payload."""
    if value.dtype.kind == "b":
        return str(int(value.item()))
    return "-nan" if np.isnan(value) and np.signbit(value) else str(value).removesuffix(".0")


def write_listing(items: Array, element: ElementType) -> str:
    runs = [(text, len([*run])) for text, run in itertools.groupby(map(spelled, element.values(items).ravel()))]
    return ":".join(f"{count}x{text}" if count > 2 else ":".join([text] * count) for text, count in runs)


def read_listing(listing: Value, element: ElementType) -> Array:
    numbers: list[float] = []
    for item in str(listing).split(":"):
        count, times, text = item.rpartition("x")
        try:
            number, repeats = float(text) if element.is_float else int(text), int(count) if times else 1
        except ValueError:
            raise CannotCheck(f"{item[:40]!r} is no {element.name} number, nor a count of them such as 30x0") from None
        if not (element.is_float or element.limits[0] <= number <= element.limits[1]):
            raise CannotCheck(f"{text[:40]} does not fit {element.name}")
        if not 1 <= repeats <= MOST_LISTED - len(numbers):
            raise CannotCheck(f"from 1 to {MOST_LISTED} values can be listed")
        numbers += [number] * repeats
    return element.convert(np.array(numbers, np.float64 if element.is_float else element.stored))
