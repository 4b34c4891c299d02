"""What installed packages add through entry points."""

from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from pitchspec.device.errors import CannotCheck
from pitchspec.reference import Layout, add_layout

from .worker import load_in_worker

T = TypeVar("T")


def loaded(point: EntryPoint, kind: type[T]) -> T:
    found: T = derived(point, kind, _itself)
    return found


def derived(point: EntryPoint, kind: type, derive: Callable[[Any], T]) -> T:
    """Gives what `derive` makes of the object, in the worker."""
    name = f"the entry point `{point.name} = {point.value}` in {point.group}"
    return load_in_worker(name, partial(_load, point.value, kind.__name__, derive))


def _itself(found: Any) -> Any:
    return found


def _load(value: str, kind: str, derive: Callable[[Any], T]) -> T:
    found = EntryPoint("", value, "").load()
    if kind not in [base.__name__ for base in type(found).__mro__]:
        raise CannotCheck(f"it is a {type(found).__name__}, and no {kind}")
    return derive(found)


@cache
def add_installed_layouts() -> None:
    for point in entry_points(group="pitchspec.layouts"):
        add_layout(loaded(point, Layout))
