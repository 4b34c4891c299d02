"""ggml's block formats."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from .format import Array, Bits, BlockFormat, Half, Number, Power

_I, _K = np.arange(32), np.arange(256)
"""The elements of a small block, and of a K-quant's."""
_16, _32 = _K // 16, _K // 32
"""The part of 16 or of 32 that each element of a K-quant lies in."""


def _nibbles(start: int) -> Bits:
    return Bits(start + _I % 16, _I // 16 * 4, 4)


def _fifth_bits(start: int) -> Bits:
    return Bits(start + _I // 8, _I % 8, 1)


def _k_pairs(start: int) -> Bits:
    return Bits(start + _K // 128 * 32 + _K % 32, _32 % 4 * 2, 2)


def _k_nibbles(start: int) -> Bits:
    return Bits(start + _K // 64 * 32 + _K % 32, _32 % 2 * 4, 4)


def _k_top_bits(start: int) -> Bits:
    return Bits(start + _K % 32, _32, 1)


_TOP = np.where(_32 < 4, 4, 6)
_K_SCALE = Number([Bits(4 + np.where(_32 < 4, _32, _32 + 4), 0, 4), Bits(4 + _32 % 4, _TOP, 2)])
_K_MINIMUM = Number([Bits(8 + _32, _32 // 4 * 4, 4), Bits(8 + _32 % 4, _TOP, 2)])


@cache
def _grid(name: str) -> Array:
    """Each line of the file has a table's name, its values, and then its rows as digits that choose among those."""
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    _, values, *rows = next(line for line in lines if line.startswith(f"{name} ")).split()
    return np.take(np.array(values.split(","), np.int32), [[*map(int, row)] for row in rows])


def _listed(*values: int) -> Callable[[], Array]:
    return partial(np.array, [[value] for value in values], np.int32)


def _run(first_bit: Array, width: int) -> Bits:
    return Bits(first_bit // 8, first_bit % 8, width)


def _even_signs() -> Array:
    """Seven bits are signs, and the eighth sign makes the number of negative ones even."""
    bits = np.arange(128)[:, None] >> np.arange(7) & 1
    return np.asarray(1 - 2 * np.column_stack([bits, bits.sum(axis=1) % 2]))


def _sign(bit: Array, size: float = 1) -> Number:
    return Number([_run(bit, 1)], zero=0.5, step=-2 * size)


def _odd(piece: Bits, step: float) -> Number:
    """Gives `step × (2n + 1)`."""
    return Number([piece], zero=-0.5, step=2 * step)


def _from_grid(name: str, *pieces: Bits) -> Number:
    return Number(pieces, table=partial(_grid, name))


_4, _8 = _K // 4, _K // 8
_NON_LINEAR = _listed(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TWICE_FP4 = _listed(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)

BLOCK_FORMATS = {
    "q4_0": BlockFormat(elements=32, size=18, quant=Number([_nibbles(2)], zero=8)),
    "q4_1": BlockFormat(elements=32, size=20, m=Half.at(2), quant=Number([_nibbles(4)])),
    "q5_0": BlockFormat(elements=32, size=22, quant=Number([_nibbles(6), _fifth_bits(2)], zero=16)),
    "q5_1": BlockFormat(elements=32, size=24, m=Half.at(2), quant=Number([_nibbles(8), _fifth_bits(4)])),
    "q8_0": BlockFormat(elements=32, size=34, quant=Number([Bits(2 + _I, 0, 8)], signed=True)),
    "q2_k": BlockFormat(
        elements=256,
        size=84,
        d=Half.at(80),
        m=Half.at(82),
        sign=-1,
        quant=Number([_k_pairs(16)]),
        scale=Number([Bits(_16, 0, 4)]),
        minimum=Number([Bits(_16, 4, 4)]),
    ),
    "q3_k": BlockFormat(
        elements=256,
        size=110,
        d=Half.at(108),
        quant=Number([_k_pairs(32), _k_top_bits(0)], zero=4),
        scale=Number([Bits(96 + _16 % 8, _16 // 8 * 4, 4), Bits(104 + _16 % 4, _16 // 4 * 2, 2)], zero=32),
    ),
    "q4_k": BlockFormat(
        elements=256,
        size=144,
        m=Half.at(2),
        sign=-1,
        quant=Number([_k_nibbles(16)]),
        scale=_K_SCALE,
        minimum=_K_MINIMUM,
    ),
    "q5_k": BlockFormat(
        elements=256,
        size=176,
        m=Half.at(2),
        sign=-1,
        quant=Number([_k_nibbles(48), _k_top_bits(16)]),
        scale=_K_SCALE,
        minimum=_K_MINIMUM,
    ),
    "q6_k": BlockFormat(
        elements=256,
        size=210,
        d=Half.at(208),
        quant=Number([Bits(_K // 128 * 64 + _K % 64, _K // 64 % 2 * 4, 4), _k_pairs(128)], zero=32),
        scale=Number([Bits(192 + _16, 0, 8)], signed=True),
    ),
    "q1_0": BlockFormat(elements=128, size=18, quant=Number([_run(16 + _K[:128], 1)], zero=0.5, step=2)),
    "q2_0": BlockFormat(elements=64, size=18, quant=Number([_run(16 + 2 * _K[:64], 2)], zero=1)),
    "mxfp4": BlockFormat(elements=32, size=17, d=Power(0), quant=Number([_nibbles(1)], table=_TWICE_FP4)),
    "iq4_nl": BlockFormat(elements=32, size=18, quant=Number([_nibbles(2)], table=_NON_LINEAR)),
    "iq4_xs": BlockFormat(
        elements=256,
        size=136,
        quant=Number([Bits(8 + 16 * _32 + _K % 16, _16 % 2 * 4, 4)], table=_NON_LINEAR),
        scale=Number([_run(32 + 4 * _32, 4), _run(16 + 2 * _32, 2)], zero=32),
    ),
    "iq2_xxs": BlockFormat(
        elements=256,
        size=66,
        quant=_from_grid("iq2_xxs", Bits(2 + 8 * _32 + _8 % 4, 0, 8)),
        signs=Number([_run(48 + 64 * _32 + _8 % 4 * 7, 7)], table=_even_signs),
        scale=_odd(_run(76 + 64 * _32, 4), 1 / 8),
    ),
    "iq2_xs": BlockFormat(
        elements=256,
        size=74,
        quant=_from_grid("iq2_xs", _run(16 + 16 * _8, 9)),
        signs=Number([_run(25 + 16 * _8, 7)], table=_even_signs),
        scale=_odd(_run(8 * 66 + 4 * _16, 4), 1 / 8),
    ),
    "iq2_s": BlockFormat(
        elements=256,
        size=82,
        quant=_from_grid("iq2_s", Bits(2 + _8, 0, 8), _run(8 * 66 + 2 * _8, 2)),
        signs=_sign(8 * 34 + _K),
        scale=_odd(_run(8 * 74 + 4 * _16, 4), 1 / 8),
    ),
    "iq3_xxs": BlockFormat(
        elements=256,
        size=98,
        quant=_from_grid("iq3_xxs", Bits(2 + _4, 0, 8)),
        signs=Number([_run(8 * 66 + 32 * _32 + _8 % 4 * 7, 7)], table=_even_signs),
        scale=_odd(_run(8 * 66 + 28 + 32 * _32, 4), 1 / 4),
    ),
    "iq3_s": BlockFormat(
        elements=256,
        size=110,
        quant=_from_grid("iq3_s", Bits(2 + _4, 0, 8), _run(8 * 66 + _4, 1)),
        signs=_sign(8 * 74 + _K),
        scale=_odd(_run(8 * 106 + 4 * _32, 4), 1),
    ),
    "iq1_s": BlockFormat(
        elements=256,
        size=50,
        quant=_from_grid("iq1_s", Bits(2 + _8, 0, 8), _run(8 * 34 + 16 * _32 + _8 % 4 * 3, 3)),
        delta=_sign(8 * 34 + 15 + 16 * _32, 1 / 8),
        scale=_odd(_run(8 * 34 + 12 + 16 * _32, 3), 1),
    ),
    "iq1_m": BlockFormat(
        elements=256,
        size=56,
        d=Half(range(8 * 48 + 12, 8 * 56, 16)),
        quant=_from_grid("iq1_s", Bits(_8, 0, 8), _run(8 * 32 + 4 * _8, 3)),
        delta=_sign(8 * 32 + 3 + 4 * _8, 1 / 8),
        scale=_odd(_run(8 * 48 + _K // 64 * 16 + _16 % 4 * 3, 3), 1),
    ),
}
