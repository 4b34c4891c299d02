"""The settings of a run, from arguments and from `[tool.pitchspec]` in the nearest pyproject.toml."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source import read_text
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.migration import all_migrated
from pitchspec.reference.errors import unknown

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("examples", "seed", "jobs"), int),
    **dict.fromkeys(("device", "require", "allow", "shapes_from", "dims"), list | str),
    **dict.fromkeys(("known_failures", "json", "junit", "html"), str),
    "time_budget": int | float,
    **dict.fromkeys(("large", "keep_going", "strict"), bool),
}
_PATHS = ("known_failures", "json", "junit", "html")
MAX_JOBS = 256


@dataclass(frozen=True, kw_only=True)
class Settings:
    device: Sequence[str] = ()
    examples: int = 1000
    seed: int = 0
    case: str | None = None
    large: bool = False
    keep_going: bool = False
    require: Sequence[str] = ()
    strict: bool = False
    allow: Sequence[str] = ()
    known_failures: Path | None = None
    shapes_from: Sequence[Path] = ()
    dims: Sequence[str] = ()
    jobs: int = 1
    time_budget: float | None = None
    shard: str | None = None
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None

    def __post_init__(self) -> None:
        if self.examples < 1 or not 1 <= self.jobs <= MAX_JOBS:
            raise CannotCheck(f"examples must be at least 1, and jobs from 1 to {MAX_JOBS}")
        if self.time_budget is not None and not self.time_budget > 0:
            raise CannotCheck("the time budget must be more than 0 seconds")
        for name in self.require:
            from .search.detectors import DETECTORS  # Most of the harness, which can load while the workers start.

            if name not in DETECTORS:
                raise CannotCheck(unknown("detector", name, DETECTORS))
        for name in self.allow:
            if name not in LimitationKind.__members__:
                raise CannotCheck(unknown("limitation", name, LimitationKind.__members__))
        self.part  # noqa: B018

    @property
    def part(self) -> tuple[int, int]:
        """The shard's number, from 1, and the number of shards."""
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", "1/1" if self.shard is None else self.shard)
        if not (match and 1 <= int(match[1]) <= int(match[2])):
            raise CannotCheck(f"a shard is I/N with I from 1 to N, not {self.shard!r}")
        return int(match[1]), int(match[2])

    @property
    def shards(self) -> list[str]:
        """As a report names them."""
        return ["{}/{}".format(*self.part)] if self.shard else []


def settings_from(given: Mapping[str, Any], folder: Path | None = None, defaults: Mapping[str, Any] = {}) -> Settings:
    """What is given, and not None, wins over the pyproject.toml at or above `folder`, if there is a folder."""
    found = {**defaults, **(_configured(folder) if folder else {})}
    found |= {key: value for key, value in given.items() if value is not None}
    for key in ("device", "require", "allow", "shapes_from", "dims"):
        found[key] = _listed(found.get(key, ()))
    found["shapes_from"] = tuple(map(Path, found["shapes_from"]))
    for key in ("require", "allow"):
        names = [name for names in found[key] for name in names.split(",")]
        found[key] = tuple(name.strip().lower().replace("-", "_") for name in names)
    for key in ("device", "require", "allow"):
        found[key] = all_migrated(key, found[key])
    return Settings(**found)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _configured(folder: Path) -> dict[str, Any]:
    folder = folder.resolve()
    path = next((f / "pyproject.toml" for f in (folder, *folder.parents) if (f / "pyproject.toml").is_file()), None)
    try:
        table = tomllib.loads(read_text(path))["tool"]["pitchspec"].items() if path else ()
    except (KeyError, TypeError, AttributeError):
        table = ()
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CannotCheck(f"{path}: {error}") from None
    found = {}
    for name, value in table:
        key = name.lower().replace("-", "_")
        if key not in _TYPES:
            raise CannotCheck(f"{path}: [tool.pitchspec]: {unknown('setting', name, _TYPES)}")
        words_only = not isinstance(value, list) or all(isinstance(item, str) for item in value)
        if not (isinstance(value, _TYPES[key]) and words_only) or isinstance(value, bool) != (_TYPES[key] is bool):
            raise CannotCheck(f"{path}: [tool.pitchspec]: {name} cannot be {value!r}")
        found[key] = Path(str(path)).parent / value if key in _PATHS else value
        if key == "shapes_from":
            found[key] = [Path(str(path)).parent / item for item in _listed(value)]
    return found
