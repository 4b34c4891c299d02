"""Makes the data of a failing case simple: zeros where the fault allows, and few digits elsewhere."""

import math
from collections.abc import Iterator

import numpy as np

from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.workload import drawn_data
from pitchspec.harness.generate.listing import MOST_LISTED, listing_key, write_listing
from pitchspec.harness.model.op import Operand
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.elements import Array

from .retester import Retester

_MOST_ROUNDED = 12
_LONGEST_LISTING = 200


class DataShrinker:
    def __init__(self, retester: Retester, plan: Plan, fault: Fault) -> None:
        self._retester, self.plan, self.fault = retester, plan, fault

    def shrink(self) -> tuple[Plan, Fault]:
        operands = [operand for operand in self.plan.operands if self.plan.roles[operand.name] in ("input", "in_place")]
        for operand in operands:
            is_short = math.prod(self.plan.shapes[operand.name].values()) <= MOST_LISTED
            if is_short and listing_key(operand.name) in self._retester.space.listings:
                before = self.plan, self.fault
                self._simplify(operand)
                if len(str(self.plan.values[listing_key(operand.name)])) > _LONGEST_LISTING:
                    self.plan, self.fault = before
        for key in self._retester.space.sizes:
            while any(self._crop(key, size, end) for size in _smaller(self.plan.values[key]) for end in (False, True)):
                pass
        self._take(seed=0)
        return self.plan, self.fault

    def _take(self, **changes: str | int) -> bool:
        tried = self._retester.attempt({**self.plan.values, **changes})
        if tried and tried[1] and tried[1].kind == self.fault.kind:
            self.plan, self.fault = tried[0], tried[1]._replace(source=self.fault.source)
            return True
        return False

    def _is_listed(self, name: str) -> bool:
        return bool(self.plan.values.get(listing_key(name), "") != "")

    def _crop(self, key: str, size: int, keeps_end: bool) -> bool:
        """A smaller shape draws other data, which may lack what the fault needs. Listed data can be cut to it."""
        smaller, listings = self._retester.space.plan({**self.plan.values, key: size}), {}
        if smaller is None:
            return False
        for operand in self.plan.operands:
            name = operand.name
            if len(smaller.shapes.get(name, ())) == len(self.plan.shapes[name]) and self._is_listed(name):
                cuts = tuple(slice(-n, None) if keeps_end else slice(n) for n in smaller.shapes[name].values())
                cut = drawn_data(self.plan, operand)[cuts]
                listings[listing_key(name)] = write_listing(cut, self.plan.tensors[name].element)
        return bool(listings) and self._take(**listings, **{key: size})

    def _simplify(self, operand: Operand) -> None:
        element, items = self.plan.tensors[operand.name].element, drawn_data(self.plan, operand).ravel()
        between = operand.range_in(self.plan.values)

        def put(places: slice, number: float) -> bool:
            """Whether these places now hold the number."""
            changed = items.copy()
            changed[places] = element.convert(np.array(number))
            value = element.values(changed[places])[0]
            if not np.isfinite(value) or (between and not between[0] <= value < between[1]):
                return False
            if changed.tobytes() != items.tobytes():
                if not self._take(**{listing_key(operand.name): write_listing(changed, element)}):
                    return False
                items[:] = changed
            return True

        # A NaN's payload cannot be listed.
        if not self._take(**{listing_key(operand.name): write_listing(items, element)}):
            return
        # A kernel that is not good for small whole numbers is given none, and a weight is never 0.
        plain = [] if "integers" not in self.plan.contract.data else [1] if operand.finite else [0, 1]
        waiting, left = [slice(0, len(items))], []
        while waiting and self._retester.budget > 0:
            run = waiting.pop()
            if any(put(run, number) for number in plain):
                continue
            middle = (run.start + run.stop) // 2
            if middle == run.start:
                left.append(run)
            else:
                waiting += [slice(middle, run.stop), slice(run.start, middle)]
        for run in left[:_MOST_ROUNDED]:
            any(put(run, number) for number in _roundings(element.values(items[run])))


def _smaller(size: int) -> list[int]:
    return sorted({1, size // 2, size - 1} - {0, size})


def _roundings(single: Array) -> Iterator[float]:
    """Yields roundings to ever more significant digits."""
    number = single.item()
    if isinstance(number, float):
        yield from (float(f"{number:.{digits}g}") for digits in range(1, 7))
    else:
        yield from (round(number, digits - len(str(abs(number)))) for digits in (1, 2) if abs(number) < 2**62)
