"""Reads the values of header keys, for any subject. Of two entries with one key, the later wins."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.contract import Format, widest_accumulator
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.op import Op
from pitchspec.harness.ops.parameters import Narrowed, asking_for, narrowed, pairs_in
from pitchspec.reference.elements import ROUNDINGS
from pitchspec.reference.errors import unknown

from .buffers import ReadList, read_views
from .comments import Entry, split_items
from .macros import Macros
from .variants import one_of

_RULES = {
    "input_padding": ("any", "zero"),
    "input_tail": ("zero", "any"),
    "output_tail": ("zero", "untouched", "any"),
    "rounding": tuple(ROUNDINGS),
    "float_rounding": tuple(ROUNDINGS),
    "accumulator": ("f32", "f16", "f64"),
    "nan_policy": ("any", "propagate"),
    "operation_order": ("stable", "any", "as_written"),
}
"""The words of each rule, which is a field of `Contract`. The first word is the default."""

T = TypeVar("T")


def _number(text: str, least: float, most: float) -> float:
    with suppress(ValueError):
        if least <= float(text) <= most:
            return float(text)
    raise CannotCheck(f"{text[:40]!r} is no number from {least:g} to {most:g}")


class Entries:
    def __init__(self, op: Op, entries: Sequence[Entry]) -> None:
        self.op, self._entries = op, entries

    def every(self, key: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.key == key]

    def last(self, key: str) -> Entry | None:
        return next(reversed(self.every(key)), None)

    def read(self, key: str, meaning: Callable[[str], T]) -> T | None:
        """Reads a key's value, or gives None if the key is missing or says `none`."""
        entry = self.last(key)
        if entry is None or entry.text.lower() == "none":
            return None
        with entry.blamed():
            return meaning(entry.text)

    def choice(self, key: str, known: Sequence[str], default: str | None = None) -> str:
        return self.read(key, lambda text: one_of("value", text, known)) or default or known[0]

    def words(self, key: str, known: Sequence[str]) -> list[str]:
        return self.read(key, lambda text: [one_of("name", word, known) for word in split_items(text)]) or []

    def number(self, key: str, least: float, most: float) -> float | None:
        return self.read(key, lambda text: _number(text, least, most))

    def list_reader(self, key: str, macros: Macros) -> ReadList:
        entry = self.last(key)
        return partial(macros.read_list, origin=f"{entry.origin if entry else ''}: {key}")

    def expressions(self, key: str, most: int, macros: Macros) -> tuple[Expression, ...]:
        return self.read(key, lambda text: self.list_reader(key, macros)(text, most)) or ()

    def rules(self, formats: Mapping[str, Format], habits: Mapping[str, str]) -> dict[str, Any]:
        """The fields of `Contract` by which results are judged."""
        if stray := habits.keys() - _RULES.keys():
            raise CannotCheck(unknown("habit of the convention", min(stray), _RULES))
        defaults = {"accumulator": widest_accumulator(formats), **habits}
        chosen = {key: self.choice(key, known, defaults.get(key)) for key, known in _RULES.items()}
        return {**chosen, "tolerance": self.number("tolerance", 1, 10_000) or 1.0}

    def views(self, formats: Mapping[str, Format]) -> dict[str, frozenset[str]]:
        """Empty if the key is missing."""
        if (entry := self.last("tensor_views")) is None:
            return {}
        with entry.blamed():
            return read_views(entry.text, self.op, formats)

    def narrowed(self, read: Collection[str], formats: Mapping[str, Format]) -> Narrowed:
        """The op for a subject that reads these macros. A later pair of `op_parameters` replaces an earlier one."""
        pairs: dict[str, tuple[str, Entry]] = {}
        for entry in self.every("op_parameters"):
            with entry.blamed():
                pairs = {} if entry.text.lower() == "none" else pairs | {n: (t, entry) for n, t in pairs_in(entry.text)}
        narrow = Narrowed(asking_for(self.op, read))
        for name, (text, entry) in pairs.items():
            with entry.blamed():
                narrow = narrowed(narrow, name, text, formats[self.op.operands[0].name].layout.axes)
        return narrow
