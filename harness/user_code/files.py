"""Python in a user's own file, which a header names as `FILE.py` or `FILE.py:NAME`."""

import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.harness.model.op import Op
from pitchspec.reference.errors import unknown

from .blame import blaming
from .worker import load_in_worker

_FILE_AND_NAME = re.compile(r"""["']?(.*\.py)["']?(?:\s*:+\s*(\w+))?["']?""", re.IGNORECASE)

Wanted = Callable[[Any, ModuleType], bool]
"""Picks out the values of a module. It is a function of ours."""


def op_in_file(text: str, folder: Path) -> Op | None:
    """Loads the op that the text names, or gives None if it names no file."""
    advice = "put `@op(...)`, from pitchspec.harness, before its function"
    found: Op | None = value_in_file(text, folder, "op", _is_op, advice)
    return found


def _is_op(value: object, module: ModuleType) -> bool:
    return isinstance(value, Op)


def value_in_file(text: str, folder: Path, what: str, wanted: Wanted, advice: str) -> Any:
    """The one wanted value of the file, or the named one. None if the text names no file."""
    if not (match := _FILE_AND_NAME.fullmatch(text)):
        return None
    path, name = folder / match[1], match[2]
    values = _values_of(str(path), path.resolve(), read_text(path), wanted)
    if not values:
        raise CannotCheck(f"{path} declares no {what}; {advice}")
    if name is None and len(values) > 1:
        raise CannotCheck(f"{path} declares {', '.join(values)}; say which, as in {match[1]}:{next(iter(values))}")
    spellings = {known.lower(): value for known, value in values.items()}
    found = values.get(name) or spellings.get(name.lower()) if name else next(iter(values.values()))
    if found is None:
        raise CannotCheck(f"{path}: {unknown(what, name, values)}")
    return found


@cache
def _values_of(file: str, place: Path, source: str, wanted: Wanted) -> dict[str, Any]:
    """The file runs once for each text that it has had."""
    return load_in_worker(file, partial(_wanted_of, file, place, source, wanted))


def _wanted_of(file: str, place: Path, source: str, wanted: Wanted) -> dict[str, Any]:
    module = run_file(file, place, source)
    return {name: value for name, value in vars(module).items() if wanted(value, module)}


def run_file(file: str, place: Path, source: str) -> ModuleType:
    """Runs a Python file, which can import its neighbours."""
    module = sys.modules[f"pitchspec_op_{place.stem}"] = ModuleType(f"pitchspec_op_{place.stem}")
    module.__file__ = str(place)
    sys.path.append(str(place.parent))
    with blaming(file, file, passed=()):
        exec(compile(source, file, "exec"), vars(module))
    return module
