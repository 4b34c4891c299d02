"""Files kept between runs. They are a convenience: one that is missing, damaged or unwritable is no error."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_CACHE_BYTES = 2**29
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
        draft.replace(path)


def _path(shelf: str, key: str) -> Path:
    return cache_folder() / shelf / hashlib.sha256(key.encode(errors="replace")).hexdigest()


def recall(shelf: str, key: str) -> bytes | None:
    try:
        stored = _path(shelf, key).read_bytes()
    except OSError:
        return None
    content = stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == stored[:_DIGEST_BYTES] else None


def keep(shelf: str, key: str, content: bytes) -> None:
    path = _path(shelf, key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)


def prune(shelf: str) -> None:
    """Drop the oldest files of a shelf that has outgrown its limit."""
    with suppress(OSError):
        files = [(entry.stat(), entry.path) for entry in os.scandir(cache_folder() / shelf) if entry.is_file()]
        room = MAX_CACHE_BYTES
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            room -= status.st_size
            if room < 0:
                os.unlink(path)
