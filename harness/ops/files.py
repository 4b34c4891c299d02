"""Ops in a user's own file, which a header names as `FILE.py` or `FILE.py:NAME`."""

import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source import read_text
from pitchspec.harness.model.op import Op
from pitchspec.reference.errors import unknown

from .extensions import blaming

_FILE_AND_NAME = re.compile(r"""["']?(.*\.py)["']?(?:\s*:+\s*(\w+))?["']?""", re.IGNORECASE)
_given: dict[str, Op] = {}


def header_text(op: Op) -> str:
    """How a header would name an op that a Python caller holds. Here the text then stands for that very op."""
    text = f"{op.file}:{op.name}"
    _given[text] = op
    return text


def op_in_file(text: str, folder: Path) -> Op | None:
    """None if the text names no file."""
    match = _FILE_AND_NAME.fullmatch(text)
    if text in _given or not match:
        return _given.get(text)
    path, name = folder / match[1], match[2]
    source = read_text(path)
    ops = _ops_of(str(path), path.resolve(), source)
    if not ops:
        raise CannotCheck(f"{path} declares no op; put `@op(...)`, from pitchspec.harness, before its function")
    if name is None and len(ops) > 1:
        raise CannotCheck(f"{path} declares {', '.join(ops)}; say which, as in {match[1]}:{next(iter(ops))}")
    spellings = {known.lower(): op for known, op in ops.items()}
    found = ops.get(name) or spellings.get(name.lower()) if name else next(iter(ops.values()))
    if found is None:
        raise CannotCheck(f"{path}: {unknown('op', name, ops)}")
    return found


@cache
def _ops_of(file: str, place: Path, source: str) -> dict[str, Op]:
    """The file runs once for each text that it has had, and can import its neighbours."""
    module = sys.modules[f"pitchspec_op_{place.stem}"] = ModuleType(f"pitchspec_op_{place.stem}")
    module.__file__ = str(place)
    sys.path.append(str(place.parent))
    try:
        with blaming(file, file):
            exec(compile(source, file, "exec"), vars(module))
    finally:
        sys.path.remove(str(place.parent))
    return {name: value for name, value in vars(module).items() if isinstance(value, Op)}
