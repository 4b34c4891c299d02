"""The numbers by which a host describes a buffer. `HostTensor` adds the rules, both ours and upstream's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from .layout import Layout
from .names import find_layout


@dataclass(frozen=True)
class HostRecord:
    layout: str
    sizes: dict[str, int] = field(hash=False)
    pitches: dict[str, int] = field(hash=False)
    """Innermost first. They give addresses in plain layouts only."""
    lower: dict[str, int] = field(hash=False)
    upper: dict[str, int] = field(hash=False)
    view_offset: int
    first: int
    """The offset of the first element."""
    span: int
    """The physical size."""
    dtype: str

    @classmethod
    def of(cls, record: "HostRecord") -> Self:
        return cls(**vars(record))

    @property
    def definition(self) -> Layout:
        return find_layout(self.layout, weights="o" in self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())


def assemble(
    layout: str,
    sizes: Mapping[str, int],
    pitches: Mapping[str, int],
    lower: Mapping[str, int],
    upper: Mapping[str, int],
    dtype: str,
    view_offset: int = 0,
) -> HostRecord:
    """The record with the first offset and the physical size that follow from the rest."""
    first = view_offset + sum(pitch * lower[axis] for axis, pitch in pitches.items())
    span = view_offset + max(pitch * (lower[axis] + sizes[axis] + upper[axis]) for axis, pitch in pitches.items())
    return HostRecord(layout, dict(sizes), dict(pitches), dict(lower), dict(upper), view_offset, first, span, dtype)
