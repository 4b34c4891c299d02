"""Builds native code, with the user's compilers and what `pitchspec setup` has installed.

The cache holds each build as one archive with a checksum, and a process unpacks its own copy. So nothing that
happens to the cache, before or during a run, costs more than the time to build again.
"""

import atexit
import hashlib
import io
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system import cache
from pitchspec.device.system.errand import run_apart
from pitchspec.device.system.scratch import scratch_folder

from . import own_runtime

_COMPILERS = {"CC": ("C", "cc", "gcc"), "CXX": ("C++", "c++", "g++")}
_LOG_LINES = 30
_SECTION = "native"
_unpacked: dict[str, Path] = {}


def compiler(variable: str) -> str:
    """The one that `CC` or `CXX` names, or else the usual one."""
    language, usual, package = _COMPILERS[variable]
    name = os.environ.get(variable) or usual
    if found := shutil.which(name):
        return os.path.abspath(found)
    lack = f"an audit needs a {language} compiler, and `{name}` is not on the PATH"
    raise CannotCheck(f"{lack}; on Debian or Ubuntu: apt install {package}")


def from_setup(relative: str) -> Path:
    path = own_runtime.prefix() / relative
    if not (own_runtime.icd_file() and path.exists()):
        raise CannotCheck(f"an audit needs {path.name}; run `pitchspec setup`")
    return path


def run_tool(what: str, *command: str | Path) -> None:
    """Runs it in an empty folder, so its paths must be absolute."""
    run_apart(f"the build of {what}", partial(_run_tool, what, *command))


def _run_tool(what: str, *command: str | Path) -> None:
    # A build may write where it runs: ggml's probe of the linker deletes any `a.out` there.
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    if done.returncode:
        raise CannotCheck("\n".join([f"{what} does not build:", *done.stdout.splitlines()[-_LOG_LINES:]]))


def built_once(name: str, ingredients: Iterable[bytes], build: Callable[[Path], None]) -> Path:
    """A folder with what `build` made, now or in an earlier run. It lasts as long as this process."""
    digest = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in ingredients)).hexdigest()
    key = f"{name} {digest} {platform.machine()} {platform.libc_ver()}"
    if key in _unpacked and _unpacked[key].is_dir():
        return _unpacked[key]
    try:
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder()) / name
            folder.mkdir()
            with cache.making(_SECTION, key):
                if archive := cache.recall(_SECTION, key):
                    _unpack(archive, folder)
                else:
                    build(folder)
                    cache.keep(_SECTION, key, _packed(folder))
            atexit.register(stack.pop_all().close)
    except OSError as error:
        raise CannotCheck(f"cannot build {name} in a temporary folder: {error}; TMPDIR names another") from None
    _unpacked[key] = folder
    return folder


def _packed(folder: Path) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.add(folder, ".")
    return content.getvalue()


def _unpack(content: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4.
        archive.extractall(folder)
