"""Reads a kernel's text, with its includes in place and its own line numbers kept."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from pitchspec.device.coverage import Place
from pitchspec.device.errors import CannotCheck

from .tokens import Directive, directives

MAX_FILE_BYTES = 2**20
MAX_TOTAL_CHARACTERS = 2**22
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 1000

_INCLUDED = re.compile(r'#\s*include\s*["<]([^">]+)[">]')
_MARKER = re.compile(r'\s*#\s*line\s+(\d+)(?:\s+"(.*)")?\s*')
COMPUTED_INCLUDE = re.compile(r"\$include\$(\d+)\$(.*)")
"""Stands for an `#include` whose file a macro names. It is a plain line, so that the preprocessor expands the name."""
GENERATED = "<program>"
"""The name of a text that a host has written. Its line numbers change with the shapes, so none is quoted."""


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


def line_marker(number: int, name: str) -> str:
    return f'#line {number} "{name}"\n'


def unescaped(name: str) -> bytes:
    """Gives the bytes of a file's name, which clang has escaped in a marker."""
    return name.encode().decode("unicode_escape").encode("latin-1")


def placed_lines(text: str) -> Iterator[tuple[Place | None, str]]:
    """Gives each line of a text with the place that its `#line` markers say. A marker itself has none."""
    name, number = "", 1
    for line in text.split("\n"):
        if marker := _MARKER.fullmatch(line):
            name, number = marker[2] or name, int(marker[1])
            yield None, line
        else:
            yield (name, number), line
            number += 1


@dataclass(frozen=True, eq=False)
class Source:
    text: str
    """All that the compiler is to see of the user's files, with `#line` markers."""
    lines: dict[str, list[str]]
    """The lines of each file, by the name that the markers give it."""
    paths: frozenset[Path] = frozenset()
    """The resolved paths of the files."""
    folders: tuple[Path, ...] = ()
    """The folders in which the preprocessor looks for a file."""
    reader: "_Reader | None" = None

    @cached_property
    def directives(self) -> list[Directive]:
        return list(directives(self.text))

    @property
    def files(self) -> dict[str, Path]:
        """The path behind each name that stands for a file."""
        return {name: path for path, name in self.reader.names.items() if path.is_file()} if self.reader else {}

    def including(self, number: str, expanded: str) -> "Source":
        """Gives the source with a file in place of a `COMPUTED_INCLUDE`, whose macros have this expansion."""
        assert self.reader
        return replace(self, text=self.text.replace(f"$include${number}$", self.reader.computed(int(number), expanded)))

    def line(self, name: str, number: int) -> str:
        lines = self.lines.get(name, [])
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def quoted(self, places: Sequence[Place]) -> str:
        """Gives the first two of these lines that are its own, each as `file:number: text`."""
        own = [(name, number, self.line(name, number).strip()) for name, number in places if name in self.lines][:2]
        return "\n".join(f"{name}: {text}" if name == GENERATED else f"{name}:{n}: {text}" for name, n, text in own)


def quoted_texts(quoted: str) -> list[str]:
    """Gives the lines that `Source.quoted` has quoted, without their places."""
    return [re.sub(r"^.*?(:\d+)?: ", "", line, count=1) for line in quoted.splitlines()]


def unnumbered(text: str) -> str:
    """Gives what messages have in common that differ only in their numbers, or the lines of an unrolled loop."""
    return re.sub(r"\d+", "", text)


def load_source(files: Sequence[tuple[Path, str]], include_folders: Sequence[Path] = ()) -> Source:
    """Join files, given as path and text.

    The includes of every branch are put in place, each read as `read_text` reads it, so that the result is all
    that any case may compile.
    """
    reader = _Reader(include_folders)
    text = "".join(piece for path, content in files for piece in reader.expand(path, content, ()))
    folders = (*(path.parent for path, _ in files), *include_folders)
    return Source(text, reader.lines, frozenset(reader.names), folders, reader)


class _Reader:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.names: dict[Path, str] = {}
        self._characters = self._includes = 0
        self.lines: dict[str, list[str]] = {}
        self._computed: list[tuple[Path, tuple[Path, ...], str]] = []
        """The file, its parents and the line's marker, for each include whose file a macro names."""
        self.computed = cache(self._resolved)

    def _resolved(self, number: int, expanded: str) -> str:
        """Gives the file, and then a directive that swallows the rest of the line. Clang reports a missing one."""
        includer, parents, marker = self._computed[number]
        wanted = _INCLUDED.match(f"#include {expanded}")
        if wanted and (included := self._find(wanted[1], includer)):
            return "".join([*self._included(included, parents, marker), "#undef $ "])
        return "#include "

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
        name, found = self._name(path), list(directives(text))
        self.lines[name] = text.split("\n")
        guard = f"PITCHSPEC_ONCE_{list(self.lines).index(name)}" if any(map(_is_once, found)) else ""
        yield (f"#ifndef {guard}\n#define {guard}\n" if guard else "") + line_marker(1, name)
        position, number, has_included = 0, 1, False
        for directive in found:
            yield text[position : directive.start]
            number, position = number + text.count("\n", position, directive.start), directive.start
            wanted, line = _INCLUDED.match(text, position, directive.end), text[position : directive.end]
            if wanted and (included := self._find(wanted[1], path)):
                yield from self._included(included, (*parents, path.resolve()), line_marker(number, name))
                position, has_included = wanted.end(), True
            elif directive.word == "include" and not wanted:
                self._computed.append((path, (*parents, path.resolve()), line_marker(number, name)))
                yield f"$include${len(self._computed) - 1}$ "
                position, has_included = position + line.find("include") + len("include"), True
            elif _is_once(directive):
                position = text.index("once", position) + len("once")
            elif has_included and directive.word in ("else", "elif", "endif") and "/*" not in line:
                # A marker in a branch that is not taken is ignored, so count afresh where a branch ends.
                number, position = number + line.count("\n"), directive.end
                yield f"{line}\n{line_marker(number, name)}"
        yield text[position:] + ("\n#endif\n" if guard else "\n")

    def _included(self, path: Path, parents: tuple[Path, ...], marker: str) -> Iterator[str]:
        text = read_text(path)
        if path.resolve() not in parents:
            yield from self.expand(path, text, parents)
        elif not any(_is_once(each) or each.word in ("if", "ifndef") for each in directives(text)):
            yield f'{marker}#error "{self._name(path)} includes itself without end"\n'
        yield marker

    def _find(self, name: str, includer: Path) -> Path | None:
        """An include that is not found is left to the preprocessor, since it may sit in a branch that is not taken."""
        candidates = (folder / name for folder in (includer.parent, *self._folders))
        return next((path for path in candidates if os.path.isfile(path)), None)


def _is_once(directive: Directive) -> bool:
    return directive.word == "pragma" and directive.names == ["once"]
