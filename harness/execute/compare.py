"""Judges what a launch left in the buffers, from coarse to fine, so that the first complaint is the cause."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from pitchspec.device.launch import Outcome, SparseBuffer
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.result import MAX_MARKED, Marks
from pitchspec.reference import Region, Tensor
from pitchspec.reference.elements import Array, ElementType, element_type
from pitchspec.reference.layouts.layout import axes_of, round_up
from pitchspec.reference.ops.bounds import Expected

from .workload import Workload

_PIECE = 2**16
"""The number of elements that are compared at once, so that the temporary arrays stay small."""


class Fault(NamedTuple):
    kind: str
    message: str
    marks: Marks | None = None
    source: str = ""
    note: str = ""
    """What the sanitizer saw behind the device's symptom."""
    only_on: Literal["", "device", "sanitizer"] = ""
    """Which of the two shows it, if the other does not."""
    is_inexact: bool = False
    """Whether it shows only where arithmetic errs as far as OpenCL allows."""
    branches: frozenset[Hashable] = frozenset()
    """The branches that its case took."""
    is_harmless: bool = False
    """Whether its case's results are right all the same."""

    @property
    def needs_device(self) -> bool:
        """Whether a variation of its case must run on the device, to tell if it has this fault."""
        return not (self.only_on == "sanitizer" or (self.source and self.kind not in ("crash", "hang")))


def bits(array: Array) -> Array:
    """Blocks compare by their bytes as they are."""
    return array if array.itemsize > 8 else array.view(f"u{array.itemsize}")


def marks(buffer: OperandBuffer, offsets: Array | list[int]) -> Marks:
    tensor = buffer.tensor
    return Marks(
        operand=buffer.operand,
        layout=tensor.layout,
        shape=tensor.sizes,
        lower={axis: n for axis, n in tensor.lower.items() if n},
        upper={axis: n for axis, n in tensor.upper.items() if n},
        dtype=tensor.dtype,
        wrong=[int(offset) for offset in offsets[:MAX_MARKED]],
        axis_names=dict(buffer.axis_names),
    )


def whereabouts(buffer: OperandBuffer, offset: int) -> str:
    """A place in layout terms: `output b=0 f=5 y=0 x=2 (block tail, lane 5; buffer element 21)`."""
    tensor, name = buffer.tensor, buffer.operand
    length = buffer.memory.length if isinstance(buffer.memory, SparseBuffer) else len(buffer.inside(buffer.memory.data))
    if offset < 0:
        return f"{name} element {offset}, before the start of its {'view' if buffer.base else 'buffer'}"
    if offset >= length:
        return f"{name} element {offset}, past the end of its {length}-element buffer"
    if not tensor.count:
        return f"{name} element {offset}, in the padding of an empty tensor"
    region, at = tensor.locate(offset % tensor.span)
    names = buffer.axis_names
    coordinates = [f"{names.get(axis, axis)}={index}" for axis, index in at.items() if index or axis in names]
    return " ".join([name, *coordinates, f"({_region_name(tensor, region, at, names)}buffer element {offset})"])


def _region_name(tensor: Tensor, region: Region, at: dict[str, int], names: Mapping[str, str]) -> str:
    if region == Region.DATA:
        return ""
    outside = {axis: index for axis, index in at.items() if not 0 <= index < tensor.sizes[axis]}
    if region == Region.PADDING:
        sides = [
            f"{'lower' if index < 0 else 'upper'} {names.get(axis, axis)}"
            for axis, index in outside.items()
            if index < tensor.sizes[axis] + tensor.upper[axis]
        ]
        return f"{' and '.join(sides)} padding; "
    blocks = {axes_of(source)[0]: n for source, n in tensor.definition.multiples.items() if len(axes_of(source)) == 1}
    lanes = [(index + tensor.lower[axis]) % blocks[axis] for axis, index in outside.items() if axis in blocks]
    return f"block tail, lane {lanes[0]}; " if lanes else "block tail; "


def _fault(kind: str, verb: str, buffer: OperandBuffer, offsets: Array, detail: str) -> Fault:
    others = f"; {len(offsets)} such elements in all" if len(offsets) > 1 else ""
    return Fault(kind, f"{verb} {whereabouts(buffer, int(offsets[0]))}: {detail}{others}", marks(buffer, offsets))


def judge(workload: Workload, outcome: Outcome) -> Fault | None:
    for index, offset in outcome.strays.items():
        buffer = workload.buffers[index]
        kind = "padding_overwritten" if buffer.is_output else "input_modified"
        return _fault(kind, "wrote to", buffer, np.array([offset]), "expected it untouched")
    for buffer, after in zip(workload.buffers, outcome.buffers, strict=True):
        if after is not None and (fault := _trespass(buffer, after)):
            return fault
    tail_rule = workload.plan.contract.output_tail
    for buffer, after in outputs_of(workload, outcome):
        if workload.plan.contract.op.judges_values and (
            fault := _wrong_values(workload, buffer, after, workload.expected)
        ):
            return fault._replace(message=fault.message + _cause(workload, buffer, after))
        if fault := _wrong_tail(buffer, after, tail_rule):
            return fault
    return None


def _cause(workload: Workload, buffer: OperandBuffer, after: Array) -> str:
    """Gives words to add to the message of a wrong value, if other algebra than the op's would excuse it."""
    expected, arithmetic = workload.expected[buffer.operand], workload.arithmetic
    if arithmetic.operation_order == "any" or expected.radius is None or not expected.radius.any():
        return ""
    found, dtype = buffer.logical(after), buffer.tensor.dtype

    def wrong_in(order: str) -> Array:
        results = workload.expected_of(replace(arithmetic, operation_order=order))
        return disagreement(results[buffer.operand], found, dtype, workload.plan.contract.rounding_to(dtype))

    # In any order a variance may be negative, and then every result passes. Yet that explains only a NaN.
    if wrong_in("any").any() or (wrong_in("clamped") & np.isfinite(found)).any():
        return ""
    return "; cancellation can explain it, as in a one-pass variance, and `operation_order: any` allows that"


def wrong_output(workload: Workload, outcome: Outcome, expected: Mapping[str, Expected]) -> Fault | None:
    """The outputs' values alone, judged against other expectations than the workload's own."""
    faults = (_wrong_values(workload, buffer, after, expected) for buffer, after in outputs_of(workload, outcome))
    return next(filter(None, faults), None)


def outputs_of(workload: Workload, outcome: Outcome) -> list[tuple[OperandBuffer, Array]]:
    """Each output's buffer, with its content after the launch."""
    pairs = zip(workload.buffers, outcome.buffers, strict=True)
    return [(buffer, buffer.memory.data if after is None else after) for buffer, after in pairs if buffer.is_output]


def _trespass(buffer: OperandBuffer, after: Array) -> Fault | None:
    """A change to anything but scratch, and an output's data and tail."""
    before = buffer.memory.data
    changed = bits(before) != bits(after)
    if isinstance(buffer.memory, SparseBuffer):
        if buffer.role != "input":
            return None
        return _fault("input_modified", "changed", buffer, buffer.memory.places[changed], "expected it untouched")
    if np.count_nonzero(changed) > np.count_nonzero(buffer.inside(changed)):
        kind = "write_outside"
        buffer.inside(changed)[:] = False
    elif buffer.role == "input":
        kind = "input_modified"
    elif buffer.regions is not None:
        kind = "padding_overwritten"
        buffer.inside(changed)[:] &= buffer.regions == Region.PADDING.value
    else:
        return None
    places = np.flatnonzero(changed)
    if not len(places):
        return None
    return _fault(kind, "wrote to", buffer, places - buffer.start, f"expected it untouched, found {after[places[0]]!s}")


def disagreement(expected: Expected, found: Array, dtype: str, rounding: str) -> Array:
    """Marks where `found` is not what `expected` allows, once that is converted to the output's type."""
    element = element_type(dtype)
    wrong = _beyond_radius(expected, found, element, rounding)
    if expected.finite is not None and element.is_float:
        wrong = wrong | expected.finite.reshape(found.shape) & ~np.isfinite(found)
    for other in expected.alternatives if wrong.any() else ():
        wanted = element.convert(other.reshape(found.shape), rounding, rounding)
        allowed = (wanted == found) | np.isnan(wanted) & np.isnan(found)
        wrong = wrong & ~(allowed & may_differ(expected, other).reshape(found.shape))
    return wrong


def may_differ(expected: Expected, other: Array) -> Array:
    """Marks where an alternative counts: it is not the value again, and is finite if the result must be."""
    differs = (other != expected.value) & ~(np.isnan(other) & np.isnan(expected.value))
    return np.asarray(differs if expected.finite is None else differs & (np.isfinite(other) | ~expected.finite))


def _beyond_radius(expected: Expected, found: Array, element: ElementType, rounding: str) -> Array:
    value = expected.value.reshape(found.shape)
    if expected.radius is None:
        wanted = np.ascontiguousarray(element.convert(value, rounding, rounding))
        wrong: Array = bits(wanted) != bits(np.ascontiguousarray(found))
        # Only a plain copy owes a NaN's payload.
        keeps_payload = value.dtype == found.dtype and not element.is_narrow_float
        return wrong if keeps_payload or not element.is_float else wrong & ~(np.isnan(value) & np.isnan(found))
    radius = np.broadcast_to(expected.radius, expected.value.shape).reshape(found.shape)
    if found.size <= _PIECE:
        return _outside(value, radius, found, element, rounding)
    pieces = (np.array_split(array.ravel(), found.size // _PIECE) for array in (value, radius, found))
    return np.concatenate([_outside(v, r, f, element, rounding) for v, r, f in zip(*pieces, strict=True)]).reshape(
        found.shape
    )


def _outside(value: Array, radius: Array, found: Array, element: ElementType, rounding: str) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        ends = (value - radius, value + radius) if radius.any() else (value, value)
        low, high = (element.convert(end, rounding, rounding) for end in ends)
        if value.dtype.kind in "iu" and radius.any():
            # Beside elements that have a radius, the exact ones must not go through float64.
            low, high = (np.where(radius == 0, element.convert(value, rounding, rounding), end) for end in (low, high))
        right = (low <= found) & (found <= high)
    return ~right if right.all() else ~(right | np.isinf(radius) | np.isnan(value) & np.isnan(found))


def _wrong_values(
    workload: Workload, buffer: OperandBuffer, after: Array, results: Mapping[str, Expected]
) -> Fault | None:
    expected, found, tensor = results[buffer.operand], buffer.logical(after), buffer.tensor
    rounding = workload.plan.contract.rounding_to(tensor.dtype)
    wrong = disagreement(expected, found, tensor.dtype, rounding)
    if not wrong.any():
        return None
    first = int(np.argmax(wrong))
    exact = expected.value.ravel()[first]
    wanted = tensor.element.convert(exact, rounding, rounding)[()]
    radius = 0 if expected.radius is None else np.broadcast_to(expected.radius, expected.value.shape).ravel()[first]
    said = str(wanted)
    if tensor.element.is_float and radius and np.isfinite(wanted):
        said += f" ± {radius:.2g}" if np.isfinite(radius) else " or some other finite number"
    elif not tensor.element.is_float and exact != wanted:
        said += f" (from {exact!s})"
    offsets = tensor.offsets()[wrong]
    if buffer.role == "output" and (bits(found) == bits(buffer.logical(buffer.memory.data)))[wrong].all():
        return _fault("unwritten", "left the old content in", buffer, offsets, f"expected {said}")
    return _fault("wrong_value", "wrong value at", buffer, offsets, f"expected {said}, found {found.ravel()[first]!s}")


def owned(tensor: Tensor) -> Array:
    """The data, and those tails that do not lie behind upper padding, whose owner may own them too."""
    layout, sizes = tensor.definition, dict(tensor.sizes)
    if not any(tensor.upper.get(source) for source, multiple in layout.multiples.items() if multiple > 1):
        return np.asarray(True)
    for axis in (axis for axis in tensor.axes if not tensor.upper[axis]):
        before = 0 if layout.rounds_before_padding else tensor.lower[axis]
        sizes[axis] = round_up(before + sizes[axis], layout.multiples[axis]) - before
    return np.asarray(Tensor(tensor.layout, sizes, tensor.lower, tensor.upper).regions() == Region.DATA)


def _wrong_tail(buffer: OperandBuffer, after: Array, rule: str) -> Fault | None:
    if buffer.regions is None or rule == "any" or buffer.tensor.definition.plain:
        return None
    tensor, now = buffer.tensor, buffer.inside(after)
    changed = bits(now) != bits(buffer.inside(buffer.memory.data))
    wrong = changed if rule == "untouched" else now != 0
    wrong &= changed | owned(tensor)
    places = np.flatnonzero(wrong & (buffer.regions == Region.TAIL))
    if not len(places):
        return None
    if rule == "untouched":
        return _fault(
            "tail_overwritten", "wrote to", buffer, places, f"expected it untouched, found {now[places[0]]!s}"
        )
    found = f"{now[places[0]]!s}" if changed[places[0]] else "the old content"
    return _fault("tail_not_zeroed", "did not zero", buffer, places, f"expected 0, found {found}")
