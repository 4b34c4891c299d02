"""benchdnn's batch files: lists of descriptors and options, which may include one another."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..errors import SpecError
from .descriptors import TooLarge, parse_descriptor
from .onednn import Problem
from .options import Options

# The totals count a file each time it is included, so that a few small files cannot stand for endless work.
MAX_BYTES = 2**25
MAX_FILES = 4096
MAX_DEPTH = 16
MAX_PROBLEMS = 1_000_000
MAX_WORD_LENGTH = 4096

_WORD = re.compile(r"""--[\w-]{1,40}=(?:"[^"]*"|'[^']*')(?!\S)|\S+""")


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
    """Every descriptor is in one of the two lists, or in both if options with commas make it several problems."""

    layers: list[Layer]
    skipped: list[Skipped]


def read_batch(path: str | os.PathLike[str]) -> Batch:
    """Read a batch file and those it includes. A refusal names the file, the line and the cause."""
    batch, options, parse, count = Batch([], []), Options(), cache(parse_descriptor), 0
    for origin, word in _Files().words(Path(path), "", ()):
        try:
            if word.startswith("-"):
                options = options.after(word)
                continue
            found = list(options.problems(descriptor := parse(word)))
        except TooLarge as refusal:
            found = [refusal.args[1]]
        except SpecError as refusal:
            raise SpecError(refusal.label, f"{origin}: in {word[:80]!r}, {refusal.args[1]}") from None
        if (count := count + len(found)) > MAX_PROBLEMS:
            raise SpecError("benchdnn.limits", f"{origin}: there are more than {MAX_PROBLEMS} problems")
        distinct = dict.fromkeys(found)
        batch.layers.extend(Layer(each, descriptor.repeats, origin) for each in distinct if isinstance(each, Problem))
        if reasons := [each for each in distinct if isinstance(each, str)]:
            batch.skipped.append(Skipped(word, "; ".join(reasons), origin))
    if not batch.layers and not batch.skipped:
        raise SpecError("benchdnn.batch", f"{path} holds no descriptor outside its comments")
    return batch


def _words(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line. A backslash at the end of a word, or alone after one, joins the next to it."""
    start, joined = 0, ""
    for number, line in enumerate(text.splitlines(), 1):
        for word in takewhile(lambda word: not word.startswith("#"), _WORD.findall(line)):
            if word == "\\" or (joined.endswith("\\") and len(joined) <= MAX_WORD_LENGTH):
                joined = joined.removesuffix("\\") + word
                continue
            if joined:
                yield start, joined.removesuffix("\\")
            start, joined = number, word
    if joined.removesuffix("\\"):
        yield start, joined.removesuffix("\\")


class _Files:
    """The files of one reading, and how much of the limits they have used."""

    def __init__(self) -> None:
        self._folders = {Path(): None}
        self._count = self._bytes = 0

    def words(self, path: Path, prefix: str, including: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Each word with its origin, and includes replaced by their words. `prefix` says who asked for the file."""
        text = self._read(path, prefix)
        if os.path.realpath(path) in including:
            raise SpecError("benchdnn.batch", f"{prefix}{path} includes itself")
        if len(including) > MAX_DEPTH:
            raise SpecError("benchdnn.limits", f"{prefix}includes are nested more than {MAX_DEPTH} deep")
        including = (*including, os.path.realpath(path))
        for number, word in _words(text):
            origin = f"{path}:{number}"
            if len(word) > MAX_WORD_LENGTH:
                raise SpecError("benchdnn.limits", f"{origin}: a word is longer than {MAX_WORD_LENGTH} characters")
            if word.lower().startswith("--batch="):
                yield from self.words(self._find(word.partition("=")[2].strip("\"'"), origin), f"{origin}: ", including)
            else:
                yield origin, word

    def _find(self, name: str, origin: str) -> Path:
        for folder in self._folders:
            if os.path.isfile(folder / name):
                return folder / name
        places = " or ".join(map(str, self._folders))
        raise SpecError("benchdnn.batch", f"{origin}: there is no file {name!r} in {places}")

    def _read(self, path: Path, prefix: str) -> str:
        self._folders[path.parent] = None
        self._count += 1
        if self._count > MAX_FILES:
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
