"""What the driver needs of whoever makes its launches."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.launch import Argument, Buffer, Local, Sampler
from pitchspec.device.ranges import Footprint, Ranges
from pitchspec.device.sanitizer.signatures import Declared, Signature
from pitchspec.reference.elements import Array

from .executable import Executable, Unit
from .mistakes import Mistake

_FORMS = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "half": "f2", "float": "f4", "double": "f8"}
_FORMS |= {f"u{name}": f"u{form[1]}" for name, form in _FORMS.items() if form[0] == "i"}


class Storage(NamedTuple):
    data: Array
    shadow: Array
    """A byte for each byte, which is not 0 where that is undefined."""
    origins: Array | None = None
    """The sanitizer's number for the origin of each four undefined bytes, if the memory is the sanitizer's own."""


class Enqueued(NamedTuple):
    """One launch of a host's, with all that is needed to run it alone."""

    units: tuple[Unit, ...]
    entry: str
    signature: Signature | None
    """None if its program does not build."""
    arguments: list[Argument]
    buffers: list[Buffer]
    """In the driver's process, their bytes are the buffers' own memory."""
    offset: tuple[int, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    traced: bool = False

    @property
    def key(self) -> str:
        """A digest of all but the buffers' content, by which a launch is known again in another run."""
        arguments = [each.tobytes() if isinstance(each, np.generic) else each for each in self.arguments]
        sizes = [len(each.data) for each in self.buffers], self.offset, self.global_size, self.local_size
        return f"k{zlib.crc32(repr((arguments, sizes)).encode()):08x}"

    @property
    def details(self) -> tuple[str, ...]:
        """The arguments and the grid, in words."""
        pairs = zip(self.signature.parameters if self.signature else (), self.arguments, strict=False)
        arguments = ", ".join(f"{parameter.name} = {self._spelt(parameter, given)}" for parameter, given in pairs)
        sizes = {
            "global size": self.global_size,
            "local size": self.local_size,
            "offset": any(self.offset) and self.offset,
        }
        grid = ", ".join(f"{name} {' × '.join(map(str, size))}" for name, size in sizes.items() if size)
        return *([f"arguments: {arguments}"] if arguments else []), f"grid: {grid}"

    def name_of(self, buffer: int) -> str:
        """Names a buffer by the parameters that are given it."""
        pairs = zip(self.signature.parameters if self.signature else (), self.arguments, strict=False)
        return " or ".join(
            f"`{parameter.name}`" for parameter, given in pairs if type(given) is int and given == buffer
        )

    def _spelt(self, parameter: Declared, given: Argument) -> str:
        if isinstance(given, int):
            if image := self.buffers[given].image:
                return f"image of {' × '.join(map(str, image.extents[: image.type.axes + image.type.is_array]))}"
            return f"buffer of {len(self.buffers[given].data)} bytes"
        if given is None or isinstance(given, Local | Sampler):
            return "NULL" if given is None else f"{given.size} local bytes" if isinstance(given, Local) else "sampler"
        if not (form := _FORMS.get(parameter.base_type.split()[0].rstrip("0123456789"))):
            return f"{given.nbytes} bytes"
        numbers = ", ".join(map(str, np.frombuffer(given.tobytes(), form)))
        return f"({numbers})" if "," in numbers else numbers


class Executor(ABC):
    forgives_launches = False
    """Whether the host is told that a launch succeeded which OpenCL refuses, since it would only abort."""
    counts_launches = False
    """Whether each launch is a round of the host's work, from which it should keep no memory objects."""
    moves_data = True
    """If not, each call is checked and each launch passed on, but no memory is read or written."""

    @abstractmethod
    def allocate(self, size: int) -> Storage:
        """Gives memory that counts as defined. Raises `MemoryError`."""

    @abstractmethod
    def launch(self, executable: Executable, enqueued: Enqueued) -> Mapping[int, Footprint] | None:
        """Makes a launch, and gives what it touched of each buffer, or None if that is not known."""

    @abstractmethod
    def found(self, mistake: Mistake) -> None: ...

    def signatures(self, executable: Executable) -> Mapping[str, Signature | None] | None:
        """Raises `BuildError`. With None, the build succeeds with any kernel that is asked for."""
        return executable.signatures

    def include_folders(self, source: str) -> Sequence[Path]:
        """Where else the files that a source includes may lie."""
        return ()

    def created(self, entry: str) -> None:  # noqa: B027
        """The host has made a kernel."""

    def dropped(self, executable: Executable) -> None:  # noqa: B027
        """No kernel of it will be launched again."""

    def free(self, storage: Storage) -> None: ...  # noqa: B027

    def unwritten(self, storage: Storage, part: slice) -> None:  # noqa: B027
        """A part of new memory is about to be used."""

    def used(self, storage: Storage, ranges: Ranges, by_host: bool) -> None:  # noqa: B027
        """A command other than a launch reads these bytes."""
