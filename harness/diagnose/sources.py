"""Finds the inputs from which the op computes a wrong element, by changing some and seeing whether it changes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.listing import listing_key, spelled
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Marks
from pitchspec.reference import SpecError
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic

_FEW = 8
_MOST_ELEMENTS = 5_000


def sources(plan: Plan, wrong: Marks, arithmetic: Arithmetic) -> Iterator[str]:
    """Nothing is said unless they are few."""
    if sum(tensor.count for tensor in plan.tensors.values()) > _MOST_ELEMENTS:
        return
    if any(tensor.element.block for tensor in plan.tensors.values()):
        return
    workload = Workload(plan, arithmetic)
    elements = [(name, place) for name, array in workload.arrays.items() for place in range(array.size)]
    if len(elements) <= _FEW / 2:
        yield from [f"the inputs are {_shown(workload, elements)}"] if elements else []
        return
    # Two sets of data that are each valid for the op may not be so when mixed.
    with suppress(CannotCheck, SpecError, ValueError, IndexError):
        if found := _Probe(workload, wrong).few(elements):
            yield f"the op computes it from {_shown(workload, found)}"


class _Probe:
    def __init__(self, workload: Workload, wrong: Marks) -> None:
        self._workload, self._output, plan = workload, wrong.operand, workload.plan
        self._place = int(np.argmax(plan.tensors[wrong.operand].offsets().ravel() == wrong.wrong[0]))
        self._value = self._computed(workload.arrays)
        unlisted = {listing_key(name): "" for name in workload.arrays}
        others = [plan.with_settings(**unlisted, data="reals", seed=plan.values["seed"] + n) for n in (1, 2)]
        self._stand_ins = [Workload(other, workload.arithmetic).arrays for other in others]
        # A NaN shows even an input that a maximum passes over, or that is multiplied by 0.
        floats = [name for name in workload.arrays if plan.tensors[name].element.is_float]
        self._stand_ins[1] |= {name: np.full_like(workload.arrays[name], np.nan) for name in floats}

    def _computed(self, arrays: Mapping[str, Array]) -> Array:
        results = self._workload.plan.expect(arrays, self._workload.arithmetic)
        return np.asarray(results[self._output].value.ravel()[self._place])

    def _matter(self, elements: list[tuple[str, int]]) -> bool:
        for stand_ins in reversed(self._stand_ins):
            arrays = {name: array.copy() for name, array in self._workload.arrays.items()}
            for name, place in elements:
                arrays[name].flat[place] = stand_ins[name].flat[place]
            if not np.array_equal(self._computed(arrays), self._value, equal_nan=True):
                return True
        return False

    def few(self, elements: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """Gives the elements that matter, if they are few and all the others together make no difference."""
        waiting, found = [elements], list[tuple[str, int]]()
        while waiting and len(found) <= _FEW:
            some = waiting.pop()
            if not self._matter(some):
                continue
            if len(some) == 1:
                found += some
            else:
                waiting += [some[len(some) // 2 :], some[: len(some) // 2]]
        return [] if len(found) > _FEW or self._matter([one for one in elements if one not in found]) else found


def _shown(workload: Workload, elements: list[tuple[str, int]]) -> str:
    def one(name: str, place: int) -> str:
        tensor = workload.plan.tensors[name]
        indices = zip(tensor.axes, np.unravel_index(place, tensor.shape), strict=True)
        names = workload.plan.axis_names(name)
        at = " ".join(f"{names.get(axis, axis)}={index}" for axis, index in indices if tensor.sizes[axis] > 1)
        value = spelled(tensor.element.values(workload.arrays[name]).ravel()[place])
        label = f"old {name}" if name in workload.plan.outputs else name
        return f"{label}[{at}] = {value}" if at else f"{label} = {value}"

    return ", ".join(one(*element) for element in elements)
