"""A subject is what is on trial. It says which cases it takes, and has a host that turns a case into launches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pitchspec.device.coverage import Place
from pitchspec.reference import SpecError

from .case import Values
from .contract import Contract
from .expression import Expression
from .host import Host
from .limitations import Limitations
from .op import Shapes
from .plan import Plan


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject(Contract, ABC):
    """One variant. The defaults suit a subject whose source is out of sight."""

    opaque: ClassVar[str] = ""
    """Why the detectors that need its launches cannot run, if those are out of sight."""
    may_be_empty: ClassVar[bool] = False
    """Whether any size may be 0, since its host declines what it does not take."""
    aliases: Sequence[str] = ()
    """Other names of its op, by which it is given the layers of a model."""
    share: float = 1.0
    """A factor on its check's share of the examples."""
    unpassed: Sequence[str] = ()
    """The op's inputs that it is never given."""
    fused: bool = False
    """Whether it is there for the one kernel into which a host may fuse its steps."""
    large_cases: Sequence[Values] = ()
    """The settings of cases that are too large to be drawn."""

    @abstractmethod
    def host(self, limitations: Limitations) -> Host:
        """Gives a new host, which adds to `limitations` as it works."""

    def plan(self, values: Values, shapes: Shapes | None = None) -> Plan:
        try:
            return Plan(self, values, shapes)
        except ZeroDivisionError:
            if self.op.least_size(values):
                raise
            raise SpecError("layout.shape", f"{self.op.name} is not defined with a size of 0") from None

    @property
    def defines(self) -> Mapping[str, str]:
        """The macros that all its cases share."""
        return {}

    @property
    def numbers(self) -> Mapping[int, bool]:
        """The numbers in its source, each with whether something is compared with it."""
        return {}

    @property
    def grids(self) -> Sequence[Expression]:
        """The extents of its launches."""
        return ()

    @property
    def has_own_macros(self) -> bool:
        """Whether its source's macros are not the plan's constants, so that any constant may lie behind one."""
        return False

    def mistakes_in_source(self) -> Iterator[str]:
        """Gives the mistakes of its header that a build would show, to be told along with others."""
        yield from ()

    def constants_behind(self, macros: Collection[str]) -> set[str]:
        """Gives the plan's constants that these macros of the source are known to be made of."""
        return set(macros)

    def possible_lines(self, plan: Plan, varies: Callable[[str], bool]) -> Collection[Place]:
        """Gives the lines of its source that may be compiled, given which macros vary between cases."""
        return ()
