"""Builds native code into the cache, with the user's compilers and what `pitchspec setup` has installed."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from . import own_runtime
from .cache import cache_folder
from .errors import CannotCheck

_COMPILERS = {"CC": ("C", "cc", "gcc"), "CXX": ("C++", "c++", "g++")}
_LOG_LINES = 30


def compiler(variable: str) -> str:
    """The one that `CC` or `CXX` names, or else the usual one."""
    language, usual, package = _COMPILERS[variable]
    name = os.environ.get(variable) or usual
    if found := shutil.which(name):
        return found
    lack = f"an audit needs a {language} compiler, and `{name}` is not on the PATH"
    raise CannotCheck(f"{lack}; on Debian or Ubuntu: apt install {package}")


def from_setup(relative: str) -> Path:
    path = own_runtime.prefix() / relative
    if not (own_runtime.icd_file() and path.exists()):
        raise CannotCheck(f"an audit needs {path.name} and a loader that takes layers; run `pitchspec setup`")
    return path


def run_tool(what: str, *command: str | Path) -> None:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if done.returncode:
        raise CannotCheck("\n".join([f"{what} does not build:", *done.stdout.splitlines()[-_LOG_LINES:]]))


def built_once(name: str, ingredients: Iterable[bytes], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills. One that was cut short is never seen, and two processes do not both build."""
    digest = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in ingredients)).hexdigest()
    folder = cache_folder().absolute() / "native" / f"{name}-{digest[:16]}"
    if folder.is_dir():
        return folder
    import fcntl  # Windows has none, and imports this module too.

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                draft = Path(scratch, "made")
                draft.mkdir()
                build(draft)
                draft.rename(folder)
    except OSError as error:
        raise CannotCheck(
            f"cannot build {name} in {folder.parent}: {error.strerror}; set PITCHSPEC_CACHE_DIR"
        ) from None
    return folder


def compiled_layer() -> Path:
    source, headers = Path(__file__).with_name("layer") / "layer.c", from_setup("include/CL/cl_layer.h").parent

    def build(folder: Path) -> None:
        options = "-shared", "-fPIC", "-O1", "-pthread", "-I", headers.parent
        run_tool("the layer", compiler("CC"), *options, source, "-o", folder / "layer.so")

    return built_once("layer", [source.read_bytes(), (headers / "cl_icd.h").read_bytes()], build) / "layer.so"
