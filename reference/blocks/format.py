"""Block-quantised formats: a run of elements shares its scales, and each element is a few bits."""

from collections.abc import Callable, Sequence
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

    def read(self, blocks: Array) -> Array:
        word = blocks[..., self.byte].astype(np.int32)
        if np.max(self.shift) + self.width > 8:
            word |= blocks[..., np.minimum(self.byte + 1, blocks.shape[-1] - 1)].astype(np.int32) << 8
        return np.asarray(word >> self.shift & (1 << self.width) - 1)


class Number(NamedTuple):
    """A number for each element: `step × (n − zero)`, where n is made of the pieces, lowest first."""

    pieces: Sequence[Bits]
    zero: float = 0
    signed: bool = False
    step: float = 1
    table: Callable[[], Array] | None = None
    """If there is one, the pieces choose a row of it, whose entries serve a run of elements in turn."""

    def read(self, blocks: Array) -> tuple[Array, Array]:
        """Gives the numbers, and the sizes of their terms."""
        number, place = np.zeros((), np.int32), 0
        for piece in self.pieces:
            number, place = number | piece.read(blocks) << place, place + piece.width
        if self.signed:
            number = number - (number >> place - 1 << place)
        if self.table:
            number = (rows := self.table())[number, np.arange(len(self.pieces[0].byte)) % rows.shape[1]]
        return self.step * (number - self.zero), abs(self.step) * (abs(number) + abs(self.zero))


class Half(NamedTuple):
    """A half, given by the bit at which each of its four nibbles begins."""

    nibbles: Sequence[int]

    @classmethod
    def at(cls, byte: int) -> "Half":
        return cls(range(8 * byte, 8 * byte + 16, 4))

    def read(self, blocks: Array) -> Array:
        bits = sum((blocks[..., [at // 8]].astype("u2") >> at % 8 & 15) << 4 * n for n, at in enumerate(self.nibbles))
        return np.asarray(bits, "u2").view("f2").astype(np.float64)

    def write(self, blocks: Array, values: Array) -> None:
        bits = values.astype("f2").view("u2")
        for n, at in enumerate(self.nibbles):
            blocks[..., at // 8] = blocks[..., at // 8] & 0xF0 >> at % 8 | (bits >> 4 * n & 15) << at % 8


_FIRST_HALF = Half.at(0)


class Power(NamedTuple):
    """A power of two, whose exponent plus 128 is a byte."""

    byte: int

    def read(self, blocks: Array) -> Array:
        return np.asarray(np.ldexp(1.0, blocks[..., [self.byte]].astype(int) - 128))

    def write(self, blocks: Array, values: Array) -> None:
        """Takes the power at or below each size. Zero gives the least, and a NaN the greatest."""
        exponents = np.where(values == 0, -127, np.where(np.isnan(values), 127, np.frexp(values)[1]))
        blocks[..., self.byte] = exponents + 127


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockFormat:
    """An element is `d × scale × (quant + delta) × signs + sign × m × minimum`, with the parts that the format has."""

    elements: int
    size: int
    """In bytes."""
    d: Half | Power = _FIRST_HALF
    quant: Number
    scale: Number | None = None
    delta: Number | None = None
    signs: Number | None = None
    m: Half | None = None
    minimum: Number | None = None
    sign: int = 1

    def unpack(self, items: Array) -> tuple[Array, Array]:
        """The exact elements along a new last axis, and for each the sizes of its terms, added up."""
        blocks = np.ascontiguousarray(items)[..., None].view(np.uint8)
        with np.errstate(invalid="ignore"):
            step = self.d.read(blocks)
            for factor in filter(None, (self.scale, self.signs)):
                step = step * factor.read(blocks)[0]
            quant, size = self.quant.read(blocks)
            if self.delta:
                quant, size = quant + (delta := self.delta.read(blocks)[0]), size + abs(delta)
            value, mass = step * quant, abs(step) * size
            if self.m:
                offset = self.sign * self.m.read(blocks) * (self.minimum.read(blocks)[0] if self.minimum else 1)
                value, mass = value + offset, mass + abs(offset)
        return value, mass

    def pack(self, content: Array, factors: Array) -> Array:
        """Blocks of these bytes, with `factors[..., 0]` as `d` and `factors[..., 1]` as `m`."""
        blocks = content.astype(np.uint8)
        for number, factor in enumerate(filter(None, (self.d, self.m))):
            factor.write(blocks, factors[..., number])
        return blocks.view(f"V{self.size}")[..., 0]
