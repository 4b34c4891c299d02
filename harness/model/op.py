"""What the harness needs to know of an op: its tensors, the settings that shape them, and its right result."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pitchspec.device.jit import Constants, View
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected

from .case import Value, Values

Shapes = dict[str, dict[str, int]]
"""The size of each axis of each tensor that the case has. An axis that a layout lacks must come to 1."""

SIZES = (1,) * 7 + (2,) * 7 + (3,) * 6 + (4,) * 5 + (5,) * 4 + (6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 14)
"""Most faults show at small sizes. The search adds sizes around every block."""


@dataclass(frozen=True)
class Setting:
    """One thing that varies between cases."""

    options: Sequence[Value]
    """Drawn evenly, so a repeat adds weight. The first is the default, which failures shrink towards."""
    open: bool = False
    """Whether every integer above the first option is valid too."""
    size: bool = False
    """Whether it is a tensor's extent, to be tried around blocks and grown large."""
    feature: str | None = None
    """It keeps its default unless the kernel's header lists this feature."""
    about: str = ""
    """What it means, where its name does not say."""

    @property
    def default(self) -> Value:
        return self.options[0]


SIZE = Setting(SIZES, open=True, size=True)


@dataclass(frozen=True)
class Operand:
    """A tensor argument."""

    name: str
    """As headers and case lines call it."""
    prefix: str
    """Of its macros."""
    layout: str = "bfyx"
    dtype: str = "input0"
    """Defaults: a layout and a type, or the name of an operand to take them from."""
    padded: bool = True
    finite: bool = False
    """Whether its data is never infinite, NaN or subnormal."""
    between: Callable[[Values], tuple[float, float] | None] = lambda values: None
    """The range of its data, without the upper end, if the op restricts it."""
    flag: str | None = None
    """For an optional operand: the macro that is 1 when it is there."""


@dataclass(frozen=True)
class Presentation:
    """How a case is put to a kernel, beyond the constants that each tensor brings."""

    constants: Constants = field(default_factory=dict)
    views: Mapping[str, View] = field(default_factory=dict)
    """For tensors that the constants describe in part only."""
    launches: int | None = None
    """If set, the kernel is launched so many times, with the launch's number as a last argument."""
    divided: Mapping[str, str] = field(default_factory=dict)
    """Operands that are cut along an axis into parts shaped like their view, each laid out on its own."""
    apart: bool = False
    """Whether each launch gets its own part, and not all the parts end to end."""


def _count_elements(values: Values, shapes: Shapes) -> int:
    return sum(math.prod(shape.values()) for shape in shapes.values())


@dataclass(frozen=True)
class Op:
    name: str
    operands: Sequence[Operand]
    """In the order of the kernel's arguments. One is called `output`."""
    settings: Mapping[str, Setting]
    shapes: Callable[[Values, Mapping[str, Layout]], Shapes]
    expect: Callable[[Values, Mapping[str, Array], Arithmetic], Expected]
    present: Callable[[Values, Mapping[str, Tensor], str, frozenset[str]], Presentation]
    """Given the case, its tensors, the kernel's convention and its features."""
    requires: str = "1"
    """A C condition on the settings and macros that every case meets."""
    work: Callable[[Values, Shapes], int] = _count_elements
    """Roughly the arithmetic steps in a case, by which cases are kept small and given time."""
    reads_output: Callable[[Values], bool] = lambda values: False
    """Whether the output's former content is an input."""
    modes: Sequence[str] = ()
    """Features that change how a case is presented, and have no setting."""
    file: str = ""
    """Of the function, for an op that was declared with one."""
    any_rank: bool = True
    """Whether it has sizes for more axes than a layout is expected to have."""
    allowance: str = ""
    """How its check is weaker than the default one, if it is."""

    @cached_property
    def macros(self) -> frozenset[str]:
        """The names of the constants that its simplest case brings, beyond those of the tensors."""
        defaults = {name: setting.default for name, setting in self.settings.items()}
        tensors = {operand.name: Tensor("bfyx", {}) for operand in self.operands}
        return frozenset(self.present(defaults, tensors, "plain", frozenset()).constants)

    @property
    def features(self) -> frozenset[str]:
        return frozenset(setting.feature for setting in self.settings.values() if setting.feature).union(self.modes)
