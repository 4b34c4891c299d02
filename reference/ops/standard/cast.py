"""Cast. The formula does what is peculiar to it; the rounding is that of any op's result."""

from typing import Any, Literal

import numpy as np

from ...elements import Array
from .data_types import BOOL, FLOAT8, POWERS_OF_TWO, REAL, DataType, is_integer, limits
from .operators import standard


@standard("Cast", "T -> to", T=REAL, to=REAL)
def cast(x: Array, *, to: DataType, saturate: bool = True, round_mode: Literal["up", "down", "nearest"] = "up") -> Any:
    """x in another element type"""
    if to in BOOL:
        return x != 0
    if is_integer(to):
        return np.trunc(x) if x.dtype.kind == "f" else x
    if to in POWERS_OF_TWO:
        return _power_of_two(np.abs(x.astype(np.float64)), limits(to), saturate, round_mode)
    return np.clip(x.astype(np.float64), *limits(to)) if saturate and to in FLOAT8 else x


def _power_of_two(x: Array, ends: tuple[float, float], saturate: bool, round_mode: str) -> Array:
    within = np.clip(x, *ends)
    fraction, exponent = np.frexp(within)
    stays_below = {"up": fraction == 0.5, "down": True, "nearest": fraction < 0.75}[round_mode]
    return np.where(np.isnan(x) | ((within != x) & (not saturate)), np.nan, np.ldexp(1.0, exponent - stays_below))
