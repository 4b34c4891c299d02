"""An op says what is right: its operands, the settings that shape them, and the results to expect."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal

from pitchspec.device.build.tensor_macros import Constants, View
from pitchspec.reference import Layout, Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected

from .case import BUILDS, DATA_KINDS, FILLS, WIDTH, WIDTHS, Value, Values
from .expression import parse

Shapes = dict[str, dict[str, int]]
"""The size of each axis of each tensor that the case has. An axis that a layout lacks must come to 1."""

Role = Literal["input", "output", "in_place", "scratch"]
"""An operand in place is an output whose old content is an input. Scratch may end as anything."""

Range = tuple[float | str, float | str]

SIZES = (1,) * 7 + (2,) * 7 + (3,) * 6 + (4,) * 5 + (5,) * 4 + (6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 14)
"""Most faults show at small sizes. The search adds sizes around every block."""


@dataclass(frozen=True)
class Setting:
    """One thing that varies between cases: a size or a parameter."""

    options: Sequence[Value] = SIZES
    """Drawn evenly, so a repeat adds weight. The first is the default, which failures shrink towards."""
    _: KW_ONLY
    open: bool = False
    """Whether every integer above the first option is valid too."""
    size: bool = False
    """Whether it is a tensor's extent, to be tried around blocks and grown large. A size is always open."""
    extent: bool = False
    """Whether it is a size, or was one before a header listed its values. A tensor is empty where such a one is 0."""
    feature: str | None = None
    """The feature that a kernel's header must list, or the setting keeps its default."""
    implied: bool = False
    """Whether a kernel also opts in to that feature by reading a macro whose name begins like the feature's."""
    axis: str = ""
    """The axis that the first operand's layout must have, or the setting keeps its default."""
    spelt: Callable[[Sequence[str], Sequence[str]], Value] | None = None
    """Gives the value that a list in `op_parameters` stands for, given its items and the first operand's axes."""
    about: str = ""
    """The setting's meaning, where its name does not say."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "open", self.open or self.size)
        object.__setattr__(self, "extent", self.extent or self.size)

    @property
    def default(self) -> Value:
        return self.options[0]


SIZE = Setting(size=True)
RUN_SETTINGS = {
    "data": Setting(DATA_KINDS),
    "seed": Setting((0,), open=True),
    "fill": Setting(FILLS),
    "launch": Setting(("plain",)),
    "build": Setting(BUILDS),
    WIDTH: Setting(WIDTHS),
}
"""The settings that leave shapes and constants alone."""


@dataclass(frozen=True)
class Operand:
    """A tensor argument. `@op` fills in the fields that are left empty."""

    name: str
    """The operand's name in headers and case lines."""
    shape: str | None = None
    """C expressions for its sizes, unless the op has a function for all shapes."""
    _: KW_ONLY
    role: Role | Callable[[Values], Role] = "input"
    """A function may choose between `output` and `in_place`."""
    when: str = ""
    """The C condition on which a case has an optional operand with a `shape`."""
    flag: str = ""
    """The macro that is 1 when an optional operand is there."""
    implied: bool = False
    """Whether a kernel that ignores the flag has this optional operand just if it has a parameter to spare."""
    prefix: str = ""
    """The prefix of the operand's macros."""
    layout: str = ""
    dtype: str = ""
    """Defaults: a layout and a type, or the name of an operand to take them from."""
    about: str = ""
    """What the operand holds."""
    axes: Sequence[str] = ()
    """What findings call its last axes. An empty name keeps the layout's letter."""
    padded: bool = True
    finite: bool = False
    """Whether its data is never infinite, NaN or subnormal."""
    between: Range | Callable[[Values], Range | None] | None = None
    """The range of its data, without the upper end: numbers, or C expressions."""
    data: Callable[[Array, Array, Values], Array] | None = None
    """Makes data that is hard for the op, given the drawn data, as many numbers in [0, 1), and the settings."""

    @property
    def is_output(self) -> bool:
        return self.role not in ("input", "scratch")

    def role_in(self, values: Values) -> Role:
        return self.role(values) if callable(self.role) else self.role

    def range_in(self, values: Values) -> tuple[float, float] | None:
        ends = self.between(values) if callable(self.between) else self.between
        if ends is None:
            return None
        low, high = (parse(end)(values) if isinstance(end, str) else end for end in ends)
        return low, high


@dataclass(frozen=True)
class Presentation:
    """How a case is put to a kernel, beyond the constants that each tensor brings."""

    constants: Constants = field(default_factory=dict)
    views: Mapping[str, View] = field(default_factory=dict)
    """The views of tensors that the constants describe in part only."""
    launches: int | None = None
    """If set, the kernel is launched so many times, with the launch's number as a last argument."""
    divided: Mapping[str, str] = field(default_factory=dict)
    """Operands that are cut along an axis into parts shaped like their view, each laid out on its own."""
    apart: bool = False
    """Whether each launch gets its own part, and not all the parts end to end."""
    alternatives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """All the expressions that a macro stands for in any case. Those cases then share a build."""


def count_elements(values: Values, shapes: Shapes) -> int:
    return sum(math.prod(shape.values()) for shape in shapes.values())


@dataclass(frozen=True, kw_only=True)
class Op:
    """`@op` makes one."""

    name: str
    operands: Sequence[Operand]
    """The operands, in the order of the kernel's arguments. Data is seeded by this order, so it must never change."""
    settings: Mapping[str, Setting]
    shapes: Callable[[Values, Mapping[str, Layout]], Shapes]
    expect: Callable[[Values, Shapes, Mapping[str, Array], Arithmetic, Mapping[str, Array]], dict[str, Expected]]
    """Each output that the case has, given the arrays that the op reads, and the masses of those that are sums."""
    present: Callable[[Values, Mapping[str, Tensor], frozenset[str]], Presentation]
    """Given the case, its tensors and the kernel's features."""
    requires: str
    """A C condition on the settings and macros that every case meets."""
    work: Callable[[Values, Shapes], int]
    """Roughly the arithmetic steps in a case, by which cases are kept small and given time."""
    modes: Sequence[str]
    """Features that change how a case is presented, and have no setting."""
    file: str
    about: str
    any_rank: bool
    """Whether it has sizes for more axes than a layout is expected to have."""
    own_bound: bool
    """Whether its error bound is its author's, and not derived."""
    judges_values: bool = True
    separable: str = ""
    """A size along which each slice of the outputs depends only on the same slice of the inputs that have that size."""

    @cached_property
    def _extents(self) -> list[str]:
        return [name for name, setting in self.settings.items() if setting.extent]

    def least_size(self, values: Values) -> int:
        """Gives the least length that an axis may have in a case."""
        return int(all(map(values.__getitem__, self._extents)))

    @cached_property
    def default_constants(self) -> Constants:
        """The constants that the simplest case brings, beyond those of the tensors."""
        defaults = {name: setting.default for name, setting in self.settings.items()}
        tensors = {operand.name: Tensor("bfyx", {}) for operand in self.operands}
        return self.present(defaults, tensors, frozenset()).constants

    @cached_property
    def macros(self) -> frozenset[str]:
        return frozenset(self.default_constants).union(operand.flag for operand in self.operands if operand.flag)

    @property
    def own_names(self) -> list[str]:
        """The settings that no macro stands for, so that a header's expressions name them as they are."""
        return [name for name in self.settings if name.upper() not in self.macros]

    @property
    def features(self) -> frozenset[str]:
        return frozenset(setting.feature for setting in self.settings.values() if setting.feature).union(self.modes)
