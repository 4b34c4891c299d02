"""Bends a drawn case until it meets the precondition. Drawing again would almost never meet a narrow one."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ..case import Value
from ..expression import Expression
from ..kernel.plan import Plan
from .space import Space

_MAX_NUMBERS = 6
_MAX_TRIES = 12


class _Move(NamedTuple):
    key: str
    rule: str
    number: Value = 0

    def applied(self, value: Value, shortfall: int) -> Value:
        if self.rule == "set" or not isinstance(value, int) or not isinstance(self.number, int):
            return self.number
        return value + self.number * shortfall if self.rule == "shift" else -(-value // self.number) * self.number


class Steering:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._proven: dict[Expression, list[_Move]] = defaultdict(list)
        """The moves that have helped with each condition. Trying only these keeps a draw quick."""

    @cached_property
    def samples(self) -> list[Plan]:
        """A few cases that between them use every option of the closed settings, with sizes that differ."""
        space, plans = self._space, []
        closed = [len(set(setting.options)) for setting in space.shaping.values() if not setting.open]
        for turn in range(max([3, *closed])):
            values = dict(space.defaults)
            for place, (key, setting) in enumerate(space.shaping.items()):
                # A bare flag gives no hint of the way to go, so every option is tried.
            options = [setting.default, *numbers] if setting.open and condition.operands else setting.options
            yield from (_Move(key, "set", option) for option in dict.fromkeys(options))
