"""benchdnn's batch files: lists of descriptors and options, which may include one another."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..errors import SpecError
from .descriptors import parse_descriptor
from .onednn import Problem
from .options import Options

# The totals count a file each time it is included, so that a few small files cannot stand for endless work.
MAX_BYTES = 2**20
MAX_FILES = 256
MAX_DEPTH = 16
MAX_PROBLEMS = 10_000
MAX_WORD_LENGTH = 512


class Layer(NamedTuple):
    problem: Problem
    repeats: int
    origin: str
    """`file:line`."""


class Skipped(NamedTuple):
    descriptor: str
    reason: str
    origin: str


class Batch(NamedTuple):
    """Every descriptor of a batch file is in one of the two lists."""

    layers: list[Layer]
    skipped: list[Skipped]


def read_batch(path: str | os.PathLike[str]) -> Batch:
    """Read a batch file and those it includes. A refusal names the file, the line and the cause."""
    batch, options = Batch([], []), Options()
    for origin, word in _Files().words(Path(path), "", ()):
        if not word.startswith("-") and len(batch.layers) + len(batch.skipped) >= MAX_PROBLEMS:
            raise SpecError("benchdnn.limits", f"{origin}: there are more than {MAX_PROBLEMS} problems")
        try:
            if word.startswith("-"):
                options = options.after(word)
                continue
            descriptor = parse_descriptor(word)
        except SpecError as refusal:
            raise SpecError(refusal.label, f"{origin}: in {word[:80]!r}, {refusal.args[1]}") from None
        try:
            batch.layers.append(Layer(options.problem(descriptor), descriptor.repeats, origin))
        except SpecError as refusal:
            batch.skipped.append(Skipped(word, refusal.args[1], origin))
    if not batch.layers and not batch.skipped:
        raise SpecError("benchdnn.batch", f"{path} holds no descriptor")
    return batch


class _Files:
    """The files of one reading, and how much of the limits they have used."""

    def __init__(self) -> None:
        self._seen: list[Path] = []
        self._bytes = 0

    def words(self, path: Path, prefix: str, including: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Each word with its origin, and includes replaced by their words. `prefix` says who asked for the file."""
        text = self._read(path, prefix)
        if os.path.realpath(path) in including:
            raise SpecError("benchdnn.batch", f"{prefix}{path} includes itself")
        if len(including) > MAX_DEPTH:
            raise SpecError("benchdnn.limits", f"{prefix}includes are nested more than {MAX_DEPTH} deep")
        including = (*including, os.path.realpath(path))
        for number, line in enumerate(text.splitlines(), 1):
            for word in takewhile(lambda word: not word.startswith("#"), line.split()):
                origin = f"{path}:{number}"
                if len(word) > MAX_WORD_LENGTH:
                    raise SpecError("benchdnn.limits", f"{origin}: a word is longer than {MAX_WORD_LENGTH} characters")
                if word.lower().startswith("--batch="):
                    yield from self.words(
                        self._find(word.partition("=")[2].strip('"'), origin), f"{origin}: ", including
                    )
                else:
                    yield origin, word

    def _find(self, name: str, origin: str) -> Path:
        folders = dict.fromkeys([Path(), *(path.parent for path in self._seen)])
        for folder in folders:
            if os.path.isfile(folder / name):
                return folder / name
        raise SpecError("benchdnn.batch", f"{origin}: there is no file {name!r} in {' or '.join(map(str, folders))}")

    def _read(self, path: Path, prefix: str) -> str:
        self._seen.append(path)
        if len(self._seen) > MAX_FILES:
            raise SpecError("benchdnn.limits", f"{prefix}more than {MAX_FILES} files are read")
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise SpecError("benchdnn.batch", f"{prefix}cannot read {path}: {error.strerror}") from None
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            raise SpecError("benchdnn.limits", f"{prefix}{path} takes the text read past {MAX_BYTES} bytes")
        try:
            return data.decode(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise SpecError("benchdnn.batch", f"{path}:{line}: the text is not UTF-8; save the file as UTF-8") from None
