"""What the cases that passed have covered, so that a pass can be told from an empty one."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..case import Value
from .drawing import Drawer
from .trial import Trial

_LEAST_TELLING = 0.05


class Coverage:
    def __init__(self, drawer: Drawer) -> None:
        self._space, self._steering = drawer.space, drawer.steering
        self._values: dict[str, set[Value]] = defaultdict(set)
        self._remainders: dict[tuple[str, int], set[int]] = {block: set() for block in self._space.blocks}
        self._operands: set[str] = set()
        self._cases = self._largest = 0
        self._telling = 0.0

    def add(self, trial: Trial) -> None:
        plan = trial.plan
        for key in self._space.shaping:
            self._values[key].add(plan.values[key])
        for key in self._space.paddings:
            self._values[key].add(bool(plan.values[key]) and key.partition(".")[0] in plan.tensors)
        for (name, block), seen in self._remainders.items():
            if isinstance(size := plan.constants.get(name), int):
                seen.add(size % block)
        self._operands.update(plan.tensors)
        self._largest = max(self._largest, plan.span)
        if plan.values["data"] in ("integers", "reals") or "reals" not in plan.kernel.data:
            value, radius = trial.expected
            with np.errstate(invalid="ignore"):
                self._telling += np.count_nonzero(value if radius is None else abs(value) > radius) / value.size
            self._cases += 1

    @property
    def vacuous(self) -> bool:
        """Whether a kernel that wrote only zeros would have passed nearly everywhere."""
        return self._telling < _LEAST_TELLING * self._cases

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
            found[f"{operand} padding"] = f"{sum(True in self._values[key] for key in keys)} of {len(keys)} sides"
        for (name, block), remainders in self._remainders.items():
            if remainders:
                found[f"{name} % {block}"] = f"{len(remainders)} of {block} remainders"
        return found | {"elements in the longest buffer": str(self._largest)}

    def gaps(self) -> Iterator[str]:
        """What was never tried, though the precondition does not speak of it."""
        space = self._space
        present = [key for key in space.paddings if key.partition(".")[0] in self._operands]
        constant = [key for key in [*space.shaping, *present] if len(self._values[key]) < 2 and self._could_vary(key)]
        edges = [
            (name, block, missing)
            for (name, block), seen in self._remainders.items()
            if seen and (missing := {0, 1, block - 1} - seen)
        ]
        if not (constant or edges):
            return
        bound = set(
            self._steering.settings_behind(name for condition in space.kernel.conditions for name in condition.names)
        )
        if free := [key for key in constant if key not in bound]:
            yield f"never varied: {', '.join(free)}"
        for name, block, missing in edges:
            if bound.isdisjoint(set(self._steering.settings_behind([name])) & set(space.sizes)):
                yield f"{name} % {block} was never {' or '.join(map(str, sorted(missing)))}"

    def _could_vary(self, key: str) -> bool:
        """Layouts without y, for one, leave some settings a single value."""
        samples, options = self._steering.samples, set(self._space.settings[key].options)
        return any(
            self._space.plan({**plan.values, key: other}) for plan in samples for other in options - {plan.values[key]}
        )
