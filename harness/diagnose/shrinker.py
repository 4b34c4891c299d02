"""Makes a failing case small.

Hypothesis's own shrinker takes hundreds of steps whatever they cost, and here a step may be a build or a lost worker.
"""

from collections.abc import Mapping, Sequence

from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.model.case import WIDTH, Value
from pitchspec.harness.model.plan import Plan

from .retester import Retester

_FIRST_SIZES = 6
_RUNGS = (128, 256, 512, 1024, 4096)
_VALUE_KINDS = {"wrong_value", "unwritten", "stale_output_read"}


class Shrinker:
    def __init__(self, retester: Retester, plan: Plan, fault: Fault) -> None:
        self._retester, self._space = retester, retester.space
        self.plan, self.fault = plan, fault

    def shrink(self) -> tuple[Plan, Fault]:
        space = self._space
        self._reset(list(space.listings))
        for key in ("build", "launch", WIDTH, "data"):
            self._reset([key])
        others = [key for key in space.shaping if key not in space.sizes]
        before = None
        while before is not self.plan:
            before = self.plan
            self._hunt_for_one_value()
            for keys in (list(space.paddings), others, space.sizes):
                self._reset(keys)
            for key, setting in (space.shaping | space.paddings).items():
                if setting.open:
                    self._lower(key)
                elif type(own := self.plan.values[key]) is int and own != setting.default:
                    lower = {option for option in setting.options if type(option) is int and option < own}
                    any(self._take({key: option}) for option in sorted(lower))
            for key in ("data", "fill", "seed"):
                self._reset([key])
            if before is self.plan:
                self._reset_pairs()
        return self.plan, self.fault

    @property
    def _is_by_chance(self) -> bool:
        """Whether the fault needs particular values, which a smaller case may happen to lack."""
        return self.plan.values["data"] != "integers" and self.fault.kind not in ("crash", "hang")

    def _take(self, changes: Mapping[str, Value], seeds: int = 4) -> bool:
        """Adopt the changes if the case still fails alike, if need be on other data."""
        values = {**self.plan.values, **changes}
        if values["data"] not in self._space.subject.data:
            return False
        may_reseed = self._is_by_chance and values["data"] != "integers" and "seed" not in changes
        for seed in (values["seed"], *range(seeds if may_reseed else 0)):
            tried = self._retester.attempt({**values, "seed": seed})
            if tried is None:
                return False
            if tried[1] and self._is_alike(tried[1]):
                self.plan, self.fault = tried[0], tried[1]
                return True
        return False

    def _hunt_for_one_value(self) -> None:
        """Such a fault often shows in a single element, given data that is rich in edge values."""
        least = {key: self._space.defaults[key] for key in (*self._space.shaping, *self._space.paddings)}
        if self._is_by_chance and any(self.plan.values[key] != least[key] for key in self._space.sizes):
            any(self._take(least | {"data": kind}, 24) for kind in (self.plan.values["data"], "ties", "limits"))

    def _is_alike(self, fault: Fault) -> bool:
        """A crash says little, so any other sign of the fault is welcome."""
        if fault.kind == self.fault.kind == "crash":  # A host may abort in several places.
            return fault.source == self.fault.source
        if fault.source and fault.source == self.fault.source:
            return self.fault.is_harmless or not fault.is_harmless or fault.kind == self.fault.kind
        kinds = {fault.kind, self.fault.kind}
        return len(kinds) == 1 or kinds <= _VALUE_KINDS or (self.fault.kind == "crash" and fault.kind != "hang")

    def _reset(self, keys: Sequence[str]) -> None:
        """Resets the settings all at once if the case still fails then, and otherwise tries each half."""
        defaults = self._space.defaults
        keys = [key for key in keys if self.plan.values[key] != defaults[key]]
        if keys and not self._take({key: defaults[key] for key in keys}) and len(keys) > 1:
            self._reset(keys[: len(keys) // 2])
            self._reset(keys[len(keys) // 2 :])

    def _lower(self, key: str) -> None:
        """The first few values in turn; then whole blocks off; then a bisection."""
        least = int(self._space.defaults[key])
        for value in range(least + 1, min(least + _FIRST_SIZES, self.plan.values[key])):
            if self._take({key: value}):
                return
        for block in (8, 16, 32, 64):
            for value in (self.plan.values[key] % block or block, self.plan.values[key] % block + block):
                if least + _FIRST_SIZES <= value < self.plan.values[key]:
                    self._take({key: value})
        if self.fault.kind == "crash":  # Each costs a worker, so it is cheaper to come from below.
            any(self._take({key: value}) for value in _RUNGS if value < self.plan.values[key])
        passing = least + _FIRST_SIZES - 1
        while self.plan.values[key] - passing > 1:
            middle = (passing + self.plan.values[key]) // 2
            if not self._take({key: middle}):
                passing = middle

    def _reset_pairs(self) -> None:
        """A window and its zeros, or two sides of a precondition, can give way only together."""
        space = self._space
        raised = [key for key, s in space.shaping.items() if s.open and self.plan.values[key] != s.default]
        for one in raised:
            for other in raised:
                values = self.plan.values
                lowered = {key: values[key] - 1 for key in (one, other) if values[key] != space.defaults[key]}
                if one < other and len(lowered) == 2 and not space.valid({**values, one: values[one] - 1}):
                    self._take(lowered)
