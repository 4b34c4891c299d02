"""ONNX's data types as NumPy's, the classes of them that ops take, and rounding to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...elements import ELEMENT_TYPES, Array, convert, narrow_types
from ...errors import SpecError

DataType: TypeAlias = np.dtype[Any]


def _named(name: str) -> DataType | None:
    """An older ml_dtypes lacks some of the narrowest."""
    scalar = getattr(np, name, None) or getattr(narrow_types(), name, None)
    return np.dtype(scalar) if scalar else None


@dataclass(frozen=True)
class Types:
    """A class of types. They are held by name, so that ml_dtypes is imported only once one of its own is wanted."""

    names: str

    def __add__(self, other: "Types") -> "Types":
        return Types(f"{self.names} {other.names}")

    def __contains__(self, dtype: DataType | None) -> bool:
        return dtype is not None and dtype.isnative and dtype.name in self.names.replace("object_", "object").split()

    def __iter__(self) -> Iterator[DataType]:
        return (dtype for dtype in map(_named, self.names.split()) if dtype is not None)


# A Python number takes the first type of its class that holds its kind.
FLOATS = Types("float64 float32 float16 bfloat16")
SIGNED = Types("int64 int32 int16 int8")
INTEGERS = SIGNED + Types("uint64 uint32 uint16 uint8")
NUMBERS = INTEGERS + FLOATS
BOOL = Types("bool")
BYTES = Types("uint8 int8")
INDICES = Types("int64 int32")
FLOAT8 = Types("float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz")
TINY_FLOATS = FLOAT8 + Types("float4_e2m1fn float6_e2m3fn float6_e3m2fn")
TINY_INTEGERS = Types("uint4 int4 uint2 int2")
POWERS_OF_TWO = Types("float8_e8m0fnu")
REAL = BOOL + NUMBERS + TINY_FLOATS + TINY_INTEGERS + POWERS_OF_TWO
STRINGS = Types("object_")
ANY = REAL + Types("complex128 complex64") + STRINGS

# In the order of TensorProto.DataType, which counts from 1.
_NUMBERED = """float32 uint8 int8 uint16 int16 int32 int64 object_ bool float16 float64 uint32 uint64 complex64
complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu
uint2 int2 float6_e2m3fn float6_e3m2fn"""
_BY_NUMBER = dict(enumerate(map(Types, _NUMBERED.split()), 1))


def data_type(given: Any) -> DataType:
    """The type meant by ONNX's number for it, our name, or anything that NumPy takes."""
    if isinstance(given, str) and given in ELEMENT_TYPES:
        return np.dtype(bool) if given == "bool" else ELEMENT_TYPES[given].stored
    try:
        return next(iter(_BY_NUMBER[int(given)])) if isinstance(given, int | np.integer) else np.dtype(given)
    except (KeyError, StopIteration, TypeError, ValueError, SyntaxError):
        raise SpecError("standard.types", f"{given!r} names no data type") from None


def is_integer(dtype: DataType) -> bool:
    return dtype in INTEGERS + TINY_INTEGERS


def is_float(dtype: DataType) -> bool:
    return dtype in FLOATS + TINY_FLOATS + POWERS_OF_TWO


def limits(dtype: DataType) -> tuple[Any, Any]:
    """The least and the greatest finite value."""
    if is_integer(dtype):
        whole = (np if dtype.kind in "iu" else narrow_types()).iinfo(dtype)
        return int(whole.min), int(whole.max)
    real = (np if dtype in Types("float64 float32 float16") else narrow_types()).finfo(dtype)
    return float(real.min), float(real.max)


def widen(x: Array) -> Array:
    """As a formula gets it. Nothing is lost."""
    if is_float(x.dtype):
        return x.astype(np.float64)
    return x.astype(np.int64) if is_integer(x.dtype) and x.dtype != np.uint64 else x


def narrow(x: Array, dtype: DataType, saturate: bool = False) -> Array:
    """Floats round to nearest even, once. Integers saturate, or else drop a fraction and keep their low bits."""
    if x.dtype == dtype:
        return x
    if saturate and dtype in INTEGERS:
        return convert(x, f"{dtype.kind}{8 * dtype.itemsize}")
    if dtype in INTEGERS and x.dtype.kind == "f":
        whole = np.fmod(np.trunc(np.where(np.isfinite(x), x, 0)), 2.0**64)
        size = abs(whole).astype(np.uint64)
        x = np.where(whole < 0, -size, size).view(np.int64)
    if is_float(dtype) and dtype.itemsize < 4:
        x = _rounded_to_odd(x)
    return x.astype(dtype)


def _rounded_to_odd(x: Array) -> Array:
    """A float32 whose last bit tells that more were dropped, so that rounding it further is like rounding `x`."""
    exact, nearest = x.astype(np.longdouble), x.astype(np.float32)
    towards_zero = nearest.view(np.uint32) - (abs(nearest) > abs(exact))
    return np.asarray(towards_zero | ((nearest != exact) & ~np.isnan(nearest)), np.uint32).view(np.float32)
