"""Makes a run's settings of arguments, and of `[tool.pitchspec]` in the nearest pyproject.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.migration import all_migrated
from pitchspec.harness.model.settings import Row, Settings, rows_for
from pitchspec.reference.errors import unknown


def settings_from(given: Mapping[str, Any], folder: Path | None = None, defaults: Mapping[str, Any] = {}) -> Settings:
    """Makes settings. A given value other than None wins over the pyproject.toml at or above any `folder`."""
    found = {**defaults, **(_configured(folder) if folder else {})}
    found |= {row.name: _typed(row, value) for row in rows_for("flag") if (value := given.get(row.name)) is not None}
    for key in ("require", "allow"):
        names = [name for names in found.get(key, ()) for name in names.split(",")]
        found[key] = tuple(name.strip().lower().replace("-", "_") for name in names)
    for key in ("device", "require", "allow"):
        found[key] = all_migrated(key, found.get(key, ()))
    for name in found["allow"]:
        if name not in LimitationKind.__members__:
            raise CannotCheck(unknown("limitation", name, LimitationKind.__members__))
    return Settings(**found)


def _typed(row: Row, value: Any, folder: Path = Path()) -> Any:
    """One value stands for a list of one. A path is relative to `folder`."""
    values = value if row.is_list and not isinstance(value, str | os.PathLike) else [value]
    typed = tuple(folder / each if row.kind is Path else str(each) if row.kind is str else each for each in values)
    return typed if row.is_list else typed[0]


def _configured(folder: Path) -> dict[str, Any]:
    folder = folder.resolve()
    path = next((f / "pyproject.toml" for f in (folder, *folder.parents) if (f / "pyproject.toml").is_file()), None)
    if path is None:
        return {}
    try:
        table = tomllib.loads(read_text(path))["tool"]["pitchspec"].items()
    except (KeyError, TypeError, AttributeError):
        return {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CannotCheck(f"{path}: {error}") from None
    from pydantic import TypeAdapter, ValidationError  # It is slow to import, and most runs have no such table.

    rows, found = {row.name: row for row in rows_for("file")}, {}
    for name, value in table:
        if not (row := rows.get(name.lower().replace("-", "_"))):
            raise CannotCheck(f"{path}: [tool.pitchspec]: {unknown('setting', name, rows)}")
        kind: Any = list[str] | str if row.is_list else str if row.kind is Path else row.kind
        try:
            found[row.name] = _typed(row, TypeAdapter(kind).validate_python(value, strict=True), path.parent)
        except ValidationError:
            raise CannotCheck(f"{path}: [tool.pitchspec]: {name} cannot be {value!r}") from None
    return found
