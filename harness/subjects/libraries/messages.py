"""What travels between the harness and a host's process, besides each `Enqueued` launch and each `Mistake`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.host import Route, Transcript
from pitchspec.harness.subjects.strided import Strided
from pitchspec.reference.elements import Array

from .interface import HostFunction, Installation, Library

MAX_SECONDS = 60
"""The processor time that a library may take between two launches."""
MAX_DRY_SECONDS = 1
"""A dry call that takes longer is going through its tensors by itself."""
MAX_RESIDENT_BYTES = 2**30

Mode = Literal["run", "route", "dry", "peer", "transcript"]
"""The ways to call a routine. For its `route` the launches are only noted, and a `dry` call moves no data either.
`peer` calls the CPU backend, and a `transcript` computes nothing."""


class Open(NamedTuple):
    name: str
    load: Callable[[], Library]
    installation: Installation
    gpu: StandIn
    shim: Path
    forgives_launches: bool = True
    watched: tuple[HostFunction, ...] = ()
    has_bf16: bool = False


class Invoke(NamedTuple):
    routine: int
    settings: Values
    operands: Mapping[str, Strided]
    mode: Mode


class Survey:
    """Asks for the ops that have no routine."""


class Built(NamedTuple):
    """Tells of a program that a call has built. Any later call may act on that, though it launches nothing of it."""

    files: frozenset[str]


class Done(NamedTuple):
    memories: Mapping[str, Array]
    launched: Route
    created: frozenset[str]
    mistakes: list[Mistake]
    """Those that were not told as they were made."""
    read_unwritten: bool
    transcript: Transcript | None = None
    lacking: tuple[str, ...] = ()
    start_digest: str = ""
