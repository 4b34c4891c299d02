"""Names that stored case lines and settings may hold, with what each means now."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

_SUCCESSORS: dict[str, dict[object, str]] = {
    "launch": {"oclgrind": "plain"},
    "device": {"oclgrind": "sanitizer"},
    "require": {"oclgrind": ""},
    "allow": {
        "simulated_only": "sanitizer_only",
        **dict.fromkeys(("hidden_races", "uninitialised_values", "oclgrind_disagrees"), ""),
        **dict.fromkeys(("header_line_ignored", "sub_group_width", "unread_source", "no_padding"), ""),
    },
}
"""The successors of each setting's former names. A name has none if it no longer makes a difference."""


def migrated(setting: str, value: T) -> T | str:
    return _SUCCESSORS.get(setting, {}).get(str(value).strip().lower(), value)


def all_migrated(setting: str, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(migrated(setting, name) for name in names if migrated(setting, name) or not name)
