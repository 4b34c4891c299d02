"""Brings the operands of a comparison together, by the secant method on one size, parameter or value at a time.

Each step is a case like any other. The functions here yield it, and find what the sanitizer saw once it has run.
"""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pitchspec.device.coverage import Side
from pitchspec.harness.execute.workload import drawn_data
from pitchspec.harness.generate.listing import listing_key, write_listing
from pitchspec.harness.model.op import Operand
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.elements import Array

from .detector import Context
from .feedback import Compared

_MOST_STEPS = 24
_MOST_SETBACKS = 2
_MOST_SETTINGS = 3
_FEW_SAMPLES = 8
_LEAST_CORRELATION = 0.15
_MOST_LISTED = 48
_MOST_SINGLES = 4
_LIGHT = 50_000
"""The weight up to which a first step may be a guess at the answer."""


class Variable(NamedTuple):
    start: list[float]
    """The values to begin with, of which the first that gives a case is taken."""
    plan_at: Callable[[float], tuple[float, Plan] | None]
    """Gives a case with about this value, and the value that it has."""
    steps: Callable[[float], Iterable[float]]
    """Gives ever longer distances to this value's neighbours."""
    key: str = ""


class Aim:
    """The search for one comparison's boundary."""

    def __init__(self, context: Context, compared: Compared, affords: Callable[[Plan], bool]) -> None:
        self._context, self._compared, self._affords = context, compared, affords
        self._space, self._recent = context.generator.space, context.feedback.recent
        self._is_real = compared.comparison.is_real
        self._aim = next(iter(missing_gaps(compared)))
        self.solution: tuple[str, float] | None = None
        """The setting and its value at which the operands met."""

    def cases(self) -> Iterator[Plan]:
        for variable in self._variables():
            if (found := (yield from self._root(variable))) is not None:
                self.solution = (variable.key, found) if variable.key else None
                yield from self._around(variable, found)
                if self._compared.has_turned:
                    return

    def _gap(self, plan: Plan) -> Generator[Plan, None, float | None]:
        """Runs a case, unless it has run, and gives how far it is from the aim, or None if it does not get there."""
        if plan.key not in self._recent and self._affords(plan):
            yield plan
        gaps = self._recent[plan.key].gaps.get(self._compared) if plan.key in self._recent else None
        return gap if gaps and math.isfinite(gap := gaps.nearest(self._aim) - self._aim) else None

    def _root(self, variable: Variable) -> Generator[Plan, None, float | None]:
        """Gives the value at which the gap is none, or changes its sign between neighbours."""
        points: dict[float, float] = {}
        tried, guesses, setbacks = set[float](), variable.start, 0
        while len(tried) < _MOST_STEPS and setbacks <= _MOST_SETBACKS:
            placed = (variable.plan_at(guess) for guess in guesses if math.isfinite(guess))
            fresh = (each for each in placed if each and each[0] not in tried)
            value, plan = next((each for each in fresh if len(points) != 1 or self._is_light(each[1])), (0, None))
            if plan is None:
                break
            tried.add(value)
            if (gap := (yield from self._gap(plan))) is None:
                setbacks += 1 if points else _MOST_SETBACKS
                continue
            if gap == 0:
                return value
            is_first_change = len(set(points.values())) == 1 and gap not in points.values()
            setbacks += bool(points) and not is_first_change and abs(gap) > 0.9 * min(map(abs, points.values()))
            points[value] = gap
            guesses = self._guesses(points, variable)
        return self._nearest(points, variable)

    def _is_light(self, plan: Plan) -> bool:
        return plan.weight <= max(_LIGHT, 2 * self._compared.weight)

    def _guesses(self, points: dict[float, float], variable: Variable) -> list[float]:
        (value, gap), *others = sorted(points.items(), key=lambda point: abs(point[1]))
        if not others:  # Most often the operand is the variable itself.
            return [value - gap, value + gap, value + 1, value + 16, value / 2]
        if other := next((point for point in others if point[1] != gap), None):
            root = value - gap * (value - other[0]) / (gap - other[1])
            # A remainder is 0 again a block further on.
            return [root, *(root + block for block in self._context.feedback.blocks() if root < 1 and variable.key)]
        return [64 * max(points) + 3] if variable.key and max(points) < 1024 else []  # The operand may be a quotient.

    def _nearest(self, points: dict[float, float], variable: Variable) -> float | None:
        """Rounding or a precondition may keep the operands from meeting, though the boundary is at hand."""
        ranked = sorted(points.items(), key=lambda point: abs(point[1]))
        for other, its_gap in ranked[1:]:
            value, gap = ranked[0]
            if its_gap != gap:
                distance = abs(gap * (value - other) / (gap - its_gap))
                return value if distance <= max(variable.steps(value)) else None
        return None

    def _around(self, variable: Variable, root: float) -> Iterator[Plan]:
        for step in variable.steps(root):
            for placed in filter(None, map(variable.plan_at, (root + step, root - step))):
                yield from self._gap(placed[1])
            if self._compared.sides & Side.below and self._compared.sides & Side.above:
                return

    def _variables(self) -> Iterator[Variable]:
        compared, lightest = self._compared, self._compared.lightest
        samples = [
            (each.plan, each.gaps[compared].nearest(self._aim))
            for each in self._recent.values()
            if compared in each.gaps
        ]
        samples = [sample for sample in samples if math.isfinite(sample[1])]
        if not (lightest and samples) or (len(samples) >= _FEW_SAMPLES and len({gap for _, gap in samples}) == 1):
            return  # No case moves it, as none moves a loop's counter past its end.
        base, keys = _plainly(lightest), self._suspects(samples)
        settings = self._settings(base, keys)
        if not self._is_real:
            yield from settings
            # The gap may have a slope on one side only, as where a host fits its work-groups to a size.
            for side in (True, False) if compared.has_turned else ():
                plans = [plan for plan, gap in samples if (gap > self._aim) == side]
                start = min(plans, key=lambda plan: plan.work, default=base)
                yield from (self._setting(_plainly(start), key) for key in keys[:1] if start.work > base.work)
        yield from self._values(base)
        yield from () if compared.has_turned else settings

    def _suspects(self, samples: list[tuple[Plan, float]]) -> list[str]:
        """Names the settings that the gap seems to depend on, by the correlation of their ranks."""
        space = self._space
        keys = [
            key
            for key, setting in (space.shaping | space.paddings).items()
            if setting.open or (len(set(setting.options)) > 2 and not any(isinstance(o, str) for o in setting.options))
        ]
        if len(samples) < _FEW_SAMPLES:
            return [key for key in keys if key in space.shaping][: 2 * _MOST_SETTINGS]
        gaps = _ranks([gap for _, gap in samples])
        scores = {key: abs(float(gaps @ _ranks([plan.values[key] for plan, _ in samples]))) for key in keys}
        likely = [key for key in keys if scores[key] > _LEAST_CORRELATION]
        return sorted(likely, key=lambda key: -scores[key])[:_MOST_SETTINGS]

    def _settings(self, base: Plan, keys: list[str]) -> Iterator[Variable]:
        """A product of sizes takes every value only if all but one are 1, so each size is tried alone too."""
        yield from (self._setting(base, key) for key in keys)
        sizes = [key for key in self._space.sizes if base.values[key] > 1]
        for key in (key for key in keys if key in sizes and sizes[1:] and not self._compared.has_turned):
            alone = dict.fromkeys(sizes, 1) | {key: max(tensor.count for tensor in base.tensors.values())}
            if plan := self._space.valid({**base.values, **alone}):
                yield self._setting(plan, key)

    def _setting(self, base: Plan, key: str) -> Variable:
        space, setting = self._space, self._space.settings[key]

        def plan_at(number: float) -> tuple[float, Plan] | None:
            value = round(number) if setting.open else min(setting.options, key=lambda o: abs(float(o) - number))
            if setting.open and not int(setting.default) <= int(value) < 2**24:
                return None
            plan = space.repaired({**base.values, key: value})
            plan = plan and self._context.generator.solver.solved(plan)
            return (plan.values[key], plan) if plan and space.valid(plan.values) else None

        return Variable([base.values[key]], plan_at, lambda value: [1], key)

    def _values(self, base: Plan) -> Iterator[Variable]:
        """Gives each input as a whole, and each element of a very short one. Plain data lets a wrong result show."""
        space, kinds = self._space, self._space.subject.data
        plain = next((kind for kind in ("reals", "integers") if kind in kinds), base.values["data"])
        simplest = self._context.generator.solver.solved(space.plan(space.defaults) or base) or base
        starts = [each.with_settings(data=plain) for each in (simplest, base) if self._is_light(each)]
        for start in {each.key: each for each in (*starts, base)}.values():
            for operand in start.operands:
                element, count = start.tensors[operand.name].element, start.tensors[operand.name].count
                is_read = listing_key(operand.name) in space.listings and start.roles[operand.name] != "output"
                # A whole number that has turned a comparison is most often an index, and no value.
                may_matter = element.is_float == self._is_real or not self._compared.has_turned
                if is_read and may_matter and count and element.kind != "bool":
                    singles = [slice(n, n + 1) for n in range(count) if 1 < count <= _MOST_SINGLES]
                    yield from (self._elements(start, operand, part) for part in (slice(None), *singles))
            if start.key in self._recent and self._compared in self._recent[start.key].gaps:
                return

    def _elements(self, base: Plan, operand: Operand, part: slice) -> Variable:
        element, key = base.tensors[operand.name].element, listing_key(operand.name)
        items = drawn_data(base, operand).ravel()[:_MOST_LISTED]

        def plan_at(number: float) -> tuple[float, Plan] | None:
            changed = items.copy()
            with np.errstate(all="ignore"):
                changed[part] = element.convert(np.array(number if element.is_float else np.rint(number)))
            value = float(element.values(changed[part])[0])
            if not _is_admitted(value, operand, base):
                return None
            plan = self._space.valid({**base.values, key: write_listing(changed, element)})
            return (value, plan) if plan else None

        def steps(value: float) -> list[float]:
            unit = float(element.precision.eps) * max(abs(value), 1e-30) if element.is_float else 1
            return [unit, 64 * unit] if element.is_float else [unit]

        right = next(each.gaps[self._compared].right for each in self._recent.values() if self._compared in each.gaps)
        return Variable([right, float(element.values(items[part])[0]), 1], plan_at, steps)


def _plainly(plan: Plan) -> Plan:
    return plan.with_settings(launch="plain", build="shared")


def missing_gaps(compared: Compared) -> list[int]:
    """Gives the differences between its operands that are still wanted."""
    if not compared.comparison.is_real:
        return [gap for gap in (0, 1, -1) if gap not in compared.nearest]
    return [0] if not compared.has_turned or (compared.right is not None and 0 not in compared.nearest) else []


def _is_admitted(value: float, operand: Operand, plan: Plan) -> bool:
    """Says whether some kind of data that the subject takes has such numbers. A declared range is checked later."""
    kinds, size = plan.contract.data, abs(value)
    if operand.between is not None and operand.range_in(plan.values):
        return True
    if operand.finite:
        return 2.0**-10 <= size <= 1 and "reals" in kinds
    if size <= 8 and value.is_integer():
        return "integers" in kinds
    reals, wide = (1, 300) if plan.tensors[operand.name].element.is_float else (300, 2**31)
    most = 3e38 if "limits" in kinds else wide if "wide" in kinds else reals if "reals" in kinds else 0
    return (1e-38 if "tiny" in kinds else 2.0**-10) <= size <= most


def _ranks(numbers: list[float]) -> Array:
    """Gives the ranks, centred and scaled so that the product of two such arrays is their correlation."""
    ranks = np.searchsorted(np.sort(numbers), numbers).astype(float)
    ranks -= ranks.mean()
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))
