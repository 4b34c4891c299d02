"""What a host's program is made of: its kernels, and the file by which a report names its lines."""

import os
import re
import shlex
from functools import cache, lru_cache
from pathlib import Path

from pitchspec.device.build.template import Template
from pitchspec.device.emulate.qualcomm import with_wide_vectors
from pitchspec.device.layer.executable import Unit
from pitchspec.device.source.files import GENERATED, Source, load_source, unescaped
from pitchspec.device.source.options import parse_options

_GENERATED = Path(GENERATED)
_INCLUDED = re.compile(r'(?m)^#line 1 "(/.*)"')


@cache
def _files(folder: Path) -> dict[Path, str]:
    """Longest first, since one file may hold another."""
    texts = {
        path: path.read_bytes().decode(errors="replace") for path in sorted(folder.rglob("*.cl")) if path.is_file()
    }
    return dict(sorted(texts.items(), key=lambda item: -len(item[1])))


@cache
def _marks(folder: Path) -> dict[Path, str]:
    """Gives the longest inner line of each file, which is far quicker to look for than the whole."""
    return {path: max(content.split("\n")[1:-1], key=len, default="") for path, content in _files(folder).items()}


def files_in(text: str, folder: Path | None) -> list[Path]:
    """A host may join several files into one program."""
    if not folder:
        return []
    lines, marks = {"", *text.split("\n")}, _marks(folder)
    return [
        path for path, content in _files(folder).items() if marks[path] in lines and content.strip() and content in text
    ]


def without_files(text: str, folder: Path | None) -> str:
    """Gives a program's text with the name of each file in place of its content."""
    contents = _files(folder) if folder else {}
    for path in files_in(text, folder):
        text = text.replace(contents[path], path.name)
    return text


def source_of(text: str, options: str, folder: Path | None) -> Source:
    pieces, rest = list[tuple[Path, str]](), text
    contents = _files(folder) if folder else {}
    for path in sorted(files_in(text, folder), key=lambda path: text.index(contents[path])):
        if contents[path] in rest:  # It may lie within a longer file.
            before, content, rest = rest.partition(contents[path])
            pieces += [(Path("<rest>") if pieces else _GENERATED, before), (path, content)]
    pieces.append((Path("<rest>") if pieces else _GENERATED, rest))
    files = [(path, piece.removeprefix("\ufeff").replace("\r\n", "\n")) for path, piece in pieces if piece]
    files = [(path, with_wide_vectors(piece)) for path, piece in files]
    return load_source(files, [*map(Path, parse_options(shlex.split(options)).include_folders)])


@lru_cache(32)
def template_of(text: str, options: str, folder: Path | None, extensions: tuple[str, ...]) -> Template:
    return Template(source_of(text, options, folder), helpers=False, loose_vectors=True, extensions=extensions)


@lru_cache(1024)
def files_behind(units: tuple[Unit, ...], folder: Path | None) -> frozenset[str]:
    """The files that a program is made of, with those that the compiler has included."""
    escaped = {name for unit in units for name in _INCLUDED.findall(unit.whole)} if folder else ()
    included = (Path(os.fsdecode(unescaped(name))) for name in escaped)
    own = (path for unit in units for path in files_in(unit.text, folder))
    return frozenset(str(path.resolve()) for path in (*own, *filter(os.path.isfile, included)))


def forget_files() -> None:
    for function in (_files, _marks, template_of, files_behind):
        function.cache_clear()
