"""What the cases that passed have covered, so that a pass can be told from an empty one."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

import numpy as np

from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.boundaries import MAX_NUMBERS, boundaries, boundary_cases
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.limitations import BY_NAN_POLICY, Limitation, LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.ops.bounds import Expected

_LEAST_NONZERO = 0.05
_MOST_NAMED = 5
_SAMPLES = 4


class Coverage:
    def __init__(self, generator: Generator, takes: Callable[[Plan], bool] = lambda plan: True) -> None:
        self._takes = takes
        self._generator, self._space, self._solver = generator, generator.space, generator.solver
        self._values: dict[str, set[Value]] = defaultdict(set)
        self._remainders: dict[tuple[str, int], set[int]] = {block: set() for block in self._space.blocks}
        self._operands: set[str] = set()
        self._outputs = self._nonzero_outputs = self._largest = self._elements = 0
        self._first: list[Plan] = []
        self._unjudged: Counter[str] = Counter()
        self._only_nans = True
        self._untraced = ""
        self._nonzero_shares: list[float] = []
        """The share of each output's values on ordinary data, other than 0, that the bound tells from 0."""

    def add(self, workload: Workload) -> bool:
        """Says whether the case could have failed on its values, which the bound may hide."""
        plan, space, values = workload.plan, self._space, workload.plan.values
        for key in space.shaping:
            self._values[key].add(values[key])
        for key in space.paddings:
            if len(used := self._values[key]) < 2:
                used.add(values[key] != space.defaults[key] and key.partition(".")[0] in plan.tensors)
        for (name, block), seen in self._remainders.items():
            if isinstance(size := plan.constants.get(name), int):
                seen.add(size % block)
        self._operands.update(plan.tensors)
        self._largest = max(self._largest, plan.span)
        if len(self._first) < _SAMPLES:
            self._first.append(plan)
        told = (
            [self._add_output(plan, each) for each in workload.expected.values()]
            if plan.contract.op.judges_values
            else []
        )
        return any(told) or not told

    def _add_output(self, plan: Plan, expected: Expected) -> bool:
        value, radius = expected.value, expected.radius
        self._untraced = self._untraced or expected.untraced
        self._elements += value.size
        if radius is not None and (unjudged := np.count_nonzero(np.isinf(radius))):
            self._unjudged[plan.values["data"]] += int(unjudged)
            self._only_nans &= bool((np.isnan(value) | ~np.isinf(radius)).all())
        with np.errstate(invalid="ignore"):
            nonzero = np.count_nonzero(value if radius is None else abs(value) > radius)
        self._outputs += not plan.is_empty
        self._nonzero_outputs += bool(nonzero)
        if value.any() and (plan.values["data"] in ("integers", "reals") or "reals" not in plan.contract.data):
            self._nonzero_shares.append(nonzero / np.count_nonzero(value))
        return bool(nonzero) or not value.any()

    @property
    def vacuous(self) -> bool:
        """Whether a kernel that wrote only zeros would have passed nearly every case, or the bounds hide the values."""
        return self._nonzero_outputs < _LEAST_NONZERO * self._outputs or sum(
            self._nonzero_shares
        ) < _LEAST_NONZERO * len(self._nonzero_shares)

    def summary(self) -> dict[str, str]:
        found = {}
        for key, setting in self._space.shaping.items():
            seen = sorted(self._values[key])
            if setting.open and seen:
                found[key] = f"{seen[0]} to {seen[-1]}, {len(seen)} values" if len(seen) > 1 else f"only {seen[0]}"
            elif seen:
                found[key] = ", ".join(map(str, seen))
        for operand in dict.fromkeys(key.partition(".")[0] for key in self._space.paddings):
            keys = [key for key in self._space.paddings if key.startswith(f"{operand}.")]
            if sides := [key for key in keys if key.count(".") == 2]:
                found[f"{operand} padding"] = f"{sum(True in self._values[key] for key in sides)} of {len(sides)} sides"
            if views := [key.partition(".")[2] for key in keys if key not in sides and True in self._values[key]]:
                found[f"{operand} views"] = ", ".join(views)
        for (name, block), remainders in self._remainders.items():
            if remainders:
                found[f"{name} % {block}"] = f"{len(remainders)} of {block} remainders"
        return found | {"elements in the longest buffer": str(self._largest)}

    def tried(self, key: str, value: int) -> bool:
        return value in self._values[key]

    def judging_gaps(self) -> Iterator[Limitation]:
        if self._untraced:
            reason = f"the error bound is an estimate, since tracing cannot follow {self._untraced}"
            yield Limitation(LimitationKind.estimated_bound, reason)
        if self._unjudged:
            share, kinds = sum(self._unjudged.values()) / self._elements, ", ".join(sorted(self._unjudged))
            why = BY_NAN_POLICY if self._only_nans else "have no finite bound"
            reason = f"{float(f'{100 * share:.2g}'):g}% of the output elements {why}, on data={kinds}"
            yield Limitation(LimitationKind.unjudged_elements, reason)

    def search_gaps(self, compiled: Collection[str]) -> Iterator[Limitation]:
        """`compiled` are the sizes that are compiled in."""
        for gap in self.never_varied():
            yield Limitation(LimitationKind.never_varied, gap)
        numbers = (number for number, _, _ in boundary_cases(self._generator, compiled, self.tried))
        untried = [number for number, _ in itertools.islice(itertools.groupby(numbers), _MOST_NAMED + 1)]
        untried += [*boundaries(self._space, compiled)][MAX_NUMBERS:][: _MOST_NAMED + 1]
        if untried:
            named = ", ".join(map(str, untried[:_MOST_NAMED])) + (" and more" if untried[_MOST_NAMED:] else "")
            yield Limitation(LimitationKind.untried_boundaries, f"not every size was tried at and around {named}")

    def never_varied(self) -> Iterator[str]:
        """Says what was never tried, though the precondition allows it."""
        space = self._space
        present = [key for key in space.paddings if key.partition(".")[0] in self._operands]
        constant = [key for key in [*space.shaping, *present] if len(self._values[key]) < 2]
        lacking = [key for key in constant if key in space.sizes and not any(self._variations(key))]
        if lacking and not space.subject.op.any_rank:
            yield f"no case changed {', '.join(lacking)}, since the layouts have no axis for it"
        if free := [key for key in constant if any(map(self._is_allowed, self._variations(key)))]:
            yield f"no case changed {', '.join(free)}"
        bound = self._solver.settings_behind(name for condition in space.subject.conditions for name in condition.names)
        for (name, block), seen in self._remainders.items():
            missing = {0, 1, block - 1} - seen
            if seen and missing and not set(self._solver.settings_behind([name])) & set(space.sizes) & set(bound):
                yield f"{name} % {block} was never {' or '.join(map(str, sorted(missing)))}"

    def _is_allowed(self, plan: Plan) -> bool:
        return not self._space.broken(plan) and self._takes(plan)

    def _variations(self, key: str) -> Iterator[Plan]:
        """Cases that passed, with other values of the setting for which there are tensors."""
        options = dict.fromkeys(self._space.settings[key].options)
        for plan in self._first:
            value = plan.values[key]
            others = [*options, value + 1, 2 * value, 64 * value] if key in self._space.sizes else options
            plans = (self._space.plan({**plan.values, key: other}) for other in others if other != value)
            yield from filter(None, plans)
