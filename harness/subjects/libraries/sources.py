"""What a host's program is made of: its kernels, and the file by which a report names its lines."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from pitchspec.device.code import Code, blank_directives, tokens_of
from pitchspec.device.emulation import EXTENSIONS
from pitchspec.device.errors import CannotCheck
from pitchspec.device.options import parse_options
from pitchspec.device.source import Source, load_source
from pitchspec.device.toolchain import compiler

_GENERATED = Path("<program>")


@cache
def _files(folder: Path) -> dict[Path, str]:
    """Longest first, since one file may hold another."""
    texts = {
        path: path.read_bytes().decode(errors="replace") for path in sorted(folder.rglob("*.cl")) if path.is_file()
    }
    return dict(sorted(texts.items(), key=lambda item: -len(item[1])))


def _files_in(text: str, folder: Path | None) -> list[Path]:
    """A host may join several files into one program."""
    return [path for path, content in _files(folder).items() if content.strip() and content in text] if folder else []


def source_of(text: str, options: str, folder: Path | None) -> Source:
    pieces = [(_GENERATED, text)]
    if folder and (paths := _files_in(text, folder)):
        parts = text.partition(_files(folder)[paths[0]])
        pieces = list(zip((_GENERATED, paths[0], Path("<rest>")), parts, strict=True))
    files = [(path, piece.removeprefix("\ufeff").replace("\r\n", "\n")) for path, piece in pieces if piece]
    return load_source(files, [*map(Path, parse_options(shlex.split(options)).include_folders)])


def quoted(source: Source, places: Sequence[tuple[str, int]]) -> str:
    """A line of generated source has no number, since that would change with the shapes."""
    return re.sub(rf"(?m)^({_GENERATED}):\d+", r"\1", source.quoted(places))


@lru_cache(1024)
def files_behind(text: str, options: str, folder: Path | None) -> frozenset[str]:
    """The files that a program is made of, with those that they include."""
    found = {path.resolve() for path in _files_in(text, folder)}
    if folder and "include" in text:
        with suppress(CannotCheck):  # Its build will say what is wrong.
            found |= {path for path in source_of(text, options, folder).paths if path.is_file()}
    return frozenset(map(str, found))


@lru_cache(64)
def kernels_in(text: str, options: str) -> list[str]:
    """Most programs are never launched, and the C compiler reads one in a thirtieth of our preprocessor's time."""
    defines = dict.fromkeys(EXTENSIONS, "1") | parse_options(shlex.split(options)).defines
    command = [compiler("CC"), "-E", "-P", "-undef", "-x", "c", *(f"-D{name}={body}" for name, body in defines.items())]
    expansion = subprocess.run([*command, "-"], input=text, capture_output=True, errors="replace").stdout
    return sorted(Code(tokens_of(blank_directives(expansion))).kernels)
