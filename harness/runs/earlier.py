"""The results of earlier runs, which stand for as long as nothing changes that they depend on."""

import dataclasses
import os
import pickle
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from pitchspec.device.system.cache import digest_of, keep, recall
from pitchspec.harness.model.result import Result

_SECTION = "results"


def _state(file: str) -> tuple[int, str] | None:
    """The time shows an edit that has been undone."""
    with suppress(OSError):
        return os.stat(file).st_ctime_ns, digest_of(file)
    return None


@dataclasses.dataclass(frozen=True, eq=False)
class EarlierResults:
    key: str
    """Stands for all that a result depends on, but for its job and its kernels' files."""
    states: Mapping[str, tuple[int, str] | None]
    """Those files as they were before anything read them."""

    @staticmethod
    def states_of(files: Iterable[Path]) -> dict[str, tuple[int, str] | None]:
        return {file: _state(file) for file in (str(path.resolve()) for path in files)}

    def within(self, key: object) -> Self:
        return dataclasses.replace(self, key=f"{self.key} {key!a}")

    def recall(self) -> Result | None:
        if not (stored := recall(_SECTION, self.key)):
            return None
        digests: dict[str, str]
        result: Result
        digests, result = pickle.loads(stored)
        return result if self.has_files(digests) else None

    def has_files(self, digests: Mapping[str, str]) -> bool:
        return digests == self._digests(digests)

    def keep(self, result: Result, files: Collection[str]) -> None:
        """Keeps nothing if one of the result's `files` is unknown, or was edited while the run went on."""
        if all(self.states.get(file) and self.states[file] == _state(file) for file in files):
            keep(_SECTION, self.key, pickle.dumps((self._digests(files), result)))

    def _digests(self, files: Iterable[str]) -> dict[str, str]:
        return {file: state[1] for file in files if (state := self.states.get(file))}
