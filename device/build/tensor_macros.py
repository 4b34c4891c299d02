"""The constants that describe tensors to a kernel, under clDNN's names and under OpenVINO's."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from pitchspec.reference import Tensor
from pitchspec.reference.elements import element_type
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.layout import Layout

from .indexing import index_macro


class Vector(NamedTuple):
    """An array literal."""

    element: str
    values: tuple[int, ...]


Constants = dict[str, int | float | str | Vector]
"""Numbers may travel as run-time data; text is always compiled in. A macro's parameters are part of its key."""

C_TYPES = {
    **{"f16": "half", "f32": "float", "f64": "double", "bf16": "ushort", "bool": "uchar"},
    **{"i8": "char", "i16": "short", "i32": "int", "i64": "long"},
    **{"u8": "uchar", "u16": "ushort", "u32": "uint", "u64": "ulong"},
}
_LOADS = {"f16": "vload_half(i, p)", "bf16": "as_float((uint)(p)[i] << 16)"}

# By axis: the stem of its size and padding constants, and that of its pitch.
_STEMS = {
    "x": ("SIZE_X", "X"),
    "y": ("SIZE_Y", "Y"),
    "z": ("SIZE_Z", "Z"),
    "w": ("SIZE_W", "W"),
    "u": ("SIZE_U", "U"),
    "v": ("SIZE_V", "V"),
    **{axis: (f"SIZE_{axis.upper()}", axis.upper()) for axis in "tsqp"},
    "f": ("FEATURE_NUM", "FEATURE"),
    "b": ("BATCH_NUM", "BATCH"),
    "r": ("ROI_NUM", "ROI"),
    "i": ("IFM_NUM", "IFM"),
    "o": ("OFM_NUM", "OFM"),
    "g": ("GROUPS_NUM", "GROUPS"),
    "lx": ("SIZE_LX", "LX"),
    "ly": ("SIZE_LY", "LY"),
}
_ALWAYS_NAMED = {"data": ("x", "y", "f", "r", "b"), "weights": ("x", "y", "i", "o")}
PITCH_STEMS = {axis: stem for axis, (_, stem) in _STEMS.items()}
SIZE_STEMS = {axis: stem for axis, (stem, _) in _STEMS.items()}


class View(NamedTuple):
    """A tensor as a kernel is told of it: perhaps cropped, or one group's share, within the whole one's pitches."""

    tensor: Tensor
    sizes: tuple[tuple[str, int], ...] = ()
    """The sizes that differ from the tensor's."""
    offset: int = 0
    repeated: tuple[str, ...] = ()
    """The axes whose pitch is 0."""


@cache
def _names_along(prefix: str, axis: str) -> list[str]:
    stem, pitch = _STEMS[axis]
    return [f"{prefix}_{name}" for name in (stem, f"{pitch}_PITCH", f"PAD_BEFORE_{stem}", f"PAD_AFTER_{stem}")]


def tensor_constants(prefix: str, view: View) -> Constants:
    """Sizes, pitches and paddings. An axis that the layout lacks has size 1, pitch 1 and no padding."""
    tensor = view.tensor
    sizes, pitches, lower, upper = tensor.sizes | dict(view.sizes), tensor.pitches, tensor.lower, tensor.upper
    constants: Constants = {}
    for axis in dict.fromkeys(_ALWAYS_NAMED[tensor.definition.kind] + tensor.axes):
        size, pitch, before, after = _names_along(prefix, axis)
        constants[size] = sizes.get(axis, 1)
        constants[pitch] = 0 if axis in view.repeated else pitches.get(axis, 1)
        constants[before], constants[after] = lower.get(axis, 0), upper.get(axis, 0)
    if tensor.layout not in CATALOGUE:  # A view changes sizes, but not the extents that addresses are made of.
        for axis in tensor.axes:
            constants[f"{prefix}_EXTENT_{SIZE_STEMS[axis]}"] = lower[axis] + tensor.sizes[axis] + upper[axis]
    constants[f"{prefix}_OFFSET"] = view.offset + sum(lower[axis] * pitch for axis, pitch in pitches.items())
    constants[f"{prefix}_VIEW_OFFSET"] = view.offset
    constants[f"{prefix}_LENGTH"] = math.prod(sizes.values())
    return constants


def array_constants(prefix: str, view: View) -> Constants:
    """clDNN's arrays: 8 entries, innermost axis first."""
    tensor = view.tensor
    arrays = {
        "SIZES": (tensor.sizes | dict(view.sizes), 1),
        "PITCHES": (tensor.pitches | dict.fromkeys(view.repeated, 0), 1),
        "PAD_BEFORE": (tensor.lower, 0),
        "PAD_AFTER": (tensor.upper, 0),
    }
    spare = 8 - len(tensor.axes)
    return {
        f"{prefix}_{name}": Vector("size_t", (*(numbers[axis] for axis in tensor.pitches), *[filler] * spare))
        for name, (numbers, filler) in arrays.items()
    }


def format_constants(prefix: str, layout: Layout, dtype: str, rounding: str) -> Constants:
    """Gives the macros that follow from layout and element type alone. `rounding` is that of a store of this type."""
    element = element_type(dtype)
    if element.block:  # A kernel declares the struct for itself. Indices and pitches count blocks.
        numbers = {"TYPE_SIZE": element.bytes, "BLOCK_SIZE": element.block.elements, "IS_FP": 1, "CHANNELS": 0}
        plain = format_constants(prefix, layout, "u8", rounding)
        return plain | {f"{prefix}_{name}": number for name, number in numbers.items()}
    c_type = C_TYPES[dtype]
    return {
        f"{prefix}_TYPE": c_type,
        f"TO_{prefix}_TYPE": f"convert_{c_type}",
        f"{prefix}_DIMS": len(layout.axes),
        f"{prefix}_SIZE": len(layout.axes),
        f"{prefix}_SIMPLE": int(layout.plain),
        f"{prefix}_LAYOUT_{layout.name.upper()}": 1,
        f"{prefix}_TYPE_SIZE": element.bytes,
        f"{prefix}_CHANNELS": layout.image[1] if layout.image else 0,
        f"{prefix}_IS_FP": int(element.is_float),
        f"{prefix}_BITS_TYPE": C_TYPES[f"u{8 * element.bytes}"],
        f"{prefix}_LOAD(p, i)": _LOADS.get(dtype, "((p)[i])"),
        f"{prefix}_STORE(p, i, v)": _store(dtype, rounding),
        **index_macro(prefix, layout, SIZE_STEMS),
    }


def pitched_index(prefix: str, layout: Layout) -> Constants:
    """`T_GET_INDEX` for a view, whose axes may lie in any order."""
    terms = "".join(f" + PITCHSPEC_WIDE({axis}) * {prefix}_{PITCH_STEMS[axis]}_PITCH" for axis in layout.axes)
    return {f"{prefix}_GET_INDEX({', '.join(layout.axes)})": f"({prefix}_OFFSET{terms})"}


def _store(dtype: str, rounding: str) -> str:
    c_type, mode = C_TYPES[dtype], "rtz" if rounding == "toward_zero" else "rte"
    if dtype == "f16":
        return f"vstore_half_{mode}(convert_float(v), i, p)"
    if dtype == "bf16":
        bits = "as_uint(convert_float(v))"
        carry = f" + 0x7FFF + ({bits} >> 16 & 1)" if mode == "rte" else ""
        return f"((p)[i] = (v) != (v) ? 0x7FC0 : ({bits}{carry}) >> 16)"
    if dtype == "bool":
        return "((p)[i] = (v) != 0)"
    if element_type(dtype).is_float:
        return f"((p)[i] = convert_{c_type}{'_rtz' if mode == 'rtz' else ''}(v))"
    return f"((p)[i] = (v) != (v) ? 0 : convert_{c_type}_sat_{mode}(v))"


def unit_constants(dtypes: Iterable[str]) -> Constants:
    """clDNN's one working type, chosen from those of the inputs and the output. It is wrong for a u8 gather (K5)."""
    present = set(dtypes)
    unit = next((dtype for dtype in ("i8", "f16", "i32", "i64", "u8") if dtype in present), "f32")
    c_type, is_float = C_TYPES[unit], unit[0] == "f"
    limit = {"f32": "FLT", "f16": "HALF"}.get(unit, c_type.upper())
    flags = {"FP16": "f16", "INT8": "i8", "INT32": "i32", "INT64": "i64", "UINT8": "u8", "UINT32": "u32"}
    return {
        **{f"{flag}_UNIT_USED": int(dtype in present) for flag, dtype in flags.items()},
        "UNIT_TYPE": c_type,
        "UNIT_VAL_MAX": f"{limit}_MAX",
        "UNIT_VAL_MIN": f"(-{limit}_MAX)" if is_float else "0" if unit == "u8" else f"{limit}_MIN",
        "UNIT_VAL_ONE": f"(({c_type})1)",
        "UNIT_VAL_ZERO": f"(({c_type})0)",
        "TO_UNIT_TYPE(v)": f"convert_{c_type}(v)",
        "UNIT_MAX_FUNC": "fmax" if is_float else "max",
        "UNIT_MIN_FUNC": "fmin" if is_float else "min",
        "GRADIENT": 0,
    }


def array_with_size(name: str, values: Iterable[int], element: str = "int") -> Constants:
    vector = Vector(element, tuple(values))
    return {name: vector, f"{name}_SIZE": len(vector.values)}


def custom_layer_constants(prefix: str, tensor: Tensor) -> Constants:
    """OpenVINO's names, whose arrays are always in b, f, y, x order."""
    arrays: dict[str, tuple[Mapping[str, int], int]] = {
        "DIMS": (tensor.sizes, 1),
        "LOWER_PADDING": (tensor.lower, 0),
        "UPPER_PADDING": (tensor.upper, 0),
        "PITCHES": (tensor.pitches, 1),
    }
    as_data = {"o": "b", "i": "f"}
    constants: Constants = {
        f"{prefix}_TYPE": C_TYPES[tensor.dtype],
        f"{prefix}_FORMAT_{''.join(as_data.get(axis, axis) for axis in tensor.definition.host_axes).upper()}": "",
        f"{prefix}_OFFSET": tensor.offset(),
    }
    for name, (numbers, filler) in arrays.items():
        by_axis = {as_data.get(axis, axis): number for axis, number in numbers.items()}
        constants |= array_with_size(f"{prefix}_{name}", (by_axis.get(axis, filler) for axis in "bfyx"))
    return constants
