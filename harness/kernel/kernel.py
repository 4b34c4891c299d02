"""One variant of a kernel, with all that its header settles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pitchspec.device.jit import Constants
from pitchspec.device.program import Template
from pitchspec.reference import Layout, Tensor

from ..case import DATA_KINDS, Value, Values
from ..expression import Expression
from ..ops.op import Op, Setting


class Format(NamedTuple):
    dtype: str
    layout: Layout

    def __str__(self) -> str:
        return f"{self.dtype}:{self.layout.name}"


class HostRules(NamedTuple):
    """What a host works out for a case, beyond the constants of the op and its tensors."""

    constants: Callable[[Values, Mapping[str, Tensor], int], Constants]
    """Given the case, its tensors and the number of launches."""
    settings: Mapping[str, Setting] = {}
    requires: Callable[[str, frozenset[str]], str] = lambda convention, features: "1"
    """A further precondition."""


class Mapped(NamedTuple):
    """One item of `arguments`."""

    value: str | float | Expression
    """An operand's name, or a number, or for local memory its size in bytes."""
    type: str | None = None
    """The C type of a cast, or `local`."""
    parameter: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel:
    name: str
    file_name: str
    op: Op
    template: Template
    formats: Mapping[str, Format]
    defines: Mapping[str, str]
    computed: Mapping[str, Expression]
    """Defines that are worked out for each case, since the source is not given the macros that they name."""
    identity: Mapping[str, Value]
    """What a case line says, besides formats, to tell this variant from the others."""
    global_size: tuple[Expression, ...]
    local_size: tuple[Expression, ...] | None
    conditions: tuple[Expression, ...]
    """The precondition, cut at each `&&`."""
    origins: Mapping[str, str]
    """Where each macro in the header's expressions was first named."""
    convention: str
    input_padding: str
    input_tail: str
    output_tail: str
    rounding: str
    features: frozenset[str]
    index_bits: int
    accumulator: str
    tolerance: float
    data: tuple[str, ...]
    options: tuple[str, ...]
    entry: str | None
    arguments: tuple[Mapped, ...] | None
    host: HostRules | None
    unpadded: frozenset[tuple[str, str]]
    """Operand and side, where the kernel is told nothing by which it could mind a padding."""
    notes: tuple[str, ...] = ()
    """Comment lines that look like the header's, but were not taken for it."""

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {name: form.layout for name, form in self.formats.items()}

    @cached_property
    def allowances(self) -> list[str]:
        """How this check is weaker than the default one."""
        unpadded = ", ".join(f"{side} {name}" for name, side in sorted(self.unpadded))
        left_out = ", ".join(kind for kind in DATA_KINDS if kind not in self.data)
        said = {
            f"sums are kept in {self.accumulator}": self.accumulator != "f32",
            f"the error bound is {self.tolerance:g} times the derived one": self.tolerance != 1,
            "input padding holds zeros": self.input_padding == "zero",
            "the output's tail is not checked": self.output_tail == "any",
            f"data of these kinds is left out: {left_out}": bool(left_out),
            f"the arguments give no pitch or offset, so there is no padding: {unpadded}": bool(unpadded),
        }
        return [text for text, holds in said.items() if holds] + [*filter(None, (self.op.allowance, *self.notes))]
