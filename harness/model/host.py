"""A host is the part of a subject that turns a case into launches. It runs none of them itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pitchspec.device.backend import Device
from pitchspec.device.build.request import Build
from pitchspec.device.build.template import Template
from pitchspec.device.build.tensor_macros import Constants
from pitchspec.device.errors import Crash, Hang
from pitchspec.device.launch import Argument, Buffer, Outcome, SparseBuffer
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.reference.ops.bounds import Arithmetic

from .buffer import OperandBuffer
from .plan import Plan


class Chosen(NamedTuple):
    """What a kernel's program is built from."""

    files: frozenset[str]
    """The files that are known."""
    options: str


Route = Mapping[str, Chosen]
"""The kernels that a host chooses for a case, in order."""


@dataclass(frozen=True, eq=False)
class KernelLaunch:
    """One kernel over one grid."""

    template: Template
    options: tuple[str, ...]
    entry: str | None
    """The kernel's name, or None for the source's only kernel."""
    macros: Constants
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    name: str = ""
    """What messages call the kernel, where the subject's own name does not say."""
    alternatives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The expressions that some macros may stand for in other cases."""
    offset: tuple[int, ...] = ()


Binder = Callable[[Build], list[Argument]]
"""Gives a launch's arguments once its kernel is built. It may raise `BadLaunch`."""


class Submission(NamedTuple):
    """Launches that run one after another, on the same buffers."""

    buffers: list[Buffer | SparseBuffer]
    launches: list[tuple[KernelLaunch, Binder]]
    traced: bool = False
    """Whether the host needs to know exactly which bytes they touch."""


Conversation = Generator[Submission, Outcome, Outcome]
"""Yields each submission and is sent its outcome. It returns one outcome whose buffers are the case's own."""


class BadLaunch(Exception):
    """The host's own description of a launch is at fault, so there is none."""

    def __init__(self, kind: str, message: str, note: str = "") -> None:
        super().__init__(message)
        self.kind, self.note = kind, note


class Transcript(NamedTuple):
    """A case in the terms of a library."""

    lines: list[str]
    program: str
    """Source that makes the call and needs only the library. It is empty if the operands are too large."""


class Host(ABC):
    """The defaults suit a host that takes every case, and has no choice of kernels."""

    gpu: StandIn | None = None
    """The GPU that it believes in, whose limits and habits then hold."""
    probes = 0.0
    """The number of cases in a row whose route is worth asking for, though none brings a new kernel."""
    compiles_sizes = False
    """Whether it builds anew for each shape."""
    peer: "Host | None" = None
    """Another implementation by the same authors."""
    warnings: Collection[str] = ()
    shows_launches = True
    """Whether there may be any for the sanitizer to see. It may become so with a case."""

    @property
    def for_sanitizer(self) -> "Host":
        return self

    @abstractmethod
    def arithmetic(self, device: Device) -> Arithmetic:
        """Says how results on this device are judged. Raises `Unsupported` if the device cannot serve."""

    @abstractmethod
    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        """Runs a case. Unless it is `guarded`, the kernels must not be given the buffers' guard bands."""

    def planned(self, plan: Plan) -> list[KernelLaunch]:
        """Gives the launches of `run`, if they are known beforehand. They may then be built and run ahead."""
        return []

    def route(self, plan: Plan) -> Route | None:
        """Names the kernels that it would choose for a case, or gives None if it declines the case."""
        return {}

    def rules_out(self, plan: Plan, peer_failure: Callable[[Plan], str]) -> bool:
        """Says whether the peer fails on a case because of its views. From then on, it declines such views."""
        return False

    def take_crash(self) -> tuple[Plan, Crash | Hang] | None:
        """Gives, once, a case on which it failed while it was asked for the route."""
        return None

    def transcript(self, plan: Plan, buffers: Sequence[OperandBuffer] = ()) -> Transcript | None:
        """With no `buffers`, the operands hold zeros."""
        return None

    def remember(self, kernels: Collection[str]) -> None:  # noqa: B027
        """Keeps for later runs all that it was seen to choose."""

    @property
    def files(self) -> frozenset[str]:
        """The kernel files that bear on its calls so far. An empty name stands for a program that is in no file."""
        return frozenset([""])

    @property
    def created(self) -> frozenset[str]:
        """The kernels that it has made, whether or not it launches them."""
        return frozenset()

    def mismatches(self, plan: Plan, builds: Sequence[Build]) -> list[str]:
        """Names oddities of the planned launches that may be meant, and so are told only beside a fault."""
        return []
