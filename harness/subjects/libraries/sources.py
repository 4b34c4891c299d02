"""What a host's program is made of: its kernels, and the file by which a report names its lines."""

import shlex
import subprocess
from functools import cache, lru_cache
from pathlib import Path

from pitchspec.device.code import Code, blank_directives, tokens_of
from pitchspec.device.emulation import EXTENSIONS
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


def file_behind(text: str, folder: Path | None) -> Path | None:
    return (
        next((path for path, content in _files(folder).items() if content and content in text), None)
        if folder
        else None
    )


def source_of(text: str, folder: Path | None) -> Source:
    pieces = [(_GENERATED, text)]
    if folder and (path := file_behind(text, folder)):
        pieces = list(zip((_GENERATED, path, Path("<rest>")), text.partition(_files(folder)[path]), strict=True))
    return load_source([(path, piece.removeprefix("\ufeff").replace("\r\n", "\n")) for path, piece in pieces if piece])


@lru_cache(64)
def kernels_in(text: str, options: str) -> list[str]:
    """Most programs are never launched, and the C compiler reads one in a thirtieth of our preprocessor's time."""
    defines = dict.fromkeys(EXTENSIONS, "1") | parse_options(shlex.split(options)).defines
    command = [compiler("CC"), "-E", "-P", "-undef", "-x", "c", *(f"-D{name}={body}" for name, body in defines.items())]
    expansion = subprocess.run([*command, "-"], input=text, capture_output=True, errors="replace").stdout
    return sorted(Code(tokens_of(blank_directives(expansion))).kernels)
