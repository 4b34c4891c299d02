"""The executor in a host's process. It sends each launch to the parent, and takes over what that left."""

from collections.abc import Callable, Mapping

import numpy as np

from pitchspec.device.errors import BadOption, BuildError, Unsupported
from pitchspec.device.launch import Outcome
from pitchspec.device.layer.executable import Executable
from pitchspec.device.layer.executor import Enqueued, Executor, Storage
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.ranges import Footprint, Ranges
from pitchspec.device.sanitizer.signatures import Signature
from pitchspec.device.system.serving import ask_parent

_POISON = 0xFF


class Relay(Executor):
    def __init__(self, note: Callable[[Enqueued], None]) -> None:
        self._note, self.is_dry = note, True
        self.mistakes: list[Mistake] = []
        """Those that the parent has not been told of."""
        self.kernels: set[str] = set()
        self.read_unwritten = False
        """Whether the host has read memory that nothing wrote, or that was computed from such."""

    def allocate(self, size: int) -> Storage:
        return Storage(np.zeros(size, np.uint8), np.zeros(size, np.uint8))

    def unwritten(self, storage: Storage, part: slice) -> None:
        storage.data[part] = _POISON

    def used(self, storage: Storage, ranges: Ranges, by_host: bool) -> None:
        self.read_unwritten |= by_host and any(
            storage.shadow[start:end].any() for start, end in zip(*ranges, strict=True)
        )

    def signatures(self, executable: Executable) -> Mapping[str, Signature] | None:
        """A host may stop at a source that does not build, or quietly do without it. So its launch is what fails."""
        try:
            return executable.signatures
        except BadOption:
            raise
        except (BuildError, Unsupported):
            return None

    def created(self, entry: str) -> None:
        self.kernels.add(entry)

    def found(self, mistake: Mistake) -> None:
        """The parent is told at once, since the host may abort."""
        if self.is_dry:
            self.mistakes.append(mistake)
        else:
            ask_parent(mistake)

    def launch(self, executable: Executable, enqueued: Enqueued) -> Mapping[int, Footprint] | None:
        self._note(enqueued)
        if self.is_dry:
            return None
        buffers = enqueued.buffers
        sent = [
            each if each.unwritten is not None and each.unwritten.any() else each._replace(unwritten=None)
            for each in buffers
        ]
        outcome: Outcome | None = ask_parent(enqueued._replace(buffers=sent))
        if outcome is None:
            return None
        # Sub-buffers overlap, so only what changed in each is taken over.
        pairs = [(each.data, new) for each, new in zip(buffers, outcome.buffers, strict=True) if new is not None]
        for old, new, changed in [(old, new, old != new) for old, new in pairs]:
            np.copyto(old, new, where=changed)
        if len(outcome.footprints) < len(buffers):
            return None
        for number, buffer in enumerate(buffers):
            if buffer.unwritten is not None and outcome.footprints[number].written:
                buffer.unwritten[:] = outcome.unwritten.get(number, 0)
        return outcome.footprints
