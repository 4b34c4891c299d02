"""A subject is what is on trial. It says which cases it takes, and gives an executable that runs one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

from pitchspec.device.backend import Backend
from pitchspec.device.code import Code
from pitchspec.device.devices import Device
from pitchspec.device.errors import Crash, Hang
from pitchspec.device.launch import Launch, Outcome, Placement
from pitchspec.device.source import Source
from pitchspec.reference.ops.bounds import Arithmetic

from .buffer import OperandBuffer
from .case import Values
from .contract import Contract
from .expression import Expression
from .limitations import Limitations
from .op import Shapes
from .plan import Plan

Route = Mapping[str, frozenset[str]]
"""The kernels that a host launches for a case, in order, each with the files of its program that are known."""


class LaunchOptions(NamedTuple):
    """How one launch departs from the plain way."""

    guarded: bool = True
    placement: Placement = "aligned"
    other_groups: bool = False
    """Whether to choose a local size where the kernel leaves it to the runtime."""
    clean: Collection[str] = ()
    """The operands that get zeros in place of poison."""
    timed_runs: int = 0
    divergent: bool = False
    """Whether work-items make different sub-group calls, so that an emulation must refuse the launch."""
    inexact_seed: int | None = None
    max_work: int | None = None
    wraps: bool = False
    """These three are the sanitizer's, as in `Launch`."""

    def applied_to(self, launch: Launch) -> Launch:
        return replace(
            launch, placement=self.placement, inexact_seed=self.inexact_seed, max_work=self.max_work, wraps=self.wraps
        )


class BadLaunch(Exception):
    """The subject's own description of the launch is at fault, so there is none."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Executable(ABC):
    """A subject on one backend. The defaults suit a subject whose source and builds are out of sight."""

    device: Device
    arithmetic: Arithmetic
    any_width = False
    """Whether it runs sub-groups at a width that nobody asked for. That is known once a case has run."""
    queues = False
    """Whether launches can run while the caller goes on."""
    has_host = False
    """Whether something out of sight chooses the kernels, and may decline a case."""
    compiles_sizes = False
    """Whether that host builds anew for each shape."""
    peer: "Executable | None" = None
    """Another implementation by the same authors."""
    warnings: Collection[str] = ()
    crashes: list[tuple[Plan, Crash | Hang]] = []  # noqa: RUF012
    """The cases on which a host failed while it was asked for their route. The search takes them from here."""

    @abstractmethod
    def launch(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions, timeout: float) -> Outcome:
        """Raises `BadLaunch`, or what `Backend.launch` raises."""

    def enqueue(
        self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions, timeout: float
    ) -> Callable[[], Outcome]:
        """As `launch`, once the result is called. If it `queues`, `flush` lets the launch begin before that."""
        return partial(self.launch, plan, buffers, options, timeout)

    def flush(self) -> None:  # noqa: B027
        """Begin what is queued, without waiting."""

    def launch_of(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions) -> Launch | None:
        """The OpenCL calls that `launch` would make, if they are known."""
        return None

    def prepare(self, plans: Sequence[Plan]) -> None:  # noqa: B027
        """Begin their builds."""

    def build(self, plan: Plan) -> None:  # noqa: B027
        """Wait for its builds."""

    def route(self, plan: Plan) -> Route | None:
        """What the host would launch; None if it declines the case."""
        return {}

    def remember(self, reachable: Route) -> None:  # noqa: B027
        """Is told all that the host was seen to launch, for later runs."""

    @property
    def created(self) -> frozenset[str]:
        """The kernels that the host has made."""
        return frozenset()

    def codes(self, plan: Plan) -> list[Code]:
        """What this case compiles of each kernel, and of the functions that it calls."""
        return []

    def other_local_sizes(self, plan: Plan) -> list[tuple[int, ...]]:
        """Those that `other_groups` would choose."""
        return []

    def mismatches(self, plan: Plan) -> list[str]:
        """Oddities that may be meant, and so are told only once something has gone wrong."""
        return []

    @property
    def builds(self) -> int:
        """How many have been made."""
        return 0

    def build_key(self, plan: Plan) -> Hashable:
        """Plans with one key share a build."""
        return None

    @property
    def compiled(self) -> frozenset[str] | None:
        """The numbers that must be known at build time; None for all."""
        return frozenset()


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject(Contract, ABC):
    """One variant. The defaults suit a subject whose source is out of sight."""

    opaque: ClassVar[str] = ""
    """Why the detectors that need its launches cannot run, if those are out of sight."""
    aliases: Sequence[str] = ()
    """Other names of its op, by which it is given the layers of a model."""
    share: float = 1.0
    """A factor on its check's."""
    fused: bool = False
    """Whether it is there for the one kernel into which a host may fuse its steps."""

    @abstractmethod
    def executable(self, backend: Backend, limitations: Limitations) -> Executable:
        """Raises `Unsupported`."""

    def plan(self, values: Values, shapes: Shapes | None = None) -> Plan:
        return Plan(self, values, shapes)

    @property
    def source(self) -> Source | None:
        return None

    @property
    def defines(self) -> Mapping[str, str]:
        """The macros that all its cases share."""
        return {}

    @property
    def numbers(self) -> Mapping[int, bool]:
        """Those of its source, each with whether something is compared with it."""
        return {}

    @property
    def grids(self) -> Sequence[Expression]:
        """The extents of its launches."""
        return ()

    @property
    def has_own_macros(self) -> bool:
        """Whether its source's macros are not the plan's constants, so that any constant may lie behind one."""
        return False

    def constants_behind(self, macros: Collection[str]) -> set[str]:
        """The plan's constants that these macros of the source are known to be made of."""
        return set(macros)

    def possible_code(self, plan: Plan, varies: Callable[[str], bool]) -> Code:
        """All that may be compiled, given which macros vary between cases."""
        return Code(())
