"""Defines the built-in functions of half that a source names. All of them together would slow each build."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import Unsupported
from pitchspec.device.images import CHANNEL_TYPES
from pitchspec.device.launch import Buffer, SparseBuffer

_VECTORS = ("2", "3", "4", "8", "16")
_WIDTHS = ("", *_VECTORS)
_EVEN = ("2", "4", "8", "16")
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_WRITABLE = ("__generic",)
_DIRECTIONS = {"_rtz": 0, "_rtp": 1, "_rtn": -1}
_COPIES = ("__local, __global", "__global, __local")
_CONVERSION = re.compile(rf"convert_({'|'.join(_INTEGERS)}|float|double|half)(2|3|4|8|16|)(?:_sat)?(_rt[ezpn])?")
_MENTION = re.compile(r"(?:as_|convert_)?half(?!_[a-z]{3}\w*$).*|HALF_[A-Z_0-9]+|M_\w+_H|\w+_imageh|\.?\d.*[hH]")


class _Family(NamedTuple):
    macro: str
    """A macro of half.h, which is given a width, a name and one of the variants, where # stands for the width."""
    names: str
    widths: tuple[str, ...] = _WIDTHS
    variants: tuple[str, ...] = ("",)


_TESTS = "isfinite isinf isnan signbit"
_COMPARISONS = "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered isunordered"
_WORK_GROUP_FOLDS = " ".join(
    f"work_group_{fold}_{op}" for fold in ("reduce", "scan_inclusive", "scan_exclusive") for op in ("add", "min", "max")
)
_FAMILIES = (
    _Family("UNARY", "acos acosh acospi asin asinh asinpi atan atanh atanpi cos cosh cospi sin sinh sinpi"),
    _Family("UNARY", "tan tanh tanpi exp exp2 exp10 expm1 log log2 log10 log1p logb cbrt rsqrt sqrt"),
    _Family("UNARY", "erf erfc lgamma tgamma ceil floor rint round trunc fabs sign degrees radians"),
    _Family("FOLD", _WORK_GROUP_FOLDS, ("",)),
    _Family("BINARY", "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag pow powr remainder max min step"),
    _Family("TERNARY", "mad clamp mix smoothstep"),
    _Family("WITH_INT", "ldexp pown rootn"),
    _Family("MIXED2", "fmax fmin max min", _VECTORS, ("half#, half, half",)),
    _Family("MIXED2", "step", _VECTORS, ("half, half#, half",)),
    _Family("MIXED2", "ldexp", _VECTORS, ("half#, int, int",)),
    _Family("MIXED3", "clamp", _VECTORS, ("half#, half, half",)),
    _Family("MIXED3", "mix", _VECTORS, ("half#, half#, half",)),
    _Family("MIXED3", "smoothstep", _VECTORS, ("half, half, half#",)),
    _Family("FUSED", "fma"),
    _Family("NEXT", "nextafter"),
    _Family("NAN", "nan"),
    _Family("TO", "ilogb", variants=("int",)),
    _Family("TO", _TESTS, ("",), ("int",)),
    _Family("TO", _TESTS, _VECTORS, ("short",)),
    _Family("NORMAL", "isnormal", ("",), ("int",)),
    _Family("NORMAL", "isnormal", _VECTORS, ("short",)),
    _Family("COMPARE", _COMPARISONS, ("",), ("int",)),
    _Family("COMPARE", _COMPARISONS, _VECTORS, ("short",)),
    _Family("WITH_HALF_OUT", "modf sincos", variants=_WRITABLE),
    _Family("FRACTION", "fract", variants=_WRITABLE),
    _Family("WITH_INT_OUT", "frexp lgamma_r", variants=_WRITABLE),
    _Family("QUOTIENT", "remquo", variants=_WRITABLE),
    _Family("LENGTH", "length", _WIDTHS[:4]),
    _Family("DISTANCE", "distance dot", _WIDTHS[:4]),
    _Family("UNARY", "normalize", _WIDTHS[:4]),
    _Family("BINARY", "cross", ("3", "4")),
    _Family("SELECT", "select", variants=("short", "ushort")),
    _Family("SELECT", "bitselect", variants=("half",)),
    _Family("SHUFFLE_ONE", "shuffle", _EVEN, _EVEN),
    _Family("SHUFFLE_TWO", "shuffle2", _EVEN, _EVEN),
    _Family("LOAD", "vload", _VECTORS, (*_WRITABLE, "__constant")),
    _Family("STORE", "vstore", _VECTORS, _WRITABLE),
    _Family("COPY", "async_work_group_copy", variants=_COPIES),
    _Family("STRIDED_COPY", "async_work_group_strided_copy", variants=_COPIES),
    _Family("PREFETCH", "prefetch"),
)


def is_mentioned(tokens: Collection[str]) -> bool:
    """Whether any token is a type, a function or a literal of half."""
    return any(map(_MENTION.fullmatch, tokens))


def definitions(names: Collection[str], doubles: bool) -> str:
    """Defines the functions of these names. `doubles` says whether the device has that type."""
    wanted = {*names, *(name.rstrip("123468") for name in names if name.startswith(("vload", "vstore")))}
    lines = [
        f"PITCHSPEC_{family.macro}({width}, {', '.join(filter(None, (name, variant.replace('#', width))))})"
        for family in _FAMILIES
        for name in family.names.split()
        if name in wanted
        for width, variant in itertools.product(family.widths, family.variants)
    ]
    for name in sorted(filter(_CONVERSION.fullmatch, names)):
        lines += _conversion(name, doubles)
    # Beside a runtime's generic overloads, one for a named address space would make calls with floats ambiguous.
    generic = [line for line in lines if line.endswith(" __generic)")]
    named = [line.replace("__generic", space) for line in generic for space in ("__global", "__local", "__private")]
    others = [line for line in lines if line not in generic]
    return "\n".join([*others, "#ifdef __opencl_c_generic_address_space", *generic, "#else", *named, "#endif\n"])


def _conversion(name: str, doubles: bool) -> list[str]:
    match = _CONVERSION.fullmatch(name)
    assert match
    target, width, rounding = match.groups()
    if target != "half":
        return [f"PITCHSPEC_TO({width}, {name}, {target})"]
    sources = dict.fromkeys((*_INTEGERS, "half", "float"), "float") | ({"double": "double"} if doubles else {})
    if rounding not in _DIRECTIONS:
        return [f"PITCHSPEC_NEAREST({width}, {name}, {source})" for source in sources]
    return [f"PITCHSPEC_DIRECTED({width}, {name}, {T}, {W}, {_DIRECTIONS[rounding]})" for T, W in sources.items()]


def require_quiet_nans(buffers: Sequence[Buffer | SparseBuffer]) -> None:
    """`read_imageh` is emulated through float, which would change the bits of a signalling NaN."""
    for each in buffers:
        if isinstance(each, Buffer) and each.image and CHANNEL_TYPES[each.image.channel_type] == np.float16:
            content = each.data.reshape(-1).view(np.uint8)
            sizes = content[: len(content) & ~1].view(np.uint16) & 0x7FFF
            if ((sizes > 0x7C00) & (sizes < 0x7E00)).any():
                raise Unsupported("it keeps bits in an image of halves, which the emulation of half would change")
