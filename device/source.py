"""Reads a kernel's text, with its includes in place and its own line numbers kept."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .errors import CannotCheck

MAX_FILE_BYTES = 2**20
MAX_TOTAL_CHARACTERS = 2**22
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 1000

COMMENT_OR_STRING = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?""", re.S
)
_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]')
_GUARD = re.compile(r"^[ \t]*#[ \t]*(pragma[ \t]+once|ifndef\b|if[ \t]*![ \t]*defined)", re.MULTILINE)


def read_text(path: Path) -> str:
    """A user's file as text. Bytes that are not UTF-8, as in an old comment, are replaced."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CannotCheck(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise CannotCheck(f"{path} is larger than the limit of 1 MiB")
    if b"\0" in content:
        raise CannotCheck(f"{path} is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()


def blank_comments(text: str) -> str:
    """The text with comments and string literals turned into spaces, so that positions and lines are kept."""
    return COMMENT_OR_STRING.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def line_marker(number: int, name: str) -> str:
    return f'#line {number} "{name}"\n'


@dataclass(frozen=True)
class Source:
    text: str
    """All that the compiler is to see of the user's files, with `#line` markers."""
    lines: dict[str, list[str]]
    """The lines of each file, by the name that the markers give it."""
    paths: frozenset[Path] = frozenset()
    """Those files, resolved."""

    def line(self, name: str, number: int) -> str:
        lines = self.lines.get(name, [])
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def quoted(self, places: Sequence[tuple[str, int]]) -> str:
        """The first two of these lines that are its own, each as `file:number: text`."""
        own = [(name, number) for name, number in places if name in self.lines]
        return "\n".join(f"{name}:{number}: {self.line(name, number).strip()}" for name, number in own[:2])

    @cached_property
    def places(self) -> dict[int, tuple[str, int]]:
        """For each line of `text` that comes from a file, from 1: the file's name and the line's number in it."""
        found, name, number = {}, "", 0
        for place, line in enumerate(self.text.split("\n"), 1):
            if marker := re.fullmatch(r'#line (\d+) "(.*)"', line):
                name, number = marker[2], int(marker[1])
            else:
                if line and line == self.line(name, number):
                    found[place] = name, number
                number += 1
        return found

    def rewritten(self, text: str) -> "Source":
        """With other lines in place of those of its text. Each still counts as the line that it replaces."""
        pieces, expected = [], None
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            if (place := self.places.get(number)) and place != expected:
                pieces.append(line_marker(place[1], place[0]))
            pieces.append(f"{line}\n")
            expected = place and (place[0], place[1] + 1)
        return Source("".join(pieces), self.lines)


def load_source(files: Sequence[tuple[Path, str]], include_folders: Sequence[Path] = ()) -> Source:
    """Join files, given as path and text.

    Includes are put in place here: the result is then a complete key for the cache, and folders whose names
    hold spaces, which PoCL's `-I` cannot take, work.
    """
    reader = _Reader(include_folders)
    text = "".join(piece for path, content in files for piece in reader.expand(path, content, ()))
    return Source(text, reader.lines, frozenset(reader.names))


class _Reader:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.names: dict[Path, str] = {}
        self._characters = self._includes = 0
        self.lines: dict[str, list[str]] = {}

    def _name(self, path: Path) -> str:
        """A name that is safe inside a string literal, and that no other file has."""
        if path.resolve() not in self.names:
            name = re.sub(r'["\\?\x00-\x1f\ud800-\udfff]', "_", path.name)
            while name in self.lines:
                name += "+"
            self.names[path.resolve()] = name
        return self.names[path.resolve()]

    def expand(self, path: Path, text: str, parents: tuple[Path, ...]) -> Iterator[str]:
        self._characters += len(text)
        self._includes += 1
        if len(parents) > MAX_INCLUDE_DEPTH:
            raise CannotCheck(f"{path}: includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}")
        if self._characters > MAX_TOTAL_CHARACTERS or self._includes > MAX_INCLUDES:
            raise CannotCheck(f"{path}: the includes pass the limit of {MAX_INCLUDES} files or 4 MiB")
        name, code = self._name(path), blank_comments(text)
        self.lines[name] = text.split("\n")
        once = re.search(r"^[ \t]*#[ \t]*pragma[ \t]+once", code, re.MULTILINE)
        if once:
            guard = f"PITCHSPEC_ONCE_{list(self.lines).index(name)}"
            yield f"#ifndef {guard}\n#define {guard}\n"
        yield line_marker(1, name)
        has_included = False
        for number, (line, bare) in enumerate(zip(self.lines[name], code.split("\n"), strict=True), 1):
            directive = bare.lstrip().startswith("#")
            wanted = _INCLUDE.match(line) if directive else None
            found = wanted and self._find(wanted[1], path)
            if wanted and found:
                if found.resolve() not in (*parents, path.resolve()):
                    yield from self.expand(found, read_text(found), (*parents, path.resolve()))
                elif not _GUARD.search(blank_comments(read_text(found))):  # A guard would leave it empty.
                    yield line_marker(number, name) + f'#error "{self._name(found)} includes itself without end"\n'
                yield line_marker(number, name) + line[wanted.end() :] + "\n"
                has_included = True
            else:
                yield ("" if directive and re.match(r"\s*#\s*pragma\s+once", bare) else line) + "\n"
                # A marker in a branch that is not taken is ignored, so count afresh where a branch ends.
                if (
                    has_included
                    and re.match(r"\s*#\s*(else|elif|endif)", bare)
                    and "/*" not in line
                    and line[-1] != "\\"
                ):
                    yield line_marker(number + 1, name)
        if once:
            yield "#endif\n"

    def _find(self, name: str, includer: Path) -> Path | None:
        """One that is not found is left to the compiler, since it may sit in a branch that is not taken."""
        candidates = (folder / name for folder in (includer.parent, *self._folders))
        return next((path for path in candidates if os.path.isfile(path)), None)
