"""Narrows an op to the values that `op_parameters` lists, such as `axis=1 mode=linear|cubic strides=[2,1]`."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value, Values
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op, Setting
from pitchspec.reference.errors import unknown

_NAME = re.compile(r"(?:^|[\s,]+)([A-Za-z_]\w*)\s*=\s*")
_MOST_ALTERNATIVES = 32


class Narrowed(NamedTuple):
    op: Op
    pinned: frozenset[str] = frozenset()
    """The settings whose values were listed."""
    conditions: tuple[Expression, ...] = ()
    """The conditions that keep the entries of each listed list together."""


def pairs_in(text: str) -> Iterator[tuple[str, str]]:
    stray, *pieces = _NAME.split(text.strip())
    if stray:
        raise CannotCheck(f"{stray[:40]!r} is no pair; write NAME=VALUE, with | between alternatives")
    return zip((name.lower() for name in pieces[::2]), pieces[1::2], strict=True)


def asking_for(op: Op, macros: Collection[str]) -> Op:
    """The op for a kernel that reads these macros: the settings that they tell of vary."""
    read = op.macros.intersection(macros)
    stems = {setting.feature for setting in op.settings.values() if setting.implied and setting.feature}
    return _freed(op, {stem for stem in stems if any(f"{name.lower()}_".startswith(f"{stem}_") for name in read)})


def _freed(op: Op, features: Collection[str]) -> Op:
    freed = {key: replace(s, feature=None) for key, s in op.settings.items() if s.implied and s.feature in features}
    return replace(op, settings={**op.settings, **freed}) if freed else op


def narrowed(before: Narrowed, name: str, text: str, axes: Sequence[str]) -> Narrowed:
    """Narrows the parameters by one more pair. `axes` are those of the first operand's layout."""
    op = _freed(before.op, [name])
    keys = _settings_named(op, name, axes)
    if text.strip().lower() == "any":
        freed = {key: replace(op.settings[key], feature=None) for key in keys}
        return before._replace(op=replace(op, settings={**op.settings, **freed}))
    alternatives = [_values(op, name, keys, each, axes) for each in text.split("|")]
    if len(alternatives) > _MOST_ALTERNATIVES:
        raise CannotCheck(f"{name} has more than the limit of {_MOST_ALTERNATIVES} alternatives")
    listed = {key: [*dict.fromkeys(each[key] for each in alternatives)] for key in alternatives[0]}
    settings = {key: _listed(op.settings[key], values) for key, values in listed.items()}
    varying = [key for key, values in listed.items() if len(values) > 1 and not isinstance(values[0], str)]
    conditions = (*before.conditions, _together(name, varying, alternatives)) if varying[1:] else before.conditions
    return Narrowed(replace(op, settings={**op.settings, **settings}), before.pinned.union(listed), conditions)


def _listed(setting: Setting, values: list[Value]) -> Setting:
    """The first value is that of the simplest case, which had better not be empty."""
    in_order = sorted(values, key=lambda value: setting.extent and value == 0)
    return Setting(in_order, extent=setting.extent, about=setting.about)


def _together(name: str, keys: Sequence[str], alternatives: Sequence[Values]) -> Expression:
    """Gives the condition that the entries all come from one of the lists. An expression cannot hold a real number."""
    if isinstance(alternatives[0][keys[0]], int):
        return parse(" || ".join(" && ".join(f"{key} == {each[key]}" for key in keys) for each in alternatives))
    if any(each[key] != each[keys[0]] for each in alternatives for key in keys):
        raise CannotCheck(f"{name} takes one list of real numbers, or several single ones")
    return parse(" && ".join(f"{key} == {keys[0]}" for key in keys[1:]))


def _settings_named(op: Op, name: str, axes: Sequence[str]) -> list[str]:
    """The setting of that name, or those that are the entries of a list: `pads` for `pads_before_y` and so on."""
    there = [key for key, setting in op.settings.items() if setting.axis in ("", *axes)]
    keys = [key for key in there if key.lower() == name]
    keys = keys or [key for key in there if re.fullmatch(rf"{name}(_before|_after|_start|_end)?_\w", key.lower())]
    if not keys:
        lists = dict.fromkeys(re.sub(r"_\w$", "", key) for key in there)
        raise CannotCheck(unknown(f"parameter of {op.name}", name, lists))
    return keys


def _values(op: Op, name: str, keys: Sequence[str], text: str, axes: Sequence[str]) -> dict[str, Value]:
    items = [item for item in re.split(r"[\s,]+", text.strip().strip("[]()")) if item]
    if spelt := op.settings[keys[0]].spelt:
        return dict.fromkeys(keys, spelt(items, axes))
    if len(items) not in (1, len(keys)):
        takes = (
            f"one value, or one for each of {', '.join(keys)}" if keys[1:] else "one value; put | between alternatives"
        )
        raise CannotCheck(f"{name} is {text.strip()[:40]!r}, but takes {takes}")
    entries = items if items[1:] else items * len(keys)
    return {key: _value(key, op.settings[key], item) for key, item in zip(keys, entries, strict=True)}


def _value(key: str, setting: Setting, text: str) -> Value:
    """A real number may be any, and a whole one any in the range of those that the op tries."""
    if isinstance(setting.default, str):
        words = {str(option).lower(): option for option in setting.options}
        if (word := text.strip("'\"").lower()) not in words:
            raise CannotCheck(unknown(f"value of {key}", text, map(str, setting.options)))
        return words[word]
    if isinstance(setting.default, float):
        with suppress(ValueError):
            if abs(real := float(text.rstrip("fF"))) < 1e38:
                return real
        raise CannotCheck(f"{key} is {text[:40]!r}, but takes a finite number")
    least = 0 if setting.extent else min(map(int, setting.options))
    most = 2**31 - 1 if setting.open else max(map(int, setting.options))
    with suppress(ValueError):
        if least <= (whole := int({"false": "0", "true": "1"}.get(text.lower(), text))) <= most:
            return whole
    raise CannotCheck(f"{key} is {text[:40]!r}, but takes whole numbers from {least} to {most}")
