"""Which failing cases a known fault accounts for.

All that is known of the fault is its smallest case. A failure counts as the same fault only if it is in the same
kernels, shows in a way that this fault can, takes its branches, and has what that case needs. In doubt it is new.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from itertools import filterfalse

from pitchspec.device.source.files import quoted_texts, unnumbered
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.sanitizing import SANITIZER_SECONDS
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import UNBOUNDED_KINDS, WIDTH, Value, Values
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.storage import AnyTensor
from pitchspec.reference import Tensor
from pitchspec.reference.layouts.layout import round_up

from .retester import Retester

_BUDGET = 1500
"""The budget of each question about the fault, in the retester's units."""
_MOST_OPTIONS = 4
_MOST_SCANNED = 1024
"""A larger size is not surely the least that fails, and is too costly to look round."""
_BLOCKS = (4, 8, 16, 32, 64, 256)
_SEEDS = 8
_LEAST_LARGE = 2**15
_COSTLY = ("crash", "hang")

_OF_ADDRESSES = ("invalid_read", "invalid_write", "misaligned", "divergent_barrier")
_OF_TAILS = ("tail_not_zeroed", "tail_overwritten")
"""Such a fault of the simplest case recurs wherever there is a tail, whether a size or a padding leaves it."""
_BAD_VALUES = {"wrong_value", "stale_output_read", "unrepeatable", "uninitialised_value"}
_BAD_READS = {*_BAD_VALUES, "invalid_read", "invalid_access", "crash"}
_BAD_WRITES = {"write_outside", "padding_overwritten", "input_modified", "tail_overwritten", "invalid_write", "crash"}
_GAPS = {"unwritten", "tail_not_zeroed", "stale_output_read"}
_FORMS = {
    **dict.fromkeys(_BAD_READS, _BAD_READS),
    "unwritten": _GAPS,
    "stale_output_read": _BAD_VALUES | _GAPS,
    **dict.fromkeys(
        ("data_race", "divergent_barrier", "undefined_behaviour", "undefined_sub_group_use"), _BAD_READS | _GAPS
    ),
    **dict.fromkeys(_BAD_WRITES, _BAD_READS | _BAD_WRITES | _GAPS | {"data_race"}),
}
"""The other kinds as which a fault may show in a larger case, by the kind of its smallest case."""


def may_show_as(kind: str, other: str) -> bool:
    return other == kind or other in _FORMS.get(kind, ())


class KnownFault:
    def __init__(
        self,
        space: CaseSpace,
        executor: Executor,
        shrunk: Plan,
        fault: Fault,
        has_passed: Callable[[Hashable], bool],
        source: str = "",
    ) -> None:
        """`has_passed` says whether a case has taken a branch and passed. `source` is a line that it was traced to."""
        self._has_passed, self._suspects, self._source = has_passed, set(fault.branches), source or fault.source
        self._space, self._route, self._plan, self._values = space, executor.host.route, shrunk, shrunk.values
        self.fault, self.kernels = fault, frozenset(self._route(shrunk) or ())
        self._retester = Retester(
            space,
            executor,
            _BUDGET,
            self._own_fault,
            lambda plan: self._is_elsewhere(plan.values),
            few_builds=True,
            on_device=fault.needs_device,
        )
        self._needed = self._changed(shrunk.values)
        self._sizes = [key for key in self._needed if key in space.shaping and space.shaping[key].open]
        self._no_listings = dict.fromkeys(space.listings, "")
        self._needs_data = self._values["data"] != "integers" or any(self._values[key] != "" for key in space.listings)
        self._recurrence = cache(self._recurrence_along)
        self._reach = 2 ** (shrunk.span.bit_length() - 1) if shrunk.span >= _LEAST_LARGE else 0
        """A case that stays large after shrinking needs an offset past some power of two, however that comes about."""
        self.is_costly = fault.kind in _COSTLY
        """Whether a case that shows it has cost a worker."""

    def accounts_for(self, plan: Plan, fault: Fault) -> bool:
        if self._may_show_as(fault) and fault.source and fault.source == self._source:
            return True
        if self._is_elsewhere(plan.values) or not self._may_show_as(fault):
            return False
        if self.fault.source and (fault.source or fault.kind not in _COSTLY):
            # A host that picks a kernel for vectors without regard to alignment spoils each of its accesses.
            return bool(self.kernels) and (fault.kind == "misaligned" or self._is_unrolled(fault))
        if fault.branches and self.own_branches and self.own_branches.isdisjoint(fault.branches):
            return False
        if self.fault.is_inexact:  # Which operation errs, and so which case fails, is left to the seed.
            return fault.is_inexact
        if fault.kind == self.fault.kind in _OF_TAILS and not self._needed:
            return True
        if self._reach:
            return plan.span >= self._reach
        is_same = self.is_triggered_by(plan.values)
        self.is_costly |= is_same and fault.kind in _COSTLY
        return is_same

    def is_bystander_in(self, fault: Fault) -> bool:
        """Whether a wrong value was traced to this fault's line, though this one leaves results right."""
        is_traced_here = bool(fault.source) and unnumbered(fault.source) == unnumbered(self._source)
        return self.fault.is_harmless and fault.kind == "wrong_value" and is_traced_here

    def _is_unrolled(self, fault: Fault) -> bool:
        """Whether both are harmless, and on lines that differ only in their numbers."""
        return fault.is_harmless and self.fault.is_harmless and unnumbered(fault.source) == unnumbered(self._source)

    @property
    def own_branches(self) -> set[Hashable]:
        """The branches of the smallest case that no case has taken and passed, its nearest neighbours included."""
        self.escapes  # noqa: B018
        self._suspects = {branch for branch in self._suspects if not self._has_passed(branch)}
        return self._suspects

    def is_cause_of(self, shrunk: Plan, fault: Fault) -> bool:
        """Whether a shrunk case is this fault in another form: in the same branch, or on another axis or side."""
        if self.accounts_for(shrunk, fault):
            return True
        if self._is_elsewhere(shrunk.values) or not self._may_show_as(fault) or self.fault.is_inexact:
            return False
        if self.fault.source:  # A loop that is unrolled by hand has one mistake on several lines.
            is_alike = quoted_texts(fault.source) == quoted_texts(self.fault.source)
            return is_alike and self._runs_own_lines(shrunk) and self._cures(shrunk)
        if self.own_branches and self.escapes:
            own, others = (set(filterfalse(self._has_passed, each.branches)) for each in (self.fault, fault))
            return bool(self.own_branches & others) and others <= own
        causes = self._causes(self._plan)
        if not any(key in self._space.paddings for key in self._needed) and self._amounts(shrunk) != self._amounts(
            self._plan
        ):
            return (
                False  # It needs other amounts of the same settings, so a change that avoids one may leave the other.
            )
        closed = [key for key in self._needed if key in self._space.shaping and key not in self._sizes]
        return (
            bool(causes)
            and causes <= self._causes(shrunk)
            and not self._is_simpler(shrunk.values)
            and self._has_manner(shrunk.values)
            and all(self._admits(key, shrunk.values[key]) for key in closed)
        )

    def _runs_own_lines(self, plan: Plan) -> bool:
        """Whether a case runs this fault's lines too. The same text on another path is another fault."""
        run = self._retester.executor.run(plan, SANITIZER_SECONDS)
        return not run.covered or run.lines.issuperset(self.fault.source.splitlines())

    def _cures(self, plan: Plan) -> bool:
        """Whether a change with which the smallest case passes makes this one pass too."""
        changed = [{**plan.values, key: value} for key, value in self.escapes]
        self._retester.budget = _BUDGET
        return any(tried and not tried[1] for tried in map(self._retester.attempt, changed))

    def is_triggered_by(self, values: Values) -> bool:
        """Whether a case has all that the smallest one needs, and that one still fails with this case's amounts."""
        if self._is_elsewhere(values) or not self._has_manner(values):
            return False
        values, space = self._folded(values), self._space
        stored = {_operand(key) for key in self._needed if key in space.paddings}
        if not stored <= {_operand(key) for key in self._changed(values) if key in space.paddings}:
            return False
        if not all(self._admits(key, values[key]) for key in space.shaping):
            return False
        if self._needs_data or self.is_costly:  # Other amounts draw other data, and each crash costs a worker.
            return not any(values[key] == value for key, value in self.escapes if key in space.shaping)
        keys = [key for key, _ in self.escapes if key in space.shaping]
        keys += [key for key in space.paddings if _operand(key) in stored]
        return self._fails({key: values[key] for key in keys}, renewed=True) is not False

    def simpler_cases(self) -> Iterator[Plan]:
        """The smallest case without each thing that it needs. One that fails shows another fault."""
        changes: list[Values] = [{key: self._space.defaults[key]} for key in self._needed]
        if self._needs_data and "integers" in self._space.subject.data:
            changes.append({"data": "integers", **self._no_listings})
        plans = (self._space.valid({**self._values, **change}) for change in changes)
        return (plan for plan in plans if plan and not self._is_elsewhere(plan.values))

    @cached_property
    def escapes(self) -> list[tuple[str, Value]]:
        """The single changes with which the smallest case passes, in the same kernels."""
        space, found = self._space, []
        self._retester.budget = _BUDGET
        keys = [*space.shaping, *space.paddings, "data", "launch", WIDTH]
        for key in sorted(keys, key=lambda key: (self._values[key] == space.defaults[key], key not in space.sizes)):
            value, setting = self._values[key], space.settings[key]
            others: list[Value] = [setting.default]
            if key in space.sizes:
                others += [value + 1, 2 * value, 4 * value, 64 * value]
            elif key == WIDTH:
                others += setting.options[::-1] if self._retester.executor.any_width else ()
            elif key not in ("data", "launch"):
                # A host may keep to its kernels for few of the options.
                others += list(dict.fromkeys(setting.options))[1 : None if self.kernels else 2]
            others = [other for other in dict.fromkeys(others) if other != value][:_MOST_OPTIONS]
            listings = self._no_listings if key == "data" else {}
            for other in others:
                fails = self._fails({key: other, **listings})
                found += [(key, other)] if fails is False else []
                if fails and key in space.paddings and value == setting.default:
                    break  # The fault does not need this side to be dense.
        return found

    def _changed(self, values: Values) -> list[str]:
        space = self._space
        return [key for key in [*space.shaping, *space.paddings] if values[key] != space.defaults[key]]

    def _is_elsewhere(self, values: Values) -> bool:
        if not self.kernels:
            return False
        plan = self._space.plan(values)
        return not self.kernels.issubset((plan and self._route(plan)) or ())

    def _own_fault(self, run: Execution) -> Fault | None:
        self._suspects.difference_update(() if run.fault else run.branches)
        return run.preferring(self._may_show_as).fault

    def _may_show_as(self, fault: Fault) -> bool:
        """A fault that leaves the smallest case's results right excuses no wrong value."""
        is_worse = self.fault.is_harmless and fault.kind == "wrong_value"
        return may_show_as(self.fault.kind, fault.kind) and not is_worse

    def _fails(self, changes: Values, seeds: int = 0, renewed: bool = False) -> bool | None:
        """Whether the smallest case fails with these changes. None if it cannot be run so.

        A wrong result is looked for on several sets of data, since small numbers may cancel.
        """
        if renewed:
            self._retester.budget = _BUDGET
        seeds = seeds or (1 if self.fault.kind in _OF_ADDRESSES and self.fault.source else 2)
        for seed in range(self._values["seed"], self._values["seed"] + seeds):
            if (tried := self._retester.attempt({**self._values, **changes, "seed": seed})) is None:
                return None
            if tried[1]:
                return True
        return False

    def _has_manner(self, values: Values) -> bool:
        """Whether a case has the data, the launch and the width that the fault needs."""
        is_listed_alike = any(values[key] == self._values[key] != "" for key in self._space.listings)
        if (WIDTH, values[WIDTH]) in self.escapes or not (is_listed_alike or values["data"] in self._kinds_of_data):
            return False
        return ("launch", "plain") not in self.escapes or values["launch"] not in ("plain", "repeat")

    @cached_property
    def _kinds_of_data(self) -> Sequence[str]:
        own, every = self._values["data"], self._space.subject.data
        if own == "integers" or "integers" not in every:
            return every
        if own in UNBOUNDED_KINDS:
            return UNBOUNDED_KINDS
        is_ordinary = own == "reals" or self._fails({"data": "reals", **self._no_listings}, _SEEDS, renewed=True)
        return [kind for kind in every if kind != "integers"] if is_ordinary else [own]

    def _admits(self, key: str, value: Value) -> bool:
        own, setting = self._values[key], self._space.shaping[key]
        if value == own:
            return True
        if not setting.open:
            others = [option for option in dict.fromkeys(setting.options) if option != setting.default]
            return own == setting.default or (
                value != setting.default and all(self._fails({key: o}, renewed=True) is not False for o in others)
            )
        if setting.size and not own:
            return False
        if own > _MOST_SCANNED:
            return int(value) > int(own) // 2
        # Where the data or other sizes matter too, the passes along one size say nothing.
        is_alone = not self._needs_data and all(other == key for other in self._sizes)
        return value > own and (not is_alone or self._recurrence(key)(int(value)))

    def _recurrence_along(self, key: str) -> Callable[[int], bool]:
        """The larger sizes at which the fault recurs: all, or its first run of failing sizes once in each block."""
        least, self._retester.budget = self._values[key], _BUDGET
        probes = sorted({least + 1, least + 2, least + 3, *(round_up(least + 1, block) for block in _BLOCKS)})
        if (passing := next((size for size in probes if self._fails({key: size}) is False), None)) is None:
            return lambda size: True
        run = next(step for step in range(1, passing - least + 1) if self._fails({key: least + step}) is False)

        def is_period(step: int) -> bool:
            later = (start + end for start in (least + step, least + 2 * step) for end in (0, run - 1))
            return bool(self._fails({key: least + step})) and all(self._fails({key: n}) is not False for n in later)

        steps = {*range(run + 1, run + _BLOCKS[-2] + 1), least - 1, least, least + run - 1, 128, _BLOCKS[-1]}
        period = next(filter(is_period, sorted(step for step in steps if step > run)), math.inf)
        return lambda size: (size - least) % period < run

    def _folded(self, values: Values) -> Values:
        """A kernel that sees only a product of sizes meets its fault whichever of them is large."""
        if not self._flat_sizes:
            return values
        (key,), product = self._sizes, math.prod(values[other] for other in self._flat_sizes)
        return {**values, **dict.fromkeys(self._flat_sizes, 1), key: values[key] * product}

    @cached_property
    def _flat_sizes(self) -> list[str]:
        """The sizes that can stand in for the only one that the fault needs, with the same elements going wrong."""
        if len(self._needed) != 1 or self._needed[0] not in self._space.sizes:
            return []
        key, self._retester.budget = self._needed[0], _BUDGET
        size = self._values[key]

        def outcome(changes: Values) -> Hashable:
            if (tried := self._retester.attempt({**self._values, **changes})) is None:
                return object()
            return tried[1] and (tried[1].kind, tried[1].marks and tuple(tried[1].marks.wrong))

        return [
            other
            for other in self._space.sizes
            if other != key
            and outcome({key: 1, other: size}) == outcome({})
            and outcome({other: 5}) == outcome({key: 5 * size})
        ]

    def _amounts(self, plan: Plan) -> list[str]:
        return sorted(str(plan.values[key]) for key in self._changed(plan.values))

    def _is_simpler(self, values: Values) -> bool:
        changed = self._changed(values)
        is_within = all(key in self._needed and values[key] <= self._values[key] for key in changed)
        return is_within and any(values[key] != self._values[key] for key in self._needed)

    def _causes(self, shrunk: Plan) -> set[str]:
        """Gives what a shrunk case needs besides sizes. Padding counts as moving a tensor, or spreading it."""
        causes = set()
        for key in self._changed(shrunk.values):
            if key.count(".") == 2 or key.endswith(".offset"):
                tensor = shrunk.tensors.get(_operand(key))
                causes.add(f"{_operand(key)}.{'pitch' if tensor and _is_spread(tensor) else 'offset'}")
            elif key not in self._space.sizes:
                causes.add(key)
        return causes


def _operand(key: str) -> str:
    return key.partition(".")[0]


def _is_spread(tensor: Tensor) -> bool:
    dense = AnyTensor(tensor.layout, tensor.sizes)
    return any(size > 1 and tensor.pitches[axis] != dense.pitches[axis] for axis, size in tensor.sizes.items())
