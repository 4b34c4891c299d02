"""One variant of a kernel, with all that its header settles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pitchspec.device.code import Code
from pitchspec.device.jit import Constants
from pitchspec.device.options import parse_options
from pitchspec.device.program import Template
from pitchspec.harness.model.case import DATA_KINDS, Value, Values
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.limitations import Limitation, LimitationKind
from pitchspec.harness.model.op import Op, Setting
from pitchspec.reference import Layout, Tensor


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
    def all_defines(self) -> dict[str, str]:
        """Those of the options too."""
        return parse_options(self.options).defines | dict(self.defines)

    @cached_property
    def code(self) -> Code:
        """All that some case or device may compile."""
        known = {head.partition("(")[0] for head in self.all_defines}
        return self.template.preprocessor(lambda name: name not in known).read(self.all_defines)[0]

    @cached_property
    def limitations(self) -> list[Limitation]:
        """Those that the header and the op declare."""
        unpadded = ", ".join(f"{side} {name}" for name, side in sorted(self.unpadded))
        left_out = ", ".join(kind for kind in DATA_KINDS if kind not in self.data)
        declared = [
            (self.accumulator != "f32", LimitationKind.accumulator, f"sums are kept in {self.accumulator}"),
            (
                self.tolerance != 1,
                LimitationKind.tolerance,
                f"the error bound is {self.tolerance:g} times the derived one",
            ),
            (self.input_padding == "zero", LimitationKind.input_padding, "input padding holds zeros"),
            (self.output_tail == "any", LimitationKind.output_tail, "the output's tail is not checked"),
            (left_out, LimitationKind.data_left_out, f"data of these kinds is left out: {left_out}"),
            (
                unpadded,
                LimitationKind.no_padding,
                f"the arguments give no pitch or offset, so there is no padding: {unpadded}",
            ),
            (self.op.allowance, LimitationKind.own_bound, self.op.allowance),
            *((True, LimitationKind.header_line_ignored, note) for note in self.notes),
        ]
        return [Limitation(kind, reason) for holds, kind, reason in declared if holds]

    @property
    def allowances(self) -> list[str]:
        return [limitation.reason for limitation in self.limitations]
