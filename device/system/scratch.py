"""Temporary folders that are removed even if their process is killed outright."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The pipe closes however we end. The pause lets the workers that write into the folder end first.
_REMOVE_AFTER_US = 'read -r _; command -p sleep 1; command -p rm -rf -- "$1"'


@contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = "pitchspec-") -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
    with (
        folder,
        subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_AFTER_US, "sh", folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as remover,
    ):
        try:
            yield Path(folder.name).absolute()
        finally:
            folder.cleanup()
            remover.kill()
