"""Block-quantised formats: a run of elements shares its scales, and each element is a few bits. These are ggml's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Bits(NamedTuple):
    """Some bits of a number. `byte` and `shift` hold an entry for each element of the block."""

    byte: Array
    shift: Array | int
    width: int


class Number(NamedTuple):
    """A whole number for each element: its bits, lowest first, less `zero`."""

    pieces: Sequence[Bits]
    zero: int = 0
    signed: bool = False

    def read(self, blocks: Array) -> Array:
        """Without `zero`."""
        number, place = np.zeros((), np.int64), 0
        for byte, shift, width in self.pieces:
            number = number | (blocks[..., byte].astype(np.int64) >> shift & (1 << width) - 1) << place
            place += width
        return np.asarray(number - (number >> place - 1 << place) if self.signed else number)


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockFormat:
    """An element is `d × scale × quant + sign × m × minimum`, where `d` and `m` are halves at the given bytes."""

    elements: int
    size: int
    """In bytes."""
    d: int
    quant: Number
    scale: Number | None = None
    m: int | None = None
    minimum: Number | None = None
    sign: int = 1

    @property
    def halves(self) -> list[int]:
        return [self.d] if self.m is None else [self.d, self.m]

    def unpack(self, items: Array) -> tuple[Array, Array]:
        """The exact elements along a new last axis, and for each the sizes of its terms, added up."""
        blocks = np.ascontiguousarray(items)[..., None].view(np.uint8)
        d, *m = (blocks[..., at : at + 2].copy().view("<f2").astype(np.float64) for at in self.halves)
        with np.errstate(invalid="ignore"):
            step = d * (self.scale.read(blocks) - self.scale.zero) if self.scale else d
            quant = self.quant.read(blocks)
            value, mass = step * (quant - self.quant.zero), abs(step) * (abs(quant) + self.quant.zero)
            if m:
                offset = self.sign * m[0] * (self.minimum.read(blocks) if self.minimum else 1)
                value, mass = value + offset, mass + abs(offset)
        return value, mass

    def pack(self, content: Array, halves: Array) -> Array:
        """Blocks of these bytes, with `halves[..., 0]` as `d` and `halves[..., 1]` as `m`."""
        blocks = content.astype(np.uint8)
        for number, at in enumerate(self.halves):
            blocks[..., at : at + 2] = halves[..., number : number + 1].astype("<f2").view(np.uint8)
        return blocks.view(f"V{self.size}")[..., 0]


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

BLOCK_FORMATS = {
    "q4_0": BlockFormat(elements=32, size=18, d=0, quant=Number([_nibbles(2)], zero=8)),
    "q4_1": BlockFormat(elements=32, size=20, d=0, m=2, quant=Number([_nibbles(4)])),
    "q5_0": BlockFormat(elements=32, size=22, d=0, quant=Number([_nibbles(6), _fifth_bits(2)], zero=16)),
    "q5_1": BlockFormat(elements=32, size=24, d=0, m=2, quant=Number([_nibbles(8), _fifth_bits(4)])),
    "q8_0": BlockFormat(elements=32, size=34, d=0, quant=Number([Bits(2 + _I, 0, 8)], signed=True)),
    "q2_k": BlockFormat(
        elements=256,
        size=84,
        d=80,
        m=82,
        sign=-1,
        quant=Number([_k_pairs(16)]),
        scale=Number([Bits(_16, 0, 4)]),
        minimum=Number([Bits(_16, 4, 4)]),
    ),
    "q3_k": BlockFormat(
        elements=256,
        size=110,
        d=108,
        quant=Number([_k_pairs(32), _k_top_bits(0)], zero=4),
        scale=Number([Bits(96 + _16 % 8, _16 // 8 * 4, 4), Bits(104 + _16 % 4, _16 // 4 * 2, 2)], zero=32),
    ),
    "q4_k": BlockFormat(
        elements=256, size=144, d=0, m=2, sign=-1, quant=Number([_k_nibbles(16)]), scale=_K_SCALE, minimum=_K_MINIMUM
    ),
    "q5_k": BlockFormat(
        elements=256,
        size=176,
        d=0,
        m=2,
        sign=-1,
        quant=Number([_k_nibbles(48), _k_top_bits(16)]),
        scale=_K_SCALE,
        minimum=_K_MINIMUM,
    ),
    "q6_k": BlockFormat(
        elements=256,
        size=210,
        d=208,
        quant=Number([Bits(_K // 128 * 64 + _K % 64, _K // 64 % 2 * 4, 4), _k_pairs(128)], zero=32),
        scale=Number([Bits(192 + _16, 0, 8)], signed=True),
    ),
}
