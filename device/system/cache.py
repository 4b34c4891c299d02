"""Files kept between runs. They are a convenience: one that is missing, damaged or unwritable is no error."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

MAX_CACHE_BYTES = 2**29
MAX_UNUSED_SECONDS = 30 * 24 * 3600
_OUR_NAMES = re.compile(r"([0-9a-f]{64}|\w+-[0-9a-f]{16})(\.lock)?|(\.pitchspec-|tmp)\w{8}")
"""Matches the entries, locks and drafts of any release, since the folder may hold other files too."""
_pruned: set[Path] = set()
_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("PITCHSPEC_CACHE_DIR") or platformdirs.user_cache_dir("pitchspec"))


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, and a run that is killed, see the old file or the new one, never a part."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A pipe or a terminal must not be replaced.
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pitchspec-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def digest_of(file: str | Path) -> str:
    """Gives an empty text for what cannot be read."""
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest() if os.path.isfile(file) else ""
    except OSError:
        return ""


def _path(section: str, key: str) -> Path:
    return cache_folder() / section / hashlib.sha256(key.encode(errors="replace")).hexdigest()


def recall(section: str, key: str) -> bytes | None:
    try:
        stored = _path(section, key).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(_path(section, key))  # What is in use is pruned last.
    content = stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == stored[:_DIGEST_BYTES] else None


def keep(section: str, key: str, content: bytes) -> None:
    path = _path(section, key)
    if path.parent not in _pruned:
        _pruned.add(path.parent)
        prune(section)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)


@contextmanager
def making(section: str, key: str) -> Iterator[None]:
    """Wait for any other process that is making this entry. Where no lock can be had, both make it."""
    from filelock import FileLock  # It is slow to import, and seldom needed.

    path = _path(section, key).with_suffix(".lock")
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path))
        yield


def prune(section: str) -> None:
    """Drop what has long been unused, and the least recently used of a section that has outgrown its limit."""
    entries = []
    for path in (cache_folder() / section).glob("*") if os.path.isdir(cache_folder() / section) else ():
        with suppress(OSError):  # Another run may be pruning too.
            entries += [(path.lstat(), path)] if _OUR_NAMES.fullmatch(path.name) else []
    room = MAX_CACHE_BYTES
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        room -= status.st_size
        if room < 0 or status.st_mtime < time.time() - MAX_UNUSED_SECONDS:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()
