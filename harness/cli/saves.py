"""Notices when one of the user's files is saved."""

import itertools
import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import watchfiles

from pitchspec.device.system.cache import cache_folder
from pitchspec.harness.runs.tasks import is_source

_STEP_MS = 100
"""The longest wait for a change, and the pause that ends one, since an editor may save in several steps."""


class Saves:
    """Watches the sources in the named files and folders, and any files that it is told of later."""

    def __init__(self, named: Collection[Path]) -> None:
        self._named = [path.absolute() for path in named]
        self._files, self._folders = set[Path](), set[Path]()
        self._changes: Iterator[set[tuple[watchfiles.Change, str]]] = iter(())
        self.reset()

    def reset(self) -> None:
        """Forgets the saves so far."""
        self._since, self.has_come = time.time(), False
        self._watch([*self._named, *self._sources()])

    def add(self, opened: Iterable[str]) -> None:
        """Watches the user's files among all that Python has opened. One that was saved since `reset` counts."""
        others = (sys.prefix, sys.base_prefix, str(cache_folder()), "/proc", "/sys", "/dev")
        own = {Path(path) for path in opened if not path.endswith(".pyc")} - self._files
        own = {path for path in own if not any(path.is_relative_to(other) for other in others)}
        self._watch(own)
        self.has_come |= any(os.path.isfile(path) and self._since < path.stat().st_mtime <= time.time() for path in own)

    def wait(self) -> bool:
        """Waits for a moment, and says whether there has been a save since `reset`."""
        if not self.has_come and (changed := {Path(path) for _, path in next(self._changes)}):
            # A folder changes with each report that is written into it, so only its coming and going counts.
            touched = {path for path in self._files if not path.is_dir() and {path, *path.parents} & changed}
            self.has_come = bool(touched or self._sources() - self._files)
        return self.has_come

    def _sources(self) -> set[Path]:
        return {file for path in self._named for file in filter(is_source, path.rglob("*"))}

    def _watch(self, files: Iterable[Path]) -> None:
        """Folders are watched, since an editor may save by putting a new file in the old one's place."""
        self._files |= {path for file in files for path in (file, Path(os.path.realpath(file)))}
        folders = {next(filter(os.path.isdir, file.parents), file) for file in self._files}
        folders |= {folder for path in self._named for folder in path.glob("**/")}
        if folders != self._folders:
            earlier, self._folders = self._changes, folders
            self._changes = watchfiles.watch(
                *folders,
                watch_filter=None,
                step=_STEP_MS,
                rust_timeout=1,
                yield_on_timeout=True,
                recursive=False,
                ignore_permission_denied=True,
            )
            # The new watcher begins with its first wait, and until then the old one is in charge.
            self._changes = itertools.chain([next(self._changes) | next(earlier, set())], self._changes)
