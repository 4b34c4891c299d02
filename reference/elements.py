"""Element types, and conversion between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .blocks import BLOCK_FORMATS, BlockFormat
from .errors import SpecError, unknown

Array = NDArray[Any]

ROUNDINGS = {"nearest_even": np.rint, "toward_zero": np.trunc}


def narrow_types() -> Any:
    """ml_dtypes takes a second to import, which each worker would pay."""
    try:
        import ml_dtypes
    except ImportError:  # It has no wheel for musl, so it is not installed there.
        raise SpecError("type.name", "bf16 and the 8-bit floats need ml_dtypes: pip install ml-dtypes") from None
    return ml_dtypes


@dataclass(frozen=True)
class ElementType:
    name: str
    numpy_name: str
    kind: Literal["float", "integer", "bool", "block"]
    block: BlockFormat | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return element_type, (self.name,)

    @cached_property
    def stored(self) -> np.dtype[Any]:
        """One item of a buffer."""
        return np.dtype(narrow_types().bfloat16 if self.numpy_name == "bfloat16" else self.numpy_name)

    @property
    def bytes(self) -> int:
        return self.stored.itemsize

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_signed(self) -> bool:
        return self.stored.kind != "u"

    @property
    def is_narrow_float(self) -> bool:
        """Whether kernels mostly move it through float, which may change a NaN's payload."""
        return self.is_float and self.bytes < 4

    @cached_property
    def precision(self) -> "np.finfo[Any]":
        """Of a float."""
        found: np.finfo[Any] = (np if self.stored.kind == "f" else narrow_types()).finfo(self.stored)
        return found

    @cached_property
    def limits(self) -> tuple[Any, Any]:
        """The least and the greatest finite value."""
        if self.is_float:
            return float(self.precision.min), float(self.precision.max)
        return (0, 1) if self.kind == "bool" else (np.iinfo(self.stored).min, np.iinfo(self.stored).max)

    def values(self, items: Array) -> Array:
        """Stored items as an array that NumPy can compute with. Nothing is lost. Blocks gain a last axis."""
        if self.block:
            return self.block.unpack(items)[0]
        if self.kind == "bool":
            return np.asarray(items != 0)
        return items.astype(np.float32) if self.stored.kind == "V" else items

    def convert(self, values: ArrayLike, rounding: str = "nearest_even", float_rounding: str = "nearest_even") -> Array:
        """Integers follow `rounding`, saturate, and take NaN as 0. Floats follow `float_rounding`."""
        source = np.asarray(values)
        for mode in (rounding, float_rounding):
            if mode not in ROUNDINGS:
                raise SpecError("type.convert", unknown("rounding", mode, ROUNDINGS))
        if self.block and source.dtype != self.stored:
            raise SpecError("type.convert", f"nothing converts to {self.name}, since there are many ways to quantise")
        if self.kind == "bool":
            return np.asarray(source != 0, self.stored)
        if source.dtype == self.stored:
            return source
        if self.is_float or source.dtype.kind == "b":
            with np.errstate(over="ignore", invalid="ignore"):
                nearest = source.astype(self.stored, copy=False)
            return _toward_zero(source, nearest) if self.is_float and float_rounding == "toward_zero" else nearest
        low, high = self.limits
        if source.dtype.kind in "iu":
            own = np.iinfo(source.dtype)
            return np.asarray(source.clip(max(low, own.min), min(high, own.max)), self.stored)
        whole = ROUNDINGS[rounding](source.astype(np.float64))
        # float64 cannot hold the largest i64, so saturate by comparing with the power of two above it.
        over = whole >= float(high + 1)
        return np.where(over, high, np.where(over | np.isnan(whole), 0, np.maximum(whole, low)).astype(self.stored))


def _toward_zero(exact: Array, nearest: Array) -> Array:
    """One less in a float's bits is its neighbour towards zero, for an infinity too."""
    with np.errstate(invalid="ignore"):
        too_far = abs(nearest.astype(np.longdouble)) > abs(exact.astype(np.longdouble))
    return np.asarray(nearest.view(f"u{nearest.itemsize}") - too_far).view(nearest.dtype)


ELEMENT_TYPES = {
    element.name: element
    for element in (
        *(ElementType(f"f{8 * size}", f"f{size}", "float") for size in (4, 2, 8)),
        ElementType("bf16", "bfloat16", "float"),
        *(ElementType(f"{sign}{8 * n}", f"{sign}{n}", "integer") for n in (1, 2, 4, 8) for sign in "iu"),
        ElementType("bool", "u1", "bool"),
        *(ElementType(name, f"V{form.size}", "block", form) for name, form in BLOCK_FORMATS.items()),
    )
}


def element_type(name: str) -> ElementType:
    if name not in ELEMENT_TYPES:
        raise SpecError("type.name", unknown("element type", str(name), ELEMENT_TYPES))
    return ELEMENT_TYPES[name]


def convert(values: ArrayLike, dtype: str, rounding: str = "nearest_even") -> Array:
    """Convert to `dtype`. Floats round to nearest even; integers follow `rounding`, saturate, and take NaN as 0."""
    return element_type(dtype).convert(values, rounding)
