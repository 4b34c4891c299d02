"""What a subject declares: the op that it computes, the cases that it takes, and the rules that it is held to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pitchspec.reference import Layout
from pitchspec.reference.elements import element_type
from pitchspec.reference.ops.bounds import Arithmetic

from .case import DATA_KINDS, UNBOUNDED_KINDS, Value
from .expression import Expression
from .limitations import Limitation, LimitationKind
from .op import Op, Setting

HOST_TAKES = Expression("HOST_TAKES")
"""The condition that a user's host rules take the case."""


class Format(NamedTuple):
    dtype: str
    layout: Layout

    def __str__(self) -> str:
        return f"{self.dtype}:{self.layout.name}"


class InPlace(NamedTuple):
    source: str
    """The input whose buffer an output lies in."""
    optional: bool


class Scratch(NamedTuple):
    dtype: str
    length: Expression


def widest_accumulator(formats: Mapping[str, Format]) -> str:
    """Gives the type that a kernel is held to, unless it says otherwise."""
    floats = {form.dtype for form in formats.values() if element_type(form.dtype).is_float}
    return "f64" if floats == {"f64"} else "f32"


@dataclass(frozen=True, kw_only=True, eq=False)
class Contract:
    """Most fields are header keys of the same name."""

    name: str
    file_name: str
    """Which all variants share."""
    op: Op
    formats: Mapping[str, Format]
    identity: Mapping[str, Value] = field(default_factory=dict)
    """What a case line says, besides formats, to tell this variant from the others."""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    """What varies between its cases, beyond the op's settings and the paddings."""
    pinned: frozenset[str] = frozenset()
    """The op's settings that it narrows. Their defaults are its own, so a case line spells them out."""
    conditions: tuple[Expression, ...] = ()
    """The precondition, cut at each `&&`."""
    presumed: tuple[Expression, ...] = ()
    """Further conditions, which nobody stated. Drawn cases meet them, but a given case need not."""
    origins: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Where each macro in its expressions was first named, and how it was spelt there."""
    opaque_macros: frozenset[str] = frozenset()
    """The macros that a host's own rules work out. Until a case meets those rules, any setting may lie behind one."""
    features: frozenset[str] = frozenset()
    data: tuple[str, ...] = DATA_KINDS
    index_bits: int = 32
    unpadded: frozenset[tuple[str, str]] = frozenset()
    """Each operand and side that gets no padding."""
    views: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The ways in which each operand may depart from a dense tensor."""
    in_place: Mapping[str, InPlace] = field(default_factory=dict)
    scratch: Mapping[str, Scratch] = field(default_factory=dict)
    zeroed: frozenset[str] = frozenset()
    """The outputs and the scratch buffers that start as zeros."""
    images: Mapping[str, tuple[Expression, ...]] = field(default_factory=dict)
    """The channels, the width, and perhaps the height of each operand that is an image."""
    input_padding: str = "any"
    input_tail: str = "zero"
    output_tail: str = "zero"
    rounding: str = "nearest_even"
    float_rounding: str = "nearest_even"
    accumulator: str = "f32"
    tolerance: float = 1.0
    nan_policy: str = "any"
    operation_order: str = "stable"
    caveats: tuple[Limitation, ...] = ()
    """Limitations that the other fields do not show."""

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {name: form.layout for name, form in self.formats.items()}

    def rounding_to(self, dtype: str) -> str:
        return self.float_rounding if element_type(dtype).is_float else self.rounding

    def arithmetic(self, flushes: bool, relaxed: bool = False, finite_math: bool = False) -> Arithmetic:
        relaxed &= self.accumulator != "f64"  # OpenCL relaxes no function of doubles.
        return Arithmetic(
            self.accumulator, flushes, self.tolerance, self.nan_policy, self.operation_order, relaxed, finite_math
        )

    @cached_property
    def limitations(self) -> list[Limitation]:
        """The limitations that are known before any case has run."""
        return [*self._declared_limitations(), *self.caveats]

    def _declared_limitations(self) -> Iterator[Limitation]:
        kind = LimitationKind
        if element_type(self.accumulator).bytes < element_type(widest_accumulator(self.formats)).bytes:
            yield Limitation(kind.accumulator, f"sums are kept in {self.accumulator}")
        if self.tolerance != 1:
            yield Limitation(kind.tolerance, f"the error bound is {self.tolerance:g} times the derived one")
        if self.input_padding == "zero":
            yield Limitation(kind.input_padding, "input padding holds zeros")
        if self.output_tail == "any":
            yield Limitation(kind.output_tail, "the output's tail is not checked")
        left_out = [name for name in DATA_KINDS if name not in self.data]
        if not set(left_out) <= set(UNBOUNDED_KINDS):  # A kernel may be written for finite numbers alone.
            yield Limitation(kind.data_left_out, f"data of these kinds is left out: {', '.join(left_out)}")
        if self.op.own_bound:
            yield Limitation(kind.own_bound, "the op gives its own error bound, in place of the derived one")
