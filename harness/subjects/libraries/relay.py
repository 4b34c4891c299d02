"""The executor in a host's process. It sends each launch to the parent, and takes over what that left."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pitchspec.device.errors import BadOption, BuildError, Unsupported
from pitchspec.device.launch import Outcome
from pitchspec.device.layer.executable import Executable, Unit, joined, words_of
from pitchspec.device.layer.executor import Enqueued, Executor, Storage
from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.ranges import Footprint, Ranges
from pitchspec.device.sanitizer.signatures import Signature
from pitchspec.device.source.files import Source
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import preprocess
from pitchspec.device.system import cache
from pitchspec.device.system.serving import ask_parent

from .messages import Built
from .sources import files_behind, files_in, without_files

_POISON = 0xFF


class Relay(Executor):
    def __init__(self, note: Callable[[Enqueued], None]) -> None:
        self._note, self.only_notes = note, True
        self.is_heard = False
        """Whether the parent is waiting for an answer."""
        self.is_starting, self._from_start = True, list[Enqueued]()
        self._built_at_start: list[tuple[Executable, Mapping[str, Signature | None] | None]] = []
        self.mistakes: list[Mistake] = []
        """Those that the parent has not been told of."""
        self.kernels: set[str] = set()
        self.folder: Path | None = None
        """That of the library's kernel files."""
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

    def signatures(self, executable: Executable) -> Mapping[str, Signature | None] | None:
        if self.folder and self.is_heard and not self.is_starting:
            ask_parent(Built(files_behind(executable.units, self.folder)))
        found = self._signatures(executable)
        self._built_at_start += [(executable, found)] if self.is_starting else []
        return found

    def start_digest(self) -> str:
        """Covers all that the host can learn of its first programs, what of them is in no file, and those it ran."""
        built = [
            (
                [(without_files(unit.text, self.folder), unit.options) for unit in executable.units],
                sorted((signatures or {}).items()),
            )
            for executable, signatures in self._built_at_start
        ]
        return hashlib.sha256(ascii((built, [each.units for each in self._from_start])).encode()).hexdigest()

    def _signatures(self, executable: Executable) -> Mapping[str, Signature | None] | None:
        """A host may stop at a source that does not build, or quietly do without it. So the launch is what fails."""
        if stored := cache.recall("signatures_alone", executable.key):
            return pickle.loads(stored) or None
        try:
            return executable.signatures
        except BadOption:
            raise
        except (BuildError, Unsupported):
            cache.keep("signatures_alone", executable.key, pickle.dumps(found := dict(_each_alone(executable))))
            return found or None

    def include_folders(self, source: str) -> Sequence[Path]:
        return [path.parent for path in files_in(source, self.folder)] if "include" in source else ()

    def created(self, entry: str) -> None:
        self.kernels.add(entry)

    def found(self, mistake: Mistake) -> None:
        """The parent is told at once, since the host may abort."""
        if self.only_notes and self.moves_data:
            self.mistakes.append(mistake)
        else:
            ask_parent(mistake)

    def launch(self, executable: Executable, enqueued: Enqueued) -> Mapping[int, Footprint] | None:
        self._note(enqueued)
        if self.only_notes:
            self._from_start += [enqueued] if self.is_starting else []
            return None
        return self._made(enqueued) or None

    def catch_up(self) -> None:
        """Makes the launches of the library's start, which nobody listened for. They may fill its tables."""
        while self._from_start and self._made(self._from_start[0]) is not None:
            del self._from_start[0]

    def _made(self, enqueued: Enqueued) -> Mapping[int, Footprint] | None:
        """Gives no footprints if they are not known, and None if the parent has not made the launch."""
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
            return {}
        for number, buffer in enumerate(buffers):
            if buffer.unwritten is not None and outcome.footprints[number].written:
                buffer.unwritten[:] = outcome.unwritten.get(number, 0)
        return outcome.footprints


def _each_alone(executable: Executable) -> Iterator[tuple[str, Signature | None]]:
    """Gives the kernels of a program that does not build as a whole, with the signatures of those that do alone."""
    gpu, (_, options) = executable.gpu, joined(executable.units)
    version = parse_options(words_of(options)).version.replace(".", "") + "0"
    defines = dict.fromkeys(gpu.all_extensions, "1") | parse_options(words_of(options)).defines
    text = "\n".join(unit.whole for unit in executable.units)
    code = preprocess(Source(text, {}), {"__OPENCL_C_VERSION__": version, **defines}).code
    for name in code.kernels:
        signature, own = None, code.reached_from(name).text
        with suppress(BuildError, Unsupported):
            signature = Executable([Unit(own, options, own)], gpu).signatures.get(name)
        yield name, signature
