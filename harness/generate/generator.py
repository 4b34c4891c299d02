"""Draws cases that a subject takes. The same choices always give the same case."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import FILLS, Value, Values
from pitchspec.harness.model.op import Setting
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject
from pitchspec.reference.errors import unknown

from .chooser import Chooser, Seeded, Simplest
from .solver import Solver
from .space import CaseSpace

USUAL_BUDGETS = (2_000, 2_000, 10_000, 10_000, 40_000, 150_000)
"""The limits on a case's weight, in arithmetic steps."""
MOST_WEIGHT = 600_000
"""The limit on the weight of a case that is made for its sizes."""
_TRAINING_CASES = 24
_MAX_MISSES = 60

Stretch = tuple[str, Sequence[int]]
"""A size, and the lengths of which it is to take one."""


def _unknown_name(name: str, subject: Subject, macros: Collection[str]) -> str:
    if re.fullmatch(r"(IN|OUT)PUT\d*", name.upper()):
        return f"{subject.op.name} has no operand {name.lower()}; it has {', '.join(subject.formats)}"
    return unknown("macro" if name.isupper() else "name", name, [*macros, *subject.op.settings])


class Generator:
    def __init__(self, space: CaseSpace) -> None:
        self.space, self.solver = space, Solver(space)
        self._padding_options: dict[str, dict[str, Sequence[Value]]] = {}
        for key, setting in space.paddings.items():
            self._padding_options.setdefault(key.partition(".")[0], {})[key] = setting.options
        self._open = [key for key, setting in space.shaping.items() if setting.open]
        self._size_options = {key: self._kinds_of_size(space.shaping[key]) for key in space.sizes}
        self._check_macros()

    def _check_macros(self) -> None:
        """Refuses a misspelt macro, which would count as 0 in an expression."""
        subject = self.space.subject
        if not self.solver.samples:
            raise CannotCheck(f"{subject.name}: no case of {subject.op.name} fits these layouts")
        known = {name for plan in self.solver.samples for name in plan.constants}
        optional = tuple(f"{operand.prefix}_" for operand in subject.op.operands)
        mistakes = [
            f"{origin}: {_unknown_name(spelling, subject, known)}"
            for name, (origin, spelling) in subject.origins.items()
            if name not in known and not name.startswith(tuple(f"{prefix}LAYOUT_" for prefix in optional))
        ]
        if mistakes:
            raise CannotCheck("\n".join([*mistakes, *subject.mistakes_in_source()]))

    @cached_property
    def _trained_solver(self) -> Solver:
        """The solver learns from a fixed sample and then no more, so that no case depends on those before it."""
        chooser, learning = Seeded("training"), self.solver.fresh()
        for turn in range(_TRAINING_CASES if self.space.conditions else 0):
            if plan := self._unsolved(chooser, USUAL_BUDGETS[0], chooser.pick(self.space.sizes or [""]), 0.15, None):
                learning.solved(plan, turn)
        learning.learns = False
        return learning

    def plans(self, seed: str, budgets: Sequence[int], unpadded: float = 0.15) -> Iterator[Plan]:
        """The simplest case and then random ones, for as long as the precondition can be met."""
        misses, stretches = 0, itertools.cycle(self._stretches(middling=max(budgets) >= 10_000))
        choosers: Iterator[Chooser] = itertools.chain([Simplest()], itertools.repeat(Seeded(seed)))
        for chooser in choosers:
            stretch = next(stretches) if max(budgets) >= 1000 else None
            plan = self.draw(chooser, budgets, unpadded, stretch)
            misses = 0 if plan else misses + 1
            if plan:
                yield plan
            elif misses == _MAX_MISSES:
                return

    def _stretches(self, middling: bool) -> Iterator[Stretch | None]:
        """Every fourth case takes one size past two of the widest tile, which a few dozen draws might never do.

        With `middling`, another takes it to a length between one and four sub-groups, which the small sizes leave out.
        """
        two_tiles = max(size for size in self.space.block_edges if size % 16 == 0 and size <= 512)
        yield None
        for length, key in itertools.product((two_tiles + 3, two_tiles), self.space.sizes):
            yield from ((key, range(33, 128)) if middling else None, None, (key, [length]), None)

    def draw(
        self, chooser: Chooser, budgets: Sequence[int], unpadded: float = 0.15, stretch: Stretch | None = None
    ) -> Plan | None:
        """A case whose weight is within one of the budgets, if the precondition lets it be."""
        budget, focus, length = chooser.pick(budgets), chooser.pick(self.space.sizes or [""]), None
        if stretch:
            focus, length = stretch[0], chooser.pick(stretch[1])
            budget = max(budget, 20 * length)
        plan = self._unsolved(chooser, budget, focus, unpadded, length)
        plan = plan and self._trained_solver.solved(plan, chooser.pick(range(256)))
        return plan and self._lightened(plan, budget, focus, keeps_focus=bool(stretch))

    def _unsolved(self, chooser: Chooser, budget: int, focus: str, unpadded: float, length: int | None) -> Plan | None:
        """`length` is imposed on the size in focus. `unpadded` is the share of cases with no padding at all."""
        space = self.space
        values: dict[str, Any] = dict(space.defaults)
        values["seed"], values["fill"] = chooser.pick(range(2**16)), chooser.pick((FILLS[0], *FILLS))
        for key, setting in space.shaping.items():
            values[key] = chooser.pick(chooser.pick(self._size_options[key]) if setting.size else setting.options)
        if length:
            values[focus] = length
        if chooser.pick(range(100)) >= 100 * unpadded:
            values |= self._paddings(chooser)
        return space.repaired(self._trimmed(values, budget, focus))

    def _kinds_of_size(self, setting: Setting) -> list[Sequence[Value]]:
        """Gives a size's own options, any up to two blocks, and those around a block. A batch is seldom large."""
        widest = max([32, *(block for _, block in self.space.blocks if block <= 64)])
        any_size, edges = range(1, 2 * widest + 7), self.space.block_edges
        own, others = (28, 2) if int(max(setting.options)) < 8 else (22, 5)
        return [*[setting.options] * own, *[any_size] * others, *[edges] * others]

    def _paddings(self, chooser: Chooser) -> Values:
        """Each tensor has none, or one side of one axis, or some on all sides."""
        found: dict[str, Any] = {}
        for options in self._padding_options.values():
            sides = chooser.pick(("none", "one", "all", "all"))
            if sides == "one":
                key = chooser.pick(list(options))
                found[key] = chooser.pick(options[key]) or 1
            elif sides == "all":
                found |= {key: chooser.pick(amounts) for key, amounts in options.items()}
        return found

    def _reducible(self, values: Values, focus: str, least: int = 2) -> list[str]:
        """Largest first. The size in focus keeps its value for as long as any other can give way."""
        keys = sorted([key for key in self._open if values[key] > least], key=values.__getitem__, reverse=True)
        return sorted(keys, key=focus.__eq__)

    def _trimmed(self, values: dict[str, Any], budget: int, focus: str) -> Values:
        while self.space.weight(values) > budget:
            keys = self._reducible(values, focus)
            if not keys:
                break
            if keys == [focus] and (twos := [k for k in self.space.shaping if k != focus and values[k] == 2]):
                keys = [key for key in twos if self.space.shaping[key].open] or keys
            values[keys[0]] = math.ceil(values[keys[0]] / 2)
        return values

    def _lightened(self, plan: Plan, budget: int, focus: str, keeps_focus: bool) -> Plan:
        """The solver may have raised a size, and a grid may dwarf its tensors; other sizes then give way.

        A size gives way only as far as that helps, since one work-group alone may be past the budget.
        """
        if self._load(plan) <= 2 * budget:
            return plan
        for key in [key for key in self._reducible(plan.values, focus, least=1) if key != focus or not keeps_focus]:
            if self._load(plan) <= 2 * budget:
                break
            least = self.space.valid({**plan.values, key: 1})
            while plan.values[key] > 1 and self._load(plan) > max(2 * budget, self._load(least) if least else 0):
                lighter = self.space.valid({**plan.values, key: math.ceil(plan.values[key] / 2)})
                if lighter is None:
                    break
                plan = lighter
        return plan

    def _load(self, plan: Plan) -> int:
        return max(plan.weight, 3 * sum(math.prod(each.global_size) for each in plan.dispatches))
