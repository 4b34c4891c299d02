"""A case's numbers. They come from PCG64's raw stream, which NumPy keeps the same in every version."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.reference.blocks import BlockFormat
from pitchspec.reference.elements import Array, convert, element_type

_EDGES = (127, 128, 255, 256, 2048, 32767, 65504, 65520, 65536, 2**24, 2**31, 2**32, 2**63, 2**64, 3.0e38)
_LIMITS = np.array([sign * (edge + step) for edge in _EDGES for step in (-1, -0.5, 0, 0.5, 1) for sign in (1, -1)])
_WIDE_EDGES = (2.0**53 - 1, 2.0**53, 2.0**53 + 2, 3.5e38, 1e150, 1.7e308, 1e-46, 1e-150, 2.3e-308)
_WIDE_LIMITS = np.array([sign * edge for edge in _WIDE_EDGES for sign in (1, -1)])
_FULL_NAN = np.uint64(2**63 - 1).view(np.float64)
"""Rounding by an addition carries its payload into the sign."""
_SPECIALS = np.array([np.inf, -np.inf, np.nan, -0.0, 0.0, -np.nan, _FULL_NAN])
_LEAST_WEIGHT = 2.0**-10
_POISON_TILE = 8191
_SHARED = 2**16
"""The number that seeds what all operands have in common, in place of an operand's place."""
_QUIET_NANS = {"f16": 0x7EB0, "bf16": 0x7FD0, "f32": 0x7FC5B5B0, "f64": 0x7FF8B5B5B5B5B5B0}


def _uniform(count: int, *seed: int) -> Array:
    """In [0, 1)."""
    return (np.random.PCG64(seed).random_raw(count) >> 11) * 2.0**-53


def _one_of(options: Array, uniform: Array) -> Array:
    return options[(uniform * len(options)).astype(np.intp)]


def numbers(shape: tuple[int, ...], dtype: str, kind: str, seed: tuple[int, int], output_dtype: str) -> Array:
    """An operand's data. `seed` is the case's, and the operand's place."""
    uniform = _uniform(math.prod(shape), *seed)
    element = element_type(dtype)
    if kind == "matching":
        values = _matching(uniform, seed[0], dtype)
    elif kind == "zeros":
        others = numbers((len(uniform),), dtype, "reals", seed, output_dtype)
        return np.where(_in_runs(uniform, seed[0]), others, np.zeros_like(others)).reshape(shape)
    elif element.kind == "bool":
        values = uniform < (0.5, 0.5, 0.1, 0.9)[seed[0] % 4]
    elif kind == "integers":
        values = np.floor(uniform * 17) - (8 if element.is_signed else 0)
    elif element.is_float:
        values = _floats(uniform, kind, seed[0], dtype, output_dtype)
    else:
        values = _integers(uniform, kind, seed[0], dtype)
    return convert(values, dtype).reshape(shape)


def _in_runs(uniform: Array, seed: int) -> Array:
    """Is true and false in runs, so that a row may begin with a whole tile of one, or have nothing else."""
    return np.asarray((np.cumsum(uniform * 2**16 % 1 < (1 / 2, 1 / 6, 1 / 40)[seed % 3]) + seed // 3) % 2 == 1)


def _floats(uniform: Array, kind: str, seed: int, dtype: str, output_dtype: str) -> Array:
    signed = 2 * uniform - 1
    reals = signed * (127 if element_type(output_dtype).kind == "integer" else 1)
    if kind in ("reals", "ends") or (kind == "vast" and dtype != "f64"):
        return np.asarray(reals)
    if kind == "positive":
        # The least and the greatest come last, where only a wide index reaches.
        sizes = abs(reals)
        return np.append(sizes, [sizes.min() / 2, sizes.max() * 1.25])[2:]
    if kind == "spike":  # Beside it the others vanish, even in an exponential. It comes last, where a tail is.
        return np.append(reals, 1000 if dtype == "f64" else 200)[1:]
    if kind == "far":
        top = 2.0 ** (15 if dtype == "f16" else 120)
        return np.asarray((1 + 0.99 * uniform) * (-top, top, -(2.0**14))[seed % 3])
    if kind == "offset":
        # The spread is small beside the mean, but has digits enough to be told from rounding.
        centres = (40, -100, 20) if element_type(dtype).is_narrow_float else (3000, -1000, 10_000)
        return np.asarray(centres[seed % 3] + signed)
    if kind == "masked":
        return np.where(_in_runs(uniform, seed), reals, -np.inf)
    # Lower digits of the same draws serve as further, independent ones.
    second, third = uniform * 2**16 % 1, uniform * 2**32 % 1
    if kind == "wide":
        return np.asarray(signed * (300 if seed % 2 else 2 ** np.floor(second * (16 if dtype == "f16" else 40) - 10)))
    if kind == "vast":  # The other kinds stay within the range of f32.
        far, tiny = (1 + 0.99 * uniform) * (-1e300, 1e300)[seed // 3 % 2], signed * 2 ** np.floor(-1000 - second * 40)
        return (np.where(second < 1 / 4, _one_of(_WIDE_LIMITS, third), reals), far, tiny)[seed % 3]
    if kind == "ties":
        # Halfway between two numbers of a narrow float, or between two integers, and in part a hair to either side.
        output, ties = element_type(output_dtype), np.floor(signed**3 * 260) + 0.5
        if output.is_narrow_float:
            steps = 2**output.precision.nmant
            ties = (np.floor(signed * 2 * steps) + 0.5) / steps
        return np.asarray(ties * (1 + _one_of(np.array([0, 0, 0, 1, -1]), second) * 2.0**-23))
    if kind == "tiny":
        least = float(element_type("f16" if "f16" in (dtype, output_dtype) else "f32").precision.smallest_normal)
        return np.asarray(signed * least * 2 ** np.floor(4 - second * 14))
    # In a long sum one infinity hides everything else, so some cases have few.
    rare = second < (1 / 4, 1 / 2, 1 / 32)[seed % 3]
    return np.where(rare, _one_of(_LIMITS if kind == "limits" else _SPECIALS, third), reals)


def _integers(uniform: Array, kind: str, seed: int, dtype: str) -> Array:
    limits = np.iinfo(element_type(dtype).stored)
    if kind == "far":
        steps = (uniform * 3).astype(limits.dtype)
        return np.asarray(limits.max - steps if seed % 3 == 1 else limits.min + steps)
    if kind in ("limits", "specials"):
        edges = [int(edge) + step for edge in (*_LIMITS, limits.min, limits.max, 0) for step in (-1, 0, 1)]
        return _one_of(np.array([edge for edge in edges if limits.min <= edge <= limits.max], limits.dtype), uniform)
    reach = 2**31 if kind == "wide" else 300
    low, high = max(limits.min, -reach), min(limits.max, reach)
    return np.asarray(np.floor(low + uniform * (high + 1 - low)))


def _matching(uniform: Array, seed: int, dtype: str) -> Array:
    """A few values that all operands share place by place, some of them just missed, so that an equality bites."""
    element, picks = element_type(dtype), _uniform(3, seed, _SHARED, 0)
    which = (_uniform(len(uniform), seed, _SHARED) * 3).astype(np.intp)
    missed, how = uniform < (1 / 2, 1 / 8, 1 / 64)[seed % 3], uniform * 2**16 % 1
    if element.kind == "bool":
        return np.asarray((which == 0) ^ missed)
    if element.is_float:
        shared = convert([1 + np.floor(3 * picks[0]), 0.5 + picks[1], -1 - 100 * picks[2]], dtype)[which]
        width = 8 * element.bytes
        flips = [1, 1 << (element.precision.nmant // 2), 1 << (width - 1)]
    else:
        reach, width = element.limits[1], 8 * element.bytes
        shared = np.array(
            [int(3 * picks[0]), int(min(reach, 300) * picks[1]), int(reach / 4 * picks[2])], element.stored
        )
        shared, flips = shared[which], [1, 1 << (width // 2), 1 << (width - 3)]
    bits = np.dtype(f"u{element.bytes}")
    return np.asarray(shared.view(bits) ^ _one_of(np.array(flips, bits), how) * missed).view(element.stored)


def weights(shape: tuple[int, ...], dtype: str, kind: str, seed: tuple[int, int]) -> Array:
    """Finite and, beside edge values, never zero: skipping a zero and multiplying by it differ for an infinity."""
    element = element_type(dtype)
    if kind == "integers" or not element.is_float:
        return numbers(shape, dtype, kind if element.bytes == 1 else "integers", seed, dtype)
    values = numbers(shape, "f32", "reals", seed, "f32")
    return convert(np.copysign(np.maximum(abs(values), _LEAST_WEIGHT), values), dtype)


def within(shape: tuple[int, ...], dtype: str, kind: str, low: float, high: float, seed: tuple[int, int]) -> Array:
    """From `low` to below `high`. Indices favour the two ends, where over-reads happen."""
    uniform = _uniform(math.prod(shape), *seed)
    if kind == "matching":
        uniform = _one_of(_uniform(3, seed[0], _SHARED, 0), uniform)
    if kind in ("zeros", "ends"):
        inner, (least, most) = within((len(uniform),), dtype, "reals", low, high, seed), _ends(dtype, low, high)
        edge = np.where(uniform * 2**32 % 1 < (0, 1, 0.5)[seed[0] // 6 % 3], most, least)
        edge = np.zeros_like(edge) if kind == "zeros" and low <= 0 < high else edge
        return np.where(_in_runs(uniform, seed[0]), inner, edge).reshape(shape)
    if element_type(dtype).is_float:
        return convert(low + uniform * (high - low) * 0.999, dtype).reshape(shape)
    second = uniform * 2**16 % 1
    values = np.where(second < 0.25, high - 1, np.where(second < 0.35, low, np.floor(low + uniform * (high - low))))
    if kind == "positive":
        values[-1] = high - 1
    return convert(values, dtype).reshape(shape)


def _ends(dtype: str, low: float, high: float) -> tuple[Array, Array]:
    """Gives the least and the greatest number of a type from `low` to below `high`."""
    if not element_type(dtype).is_float:
        return convert(np.ceil([low]), dtype), convert(np.ceil([high]) - 1, dtype)
    least, most = convert([low], dtype), convert([high], dtype)
    least = np.nextafter(least, most) if float(least[0]) < low else least
    # Just below 0 lies a subnormal number, which a device may take for 0.
    most = convert([-float(element_type(dtype).precision.smallest_normal)], dtype) if high == 0 else most
    return least, np.nextafter(most, least) if float(most[0]) >= high else most


def blocks(shape: tuple[int, ...], form: BlockFormat, kind: str, seed: tuple[int, int]) -> Array:
    """Any bits make a block. Its halves are finite, and whole where the data is."""
    content = _uniform(math.prod(shape) * form.size, *seed).reshape(*shape, -1) * 256
    signed = 2 * _uniform(math.prod(shape) * 2, *seed, 2).reshape(*shape, 2) - 1
    halves = np.copysign(1 + (abs(signed) > 0.5), signed) if kind == "integers" else signed / (4 * form.elements)
    if kind == "zeros":
        halves *= _in_runs(abs(signed[..., 0]).ravel(), seed[0]).reshape(*shape, 1)
    return form.pack(content, halves)


def hardened(drawn: Array, dtype: str, harden: Callable[[Array, Array], Array], seed: tuple[int, int]) -> Array:
    """The op's own change to the drawn data."""
    uniform = _uniform(drawn.size, *seed, 1).reshape(drawn.shape)
    changed = np.asarray(harden(element_type(dtype).values(drawn), uniform))
    if changed.size != drawn.size or changed.dtype.kind not in "fiub":
        raise CannotCheck(f"an operand's `data` must return numbers of shape {drawn.shape}, not {changed.shape}")
    return convert(changed.reshape(drawn.shape), dtype)


def poison(length: int, dtype: str, fill: str, place: int) -> Array:
    """Makes what lies around an operand's data. Each operand gets other poison, so that a copy of it shows."""
    tile = _poison_tile(dtype, fill, place)
    return tile[:length].copy() if length <= len(tile) else np.resize(tile, length)


@lru_cache(64)
def _poison_tile(dtype: str, fill: str, place: int) -> Array:
    element = element_type(dtype)
    target = element.stored
    if form := element.block:
        content = _uniform(_POISON_TILE * form.size, place).reshape(_POISON_TILE, -1) * 256
        return form.pack(
            content, np.full((_POISON_TILE, 2), {"nan": np.nan, "zero": 0, "noise": 50, "huge": 6e4}[fill])
        )
    if fill == "zero":
        return np.zeros(_POISON_TILE, target)
    if fill == "noise":
        uniform = _uniform(_POISON_TILE, place)
        return convert(np.where(uniform < 0.5, -1, 1) * (20 + uniform * 80) + (0 if element.is_signed else 120), dtype)
    if fill == "huge":  # For a kernel whose max or comparison passes over a NaN.
        largest = element.precision.max / (2 + place) if element.is_float else np.iinfo(target).max - place
        return np.full(_POISON_TILE, largest, target)
    if element.is_float:
        return np.full(_POISON_TILE, _QUIET_NANS[dtype] + place, f"u{target.itemsize}").view(target)
    return np.full(_POISON_TILE * target.itemsize, 0x5B + place, np.uint8).view(target)
