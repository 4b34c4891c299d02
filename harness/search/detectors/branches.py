"""Cases that the sanitizer's coverage leads to: at the boundary of each comparison, and along each rare branch."""

from collections.abc import Iterator
from typing import Any

from pitchspec.harness.generate.chooser import Seeded
from pitchspec.harness.generate.generator import USUAL_BUDGETS
from pitchspec.harness.generate.space import MAX_DRAWN_BLOCK
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.comparisons import Aim, missing_gaps
from pitchspec.harness.search.detector import Context, Detector
from pitchspec.harness.search.feedback import Compared, Taken

_WEIGHT_PER_EXAMPLE = 40_000
_EXAMPLES_PER_BUILD = 80
_EXAMPLES_PER_PASS = 30
"""A branch is rare until one case in so many has taken it and passed."""
_LONG = 4096
_MIXES = 6
"""The cases that mix the boundaries of several settings, for each boundary."""


class _Budget:
    """Heavy cases and new builds are counted too, so that steering cannot take much longer than the rest."""

    def __init__(self, context: Context) -> None:
        self._context, examples = context, context.options.examples
        self._weight, self._builds = examples * _WEIGHT_PER_EXAMPLE, examples // _EXAMPLES_PER_BUILD
        self._built = {context.executor.launcher.build_key(each.plan) for each in context.feedback.recent.values()}
        self._compiled, self._quick = growing.compiled_sizes(context.generator, context.executor), dict[str, int]()

    def affords(self, plan: Plan) -> bool:
        context, space = self._context, self._context.generator.space
        weight, build = plan.weight + plan.span, context.executor.launcher.build_key(plan)
        if weight > self._weight / 3 or (build not in self._built and not self._builds):
            return False
        if not (context.takes(plan) and all(self._may_grow(plan, key) for key in space.sizes)):
            return False
        self._weight -= weight
        self._builds -= build not in self._built
        self._built.add(build)
        return True

    def _may_grow(self, plan: Plan, key: str) -> bool:
        size = plan.values[key]
        if key in self._compiled:
            return bool(size <= MAX_DRAWN_BLOCK + 1)
        if size > self._quick.get(key, _LONG) and growing.is_quick(self._context, plan, key):
            self._quick[key] = size + size // 2
        return bool(size <= self._quick.get(key, _LONG))


class _Steering:
    def __init__(self, context: Context) -> None:
        self._context, self._feedback, self._space = context, context.feedback, context.generator.space
        self._budget, self._pick = _Budget(context), Seeded(context.seed).pick
        self._drawn = context.drawn(USUAL_BUDGETS[:4], 0.4, data=[*("integers", "reals") * 6, *context.subject.data])
        self._enough = max(3, context.options.examples // _EXAMPLES_PER_PASS)
        self._boundaries: dict[str, list[int]] = {}
        self._mixes = 0

    def cases(self) -> Iterator[Plan]:
        """Ends when nothing is left that may give something new."""
        while True:
            if compared := self._next_comparison(turned=False) or (
                not self._rarest(3) and self._next_comparison(turned=True)
            ):
                yield from self._aimed(compared)
                continue
            if taken := self._rarest(self._enough):
                taken.tries += 1
                plan = self._varied(taken)
            elif untried := next(self._with_other_data(), None):
                plan = untried
            elif self._mixes:
                self._mixes -= 1
                plan = self._mixed()
            else:
                return
            if plan and plan.key not in self._feedback.recent and self._budget.affords(plan):
                yield plan

    def _next_comparison(self, turned: bool) -> Compared | None:
        waiting = (each for each in self._feedback.comparisons.values() if each.lightest and not each.tries)
        return next((each for each in waiting if each.has_turned == turned and missing_gaps(each)), None)

    def _aimed(self, compared: Compared) -> Iterator[Plan]:
        compared.tries += 1
        aim = Aim(self._context, compared, self._budget.affords)
        yield from aim.cases()
        if aim.solution and self._space.settings[aim.solution[0]].open:
            values, value = self._boundaries.setdefault(aim.solution[0], []), int(aim.solution[1])
            self._mixes += _MIXES * (value not in values)
            values.append(value)

    def _rarest(self, enough: int) -> Taken | None:
        reached = (each for each in self._feedback.branches.values() if each.lightest)
        rare = (each for each in reached if each.passes < enough and each.tries < 2 * enough)
        return min(rare, key=lambda each: each.passes + each.tries, default=None)

    def _varied(self, taken: Taken) -> Plan | None:
        """Mixes a random case into the branch's lightest. What that has besides defaults is most often kept."""
        base, drawn, space = taken.lightest, next(self._drawn, None), self._space
        if not (base and drawn):
            return None
        values: dict[str, Any] = {
            **base.values,
            **{key: drawn.values[key] for key in ("seed", "fill", "launch", "build")},
        }
        keeps_storage, boldness = self._pick((True, False)), self._pick((1, 2, 3))
        for key in (*space.shaping, *(() if keeps_storage else space.paddings), "data"):
            is_plain = values[key] == space.defaults[key] or values[key] == "reals"
            if self._pick(range(4 if is_plain else 12)) < boldness:
                values[key] = drawn.values[key]
            elif key in space.sizes and not is_plain and self._pick(range(12)) < boldness:
                values[key] *= self._pick((2, 3))
        return self._within(values, 4 * taken.weight)

    def _with_other_data(self) -> Iterator[Plan]:
        """Gives a branch's lightest case with a kind of data that the branch has not met."""
        for taken in self._feedback.branches.values():
            for kind in self._context.subject.data if taken.passes else ():
                if taken.lightest and kind not in taken.kinds:
                    taken.kinds.add(kind)
                    yield taken.lightest.with_settings(data=kind, **dict.fromkeys(self._space.listings, ""))

    def _mixed(self) -> Plan | None:
        """Gives a random case in which settings lie at one to three times a boundary of theirs, or beside that."""
        if not (drawn := next(self._drawn, None)):
            return None
        values, pick = dict(drawn.values), self._pick
        for key, boundaries in self._boundaries.items():
            if pick((True, True, False)):
                values[key] = max(1, pick(boundaries) * pick((1, 1, 1, 2, 3)) + pick((0, 0, 1, -1)))
        return self._within(values, 0)

    def _within(self, values: dict[str, Any], weight: float) -> Plan | None:
        """Lowers the smaller sizes first, since it is the large ones that a boundary has given."""
        most, space = max(weight, USUAL_BUDGETS[-1]), self._space
        for key in sorted(space.sizes, key=values.__getitem__)[:-1]:
            if space.weight(values) > most:
                values[key] = min(values[key], 2)
        plan = growing.solved(self._context, values)
        return plan if plan and space.valid(plan.values) else None


DETECTOR = Detector(
    lambda context: _Steering(context).cases(),
    lambda examples: 0.45 * examples,
    order=130,
    applies=lambda context: context.executor.sanitizes and not context.executor.host.compiles_sizes,
    if_empty="",
    adapts=True,
    grows=True,
)
