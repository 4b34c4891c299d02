"""Changes a drawn case, one setting at a time, until it meets the precondition.

Drawing again would almost never meet a narrow one.
"""

import copy
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from pitchspec.harness.model.case import Value
from pitchspec.harness.model.contract import HOST_TAKES
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.layouts.layout import round_up

from .space import CaseSpace

_MAX_NUMBERS = 6
_MAX_TRIES = 12


class _Move(NamedTuple):
    key: str
    rule: str
    number: Value = 0

    def applied(self, value: Value, shortfall: int) -> Value:
        if self.rule == "set" or not isinstance(value, int) or not isinstance(self.number, int):
            return self.number
        if self.rule == "shift":
            return value + self.number * shortfall
        if self.rule == "leap":  # By whole blocks, which keeps a remainder that an earlier condition asks for.
            return value + round_up(shortfall, self.number)
        return round_up(value, self.number)


class Solver:
    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self._proven: dict[Expression, list[_Move]] = defaultdict(list)
        """The moves that have helped with each condition. Trying only these keeps a draw quick."""
        self._seen_influence: dict[str, set[str]] = defaultdict(set)
        self.learns = True

    def fresh(self) -> "Solver":
        """One that shares what is known of the space, but has learnt no move."""
        other = copy.copy(self)
        other._proven = defaultdict(list)
        return other

    @cached_property
    def samples(self) -> list[Plan]:
        """A few cases that between them use every option of the closed settings, with sizes that differ."""
        space, plans = self._space, []
        closed = [len(set(setting.options)) for setting in space.shaping.values() if not setting.open]
        for turn in range(max([3, *closed])):
            values = dict(space.defaults)
            for place, (key, setting) in enumerate(space.shaping.items()):
                options = list(dict.fromkeys(setting.options))
                step = 1 + (turn + place) % 3 if setting.open else turn
                values[key] = 2 + step if setting.size and turn else options[step % len(options) if turn else 0]
            plans.append(space.repaired(values))
        return [plan for plan in plans if plan]

    @property
    def _influence(self) -> dict[str, set[str]]:
        """Gives the settings that were seen to change each macro."""
        space, found = self._space, self._seen_influence
        if found:
            return found
        for sample, (key, setting) in itertools.product(self.samples[:3], (space.shaping | space.paddings).items()):
            value = sample.values[key]
            others = [value + 1] if setting.open else [o for o in dict.fromkeys(setting.options) if o != value][:3]
            for other in others:
                if changed := space.plan({**sample.values, key: other}):
                    for name, _ in sample.constants.items() ^ changed.constants.items():
                        found[name].add(key)
        return found

    def settings_behind(self, macros: Iterable[str]) -> list[str]:
        """Paddings first and sizes last, since a case keeps most of its interest in its sizes."""
        space, macros = self._space, set(macros)
        keys = macros.union(*(self._influence.get(macro, ()) for macro in macros))
        if unexplained := macros & space.subject.opaque_macros - self._influence.keys():
            keys |= set(space.shaping) | (set(space.paddings) if HOST_TAKES.symbol in unexplained else set())
        return sorted((key for key in space.paddings | space.shaping if key in keys), key=space.sizes.__contains__)

    def solved(self, plan: Plan, turn: int = 0) -> Plan | None:
        """`turn` picks among the ways that work, so that not every case is changed alike."""
        for _ in range(_MAX_TRIES + len(self._space.conditions)):
            broken = self._space.broken(plan)
            if not broken:
                return plan
            better = self._improved(plan, broken[0], turn)
            if better is None:
                return None
            plan = better
        return None

    def _improved(self, plan: Plan, condition: Expression, turn: int) -> Plan | None:
        proven = self._proven[condition]
        start = turn % (len(proven) or 1)
        closer = None
        for _, moved, left in self._helpful(plan, condition, proven[start:] + proven[:start]):
            if not left:
                return moved
            closer = closer or moved
        if closer:
            return closer
        found = list(self._helpful(plan, condition, self._moves(condition)))
        best = [entry for entry in found if not entry[2]] or found[:1]
        if self.learns:
            proven += [move for move, _, _ in best]
        return best[turn % len(best)][1] if best else None

    def _helpful(self, plan: Plan, condition: Expression, moves: Iterable[_Move]) -> Iterator[tuple[_Move, Plan, int]]:
        """The moves that bring the condition closer and break no earlier one, with what is left to go."""
        space = self._space
        shortfall, earlier = plan.shortfall(condition), self._earlier(condition)
        for move in moves:
            setting, value = space.settings[move.key], move.applied(plan.values[move.key], shortfall)
            allowed = isinstance(value, int) and int(setting.default) <= value < 2**24 if setting.open else True
            moved = (
                space.repaired({**plan.values, move.key: value}) if allowed and value != plan.values[move.key] else None
            )
            if moved and (left := moved.shortfall(condition)) < shortfall and not any(map(moved.shortfall, earlier)):
                yield move, moved, left

    def _earlier(self, condition: Expression) -> list[Expression]:
        return self._space.conditions[: self._space.conditions.index(condition)]

    def _moves(self, condition: Expression) -> Iterator[_Move]:
        numbers = [number for number in condition.numbers if number > 1][:_MAX_NUMBERS]
        if condition == HOST_TAKES:  # Its reasons are out of sight; most want a multiple of a block.
            numbers = [2**power for power in range(1, 9)]
        masked = [number + 1 for number in numbers if number & (number + 1) == 0]  # As in `N & 31`.
        blocks = [*dict.fromkeys(n for c in self._earlier(condition) for n in c.numbers if n > 1)][:_MAX_NUMBERS]
        for key in self.settings_behind(condition.names):
            setting = self._space.settings[key]
            if setting.open and (numbers or key not in self._space.paddings):
                yield from (_Move(key, "align", number) for number in [*numbers, *masked])
                yield from (_Move(key, "shift", sign) for sign in (-1, 1))
                yield from (_Move(key, "leap", block) for block in blocks)
            # A bare flag gives no hint of the way to go, so every option is tried.
            options = [setting.default, *numbers] if setting.open and condition.operands else setting.options
            yield from (_Move(key, "set", option) for option in dict.fromkeys(options))
