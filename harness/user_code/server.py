"""The worker's side of `worker.py`: it loads users' code, and calls it."""

import io
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.serving import serve
from pitchspec.reference import Layout, add_layout
from pitchspec.reference.layouts.names import added_layouts

from .blame import UserError, blaming, file_of
from .inputs import inputs_so_far, watch_inputs
from .worker import Origin

_SHARED = {"pitchspec", "numpy", "ml_dtypes", *sys.stdlib_module_names}
"""The packages that the other side may import, to rebuild what it is sent."""


@dataclass
class _Loaded:
    name: str
    folder: str
    """The working folder, as its code last left it."""
    functions: list[Callable[..., object]] = field(default_factory=list)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, functions: list[Callable[..., object]]) -> None:
        super().__init__(file)
        self._functions = functions

    def persistent_id(self, value: Any) -> int | None:
        """A number for each function that must stay here."""
        if not callable(value) or _is_shared(value):
            return None
        if isinstance(value, type):
            raise CannotCheck(f"it gave a {value.__name__}, where only plain values and functions can be taken")
        self._functions.append(value)
        return len(self._functions) - 1


def _is_shared(value: Any) -> bool:
    if isinstance(value, MethodType | partial) or (isinstance(value, FunctionType) and "<" in value.__qualname__):
        return False
    return (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0] in _SHARED


_loaded: dict[str, _Loaded] = {}


def _prepared(origin: Origin) -> _Loaded:
    sys.path[:] = origin.path
    os.environ.update(origin.environment)
    for layout in origin.layouts:
        add_layout(layout)
    return _loaded.setdefault(origin.key, _Loaded(origin.name, origin.folder))


def _answer(request: Origin | tuple[str, int, tuple[object, ...]]) -> tuple[bytes, set[str], list[Layout]]:
    """The result or the error, the files that were read, and the layouts that were added."""
    watch_inputs()
    if isinstance(request, Origin):
        loaded, function, arguments = _prepared(request), request.load, ()
    else:
        loaded = _loaded[request[0]]
        function, arguments = loaded.functions[request[1]], request[2]  # type: ignore[assignment]
    known, content = len(added_layouts()), io.BytesIO()
    try:
        with blaming(file_of(function), loaded.name, (MemoryError,) if arguments else ()):
            os.chdir(loaded.folder)
            result = function(*arguments)
            loaded.folder = os.getcwd()
            _Pickler(content, loaded.functions).dump(result)
    except (UserError, MemoryError) as error:
        content = io.BytesIO(pickle.dumps(MemoryError() if isinstance(error, MemoryError) else error))
    except KeyboardInterrupt:  # No key was pressed: this process has a session of its own.
        content = io.BytesIO(pickle.dumps(UserError(f"{loaded.name}: it raised KeyboardInterrupt")))
    return content.getvalue(), inputs_so_far(), added_layouts()[known:]


if __name__ == "__main__":
    serve(_answer)
