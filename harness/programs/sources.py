"""Finds the files that a host's program was read from, so that its lines can be named as the user knows them."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.coverage import Place
from pitchspec.device.errors import CannotCheck
from pitchspec.device.layer.executable import Unit
from pitchspec.device.source.files import GENERATED, placed_lines, read_text

_KERNEL_SUFFIXES = (".cl", ".clh", ".opencl", ".ocl")
_HOST_SUFFIXES = (".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".rs")
_MOST_FILES, _MOST_FOLDERS, _MOST_CHARACTERS = 4000, 4000, 2**24
_LEAST_CHARACTERS, _LEAST_VOTES, _MOST_PLACES = 10, 4, 256
_QUOTES = re.compile(r'''^(?:[^"]*(?:"""|R"\w*\()(?=\s*\w)|")|(?:\\n)?(?:""".*|\)\w*";|"[\s;,)\\]*|\\)$''')


class Line(NamedTuple):
    path: Path | None
    """None if no file has the line."""
    name: str
    number: int
    text: str
    whole: str
    """The text of its file or its program."""

    def __str__(self) -> str:
        return f"{self.name if self.path else GENERATED}:{self.number}: {self.text.strip()}"


class Sources:
    def __init__(self, command: Sequence[str]) -> None:
        """It looks in the command's own files and folders, and in the working folder."""
        self._named = [Path(word) for word in (each.partition("::")[0] for each in command[1:]) if os.path.exists(word)]
        self._origins, self._lines, self._text = cache(self._origins_of), cache(_lines_of), cache(_text_of)

    def _paths(self) -> Iterator[Path]:
        for start in (*self._named, Path()):
            yield start
            for folder, folders, files in itertools.islice(os.walk(start), _MOST_FOLDERS):
                folders[:] = sorted(name for name in folders if name[0] != "." and name != "site-packages")
                yield from (Path(folder, name) for name in sorted(files))

    @cached_property
    def _index(self) -> dict[str, list[tuple[Path, int]]]:
        """The places of each line of the user's files. Kernels come first."""
        paths = dict.fromkeys(
            path for path in self._paths() if path.suffix.lower() in _KERNEL_SUFFIXES + _HOST_SUFFIXES
        )
        index, room = defaultdict(list), _MOST_CHARACTERS
        for path in sorted(paths, key=lambda path: path.suffix.lower() not in _KERNEL_SUFFIXES)[:_MOST_FILES]:
            text = self._text(path) if room > 0 else ""
            if path.suffix.lower() in _KERNEL_SUFFIXES or "kernel" in text:
                room -= len(text)
                for number, line in enumerate(text.split("\n"), 1):
                    index[_bare(line)].append((path, number))
        return dict(index)

    def _origins_of(self, unit: Unit) -> dict[int, tuple[Path, int]]:
        """Gives the file and the line that each line of a program came from.

        A host may join files, add to one, or hold the text in a string. So each line votes for the files and the
        distances at which it occurs, and goes with the best supported of those.
        """
        lines = {number: _bare(text) for (name, number), text in self._lines(unit).items() if name == unit.name}
        telling = {n: self._index.get(text, []) for n, text in lines.items() if _is_telling(text)}
        votes = Counter((path, at - n) for n, places in telling.items() for path, at in places[:_MOST_PLACES])
        origins: dict[int, tuple[Path, int]] = {}
        for (path, shift), count in votes.most_common(_MOST_PLACES):
            own = self._text(path).split("\n")
            is_supported = count >= _LEAST_VOTES or 2 * count > len(telling)
            for number in range(max(1, 1 - shift), len(own) + 1 - shift) if is_supported else ():
                if lines.get(number) == _bare(own[number + shift - 1]):
                    origins.setdefault(number, (path, number + shift))
        return origins

    def line(self, units: Sequence[Unit], place: Place) -> Line | None:
        """Gives None for a line of the compiler's own headers."""
        name, number = place
        unit = next((unit for unit in units if place in self._lines(unit)), None)
        if unit is None:
            return None
        text = self._lines(unit)[place]
        if name != unit.name:
            path, content = Path(name), self._text(Path(name))
            if content.split("\n")[number - 1 : number] == [text]:
                return Line(path, _shown(path), number, text, content)
            own = {line: each for (file, line), each in self._lines(unit).items() if file == name}
            return Line(None, name, number, text, "\n".join(own.get(n, "") for n in range(1, min(max(own), 2**20) + 1)))
        if origin := self._origins(unit).get(number):
            return Line(origin[0], _shown(origin[0]), origin[1], text, self._text(origin[0]))
        return Line(None, name, number, text, unit.text)


def _is_telling(line: str) -> bool:
    return len(line) >= _LEAST_CHARACTERS and not line.startswith(("#if", "#else", "#endif"))


def _bare(line: str) -> str:
    """Gives a line without its spacing, and without the quotes of a host's string."""
    return (_QUOTES.sub("", line.strip()) if '"' in line or "\\" in line else line).strip()


def _lines_of(unit: Unit) -> dict[Place, str]:
    return {place: text for place, text in placed_lines(unit.whole) if place}


def _text_of(path: Path) -> str:
    with suppress(CannotCheck, ValueError):
        return read_text(path) if os.path.isfile(path) else ""
    return ""


def _shown(path: Path) -> str:
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)
