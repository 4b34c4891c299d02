"""Libraries as subjects. The real host runs in a process of its own, and its launches come back to the launcher."""

import sys
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import NoReturn

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.user_code.extensions import derived
from pitchspec.reference.errors import unknown

from .interface import Library

_GROUP = "pitchspec.libraries"
_BUILT_IN = {name: EntryPoint(name, f"{__name__}.{name}:LIBRARY", _GROUP) for name in ("ggml", "openvino", "clblast")}


def entry_points_by_name() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=_GROUP)} | _BUILT_IN


def name_of(library: object) -> str:
    """The name under which a `Library` is installed. The host's process loads it by that, so it must have one."""
    if not isinstance(library, Library):
        raise CannotCheck(f"a library is given by its name or as a `Library`, not as a {type(library).__name__}")
    for name, point in entry_points_by_name().items():
        if point.module in sys.modules and point.load() is library:
            return name
    raise CannotCheck(
        f"a `Library` is loaded in a process of its own, so it must be installed: name it in the entry points {_GROUP}"
    )


def entry_point(name: str) -> EntryPoint:
    known = entry_points_by_name()
    if name not in known:
        raise CannotCheck(unknown("library", name, known))
    return known[name]


@cache
def find_library(name: str) -> Library:
    library: Library = _BUILT_IN[name].load() if name in _BUILT_IN else derived(entry_point(name), Library, _declared)
    return library


def _declared(library: Library) -> Library:
    """Gives the library without what only the host's process calls, which may be any class of the package's."""
    routines = [replace(routine, call=_in_the_host) for routine in library.routines]
    second_opinion, lacking = library.second_opinion and _in_the_host, library.lacking and _in_the_host
    return replace(library, routines=routines, open=_in_the_host, second_opinion=second_opinion, lacking=lacking)


def _in_the_host(*_: object) -> NoReturn:
    raise NotImplementedError
