"""Libraries as subjects. The real host runs in a process of its own, and its launches come back to the launcher.

A library's *name* is that of an entry point, or the absolute path of a Python file.
"""

import os
import sys
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.harness.user_code.extensions import derived
from pitchspec.harness.user_code.files import run_file
from pitchspec.harness.user_code.worker import load_in_worker
from pitchspec.reference.errors import unknown

from .interface import Library

_GROUP = "pitchspec.libraries"
_BUILT_IN = {name: EntryPoint(name, f"{__name__}.{name}:LIBRARY", _GROUP) for name in ("ggml", "openvino", "clblast")}


def entry_points_by_name() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=_GROUP)} | _BUILT_IN


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def name_of(library: object) -> str:
    """Gives the name by which the host's process can load what a user has given."""
    if isinstance(library, str | os.PathLike):
        return os.path.abspath(library) if is_file(str(library)) else str(library).lower()
    if not isinstance(library, Library):
        raise CannotCheck(f"a library is given by its name or as a `Library`, not as a {type(library).__name__}")
    for name, point in entry_points_by_name().items():
        if point.module in sys.modules and point.load() is library:
            return name
    raise CannotCheck(
        "a `Library` is loaded in a process of its own, so give the path of its file, "
        f"or install it: name it in the entry points {_GROUP}"
    )


def title_of(name: str) -> str:
    """Gives what reports call a library."""
    return find_library(name).extends or (Path(name).stem if is_file(name) else name)


def python_files(name: str) -> list[Path]:
    """Lists the files of a library's package, or those beside its single module, which it may import."""
    spec = None if is_file(name) else find_spec(_entry_point(name).module.partition(".")[0])
    if spec and spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py")]
    return list(Path((spec and spec.origin) or name).parent.glob("*.py"))


def _entry_point(name: str) -> EntryPoint:
    known = entry_points_by_name()
    if name not in known:
        raise CannotCheck(unknown("library", name, known) + "; a library of your own is FILE.py")
    return known[name]


@cache
def find_library(name: str) -> Library:
    """Gives a library's declaration, without running any of a user's code in this process."""
    if name in _BUILT_IN:
        return load_library(name)
    if is_file(name):
        return _extended(load_in_worker(os.path.relpath(name), partial(_declared_in_file, name)))
    return _extended(derived(_entry_point(name), Library, _declared))


def load_library(name: str) -> Library:
    """Gives a whole library, in its host's process."""
    return _extended(_in_file(name) if is_file(name) else _entry_point(name).load())


def _in_file(name: str) -> Library:
    file = os.path.relpath(name)
    if not isinstance(library := getattr(run_file(file, Path(name), read_text(Path(file))), "LIBRARY", None), Library):
        raise CannotCheck("it must set LIBRARY to a `Library`, from pitchspec.harness")
    return library


def _declared_in_file(name: str) -> Library:
    return _declared(_in_file(name))


def _extended(library: Library) -> Library:
    if not library.extends:
        return library
    if (name := library.extends.lower()) not in _BUILT_IN:
        raise CannotCheck(f"extends: {unknown('built-in library', name, _BUILT_IN)}")
    base: Library = _BUILT_IN[name].load()
    added = [replace(routine, header={**library.header, **routine.header}) for routine in library.routines]
    return replace(base, routines=[*base.routines, *added], extends=name)


def _declared(library: Library) -> Library:
    """Gives the library without what only the host's process calls, which may be any class of the package's."""
    routines = [replace(routine, call=_in_the_host) for routine in library.routines]
    second_opinion, lacking = library.second_opinion and _in_the_host, library.lacking and _in_the_host
    return replace(library, routines=routines, open=_in_the_host, second_opinion=second_opinion, lacking=lacking)


def _in_the_host(*_: object) -> NoReturn:
    raise NotImplementedError
