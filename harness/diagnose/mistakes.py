"""Tests the usual mistakes against a wrong output: would the output be right, had the op been understood so?"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pitchspec.device.launch import Buffer
from pitchspec.harness.execute.compare import disagreement, outputs_of
from pitchspec.harness.execute.execution import Execution, LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.plan import Plan
from pitchspec.reference import Tensor
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.ops.bounds import Expected

_SEEDS = 12
_TIMEOUT = 3
_HALF_RESULT = "the output is right if the result is rounded to half precision"
_HALF_SUMS = "every output is a number of half precision, and within the bound for `accumulator: f16`"


class _Seen(NamedTuple):
    """One launch, to be judged again as if a mistake were the rule."""

    run: Execution
    must_judge_all: bool = True

    def agrees(
        self,
        values: Mapping[str, Value] = {},
        arrays: Mapping[str, Array] = {},
        found: Mapping[str, Array] = {},
        rounding: str | None = None,
        accumulator: str | None = None,
        adjust: Callable[[Expected], Expected] = lambda expected: expected,
    ) -> bool:
        """`rounding` and `adjust` concern the wrong output alone."""
        workload, contract = self.run.workload, self.run.workload.plan.contract
        arithmetic = dataclasses.replace(workload.arithmetic, accumulator=accumulator or contract.accumulator)
        with suppress(ValueError, IndexError):  # The mistake may make no sense in this case.
            results = workload.plan.expect({**workload.arrays, **arrays}, arithmetic, values)
            for buffer, after in self.outputs:
                expected, mode = results[buffer.operand], contract.rounding_to(buffer.tensor.dtype)
                if buffer is self.wrong_output[0]:
                    expected, mode = adjust(expected), rounding or mode
                read = found[buffer.operand] if buffer.operand in found else buffer.logical(after)
                if (self.must_judge_all and not _is_judged(expected)) or disagreement(
                    expected, read, buffer.tensor.dtype, mode
                ).any():
                    return False
            return True
        return False

    @property
    def outputs(self) -> list[tuple[OperandBuffer, Array]]:
        assert self.run.outcome
        return outputs_of(self.run.workload, self.run.outcome)

    @property
    def wrong_output(self) -> tuple[OperandBuffer, Array]:
        """The one that the fault names, or else the first."""
        marks = self.run.fault and self.run.fault.marks
        return next((pair for pair in self.outputs if marks and pair[0].operand == marks.operand), self.outputs[0])


def _is_judged(expected: Expected) -> bool:
    return expected.radius is None or bool(np.isfinite(expected.radius).all())


def _is_dense(run: Execution) -> bool:
    return all(isinstance(buffer.memory, Buffer) for buffer in run.workload.buffers)


def _shows_half_precision(launches: Sequence[_Seen]) -> bool:
    """Every output is a half, and several need a half's last digits, which a 1 that should be 0.9999 does not."""
    outputs = [buffer.logical(after) for buffer, after in (seen.wrong_output for seen in launches)]
    found = np.concatenate([output.astype(np.float64).ravel() for output in outputs])
    sizes = np.unique(abs(found[np.isfinite(found)]))
    return bool((_halved(sizes) == sizes).all() and np.count_nonzero(np.frexp(sizes)[0] * 2**8 % 1) >= 3)


def mistakes(launcher: Launcher, plan: Plan, others: Sequence[Plan]) -> Iterator[str]:
    """A reading counts only if it fits each failure on several sets of data, and would spoil none of the passes.

    One about rounding must fit the `others` too, which also failed: in a small case, many a small error looks like one.
    """
    finite = plan.with_settings(fill="noise", launch="plain")
    if plan.values["fill"] == "nan" and launcher.execute(finite, _TIMEOUT).fault:
        plan = finite  # One NaN looks like any other, and so fits any reading or none.
    runs = [
        launcher.execute(plan.with_settings(seed=plan.values["seed"] + n, launch="plain"), _TIMEOUT)
        for n in range(_SEEDS)
    ]
    failures = [_Seen(run) for run in runs if run.fault and run.outcome]
    if not failures or not _is_dense(runs[0]):
        return
    unexplained = [seen for seen in failures if not seen.agrees()]
    verdicts = [dict(_readings(seen)) for seen in unexplained]
    fitting = [reading for reading in (verdicts or [{}])[0] if all(v.get(reading) for v in verdicts)]
    passes = [
        dict(_readings(_Seen(run)))
        for run in runs
        if fitting and not run.fault and all(map(_is_judged, run.workload.expected.values()))
    ]
    again = (launcher.execute(other.with_settings(launch="plain"), _TIMEOUT) for other in others if fitting)
    elsewhere = [_Seen(run, must_judge_all=False) for run in again if run.outcome and _is_dense(run)]
    witnesses = [*passes, *(dict(_numeric_readings(seen, seen.wrong_output[0].tensor.dtype)) for seen in elsewhere)]
    fitting = [reading for reading in fitting if all(v.get(reading, True) for v in witnesses)]
    if not _shows_half_precision([*failures, *elsewhere]):
        fitting = [reading for reading in fitting if reading not in (_HALF_RESULT, _HALF_SUMS)]
    # A reading that is exact says more than one within a bound.
    yield from [reading for reading in fitting if reading != _HALF_SUMS][:2] or fitting
    kind = failures[0].run.fault.kind if failures[0].run.fault else ""
    for name in plan.tensors if kind in ("wrong_value", "stale_output_read", "tail_not_zeroed") else ():
        cleaned = (launcher.execute(seen.run.workload.plan, _TIMEOUT, LaunchOptions(clean=[name])) for seen in failures)
        if not any(run.fault for run in cleaned):
            around = (
                "the output starts as zeros" if name in plan.outputs else f"the memory around {name}'s data holds zeros"
            )
            yield f"passes when {around}"


def _readings(seen: _Seen) -> Iterator[tuple[str, bool]]:
    workload, right = seen.run.workload, "the output is right if"
    plan, written = workload.plan, {buffer.operand: after for buffer, after in seen.outputs}
    for buffer in workload.buffers:
        name = buffer.operand
        for mistake, offsets in _misplacements(buffer.tensor) if name not in plan.presentation.divided else ():
            content = written.get(name, buffer.memory.data)
            if offsets.min() + buffer.start >= 0 and offsets.max() + buffer.start < len(content):
                read = {name: content[offsets + buffer.start]}
                agrees = seen.agrees(found=read) if buffer.is_output else seen.agrees(arrays=read)
                yield f"{right} {mistake.format(name)}", agrees
    for key, setting in plan.contract.op.settings.items():
        twin = key[:-1] + {"x": "y", "y": "x"}.get(key[-1], key[-1]) if "_" in key else key
        twin = {"top": "left", "left": "top"}.get(key, twin)
        if not setting.size and plan.values.get(twin, plan.values[key]) != plan.values[key]:
            yield f"{right} {twin} is used in place of {key}", seen.agrees({key: plan.values[twin]})
        if not setting.size and plan.values[key] != setting.default:
            yield f"{right} {key} is taken as {setting.default}", seen.agrees({key: setting.default})
    for operand in plan.operands:
        if operand.flag and operand.name in workload.arrays:
            zeros = np.zeros_like(workload.arrays[operand.name])
            yield f"{right} {operand.name} are left out", seen.agrees(arrays={operand.name: zeros})
        if plan.roles[operand.name] == "in_place":
            zeros = np.zeros_like(workload.arrays[operand.name])
            yield f"{right} the old content of {operand.name} is taken as 0", seen.agrees(arrays={operand.name: zeros})
    yield from _numeric_readings(seen, seen.wrong_output[0].tensor.dtype)


def _numeric_readings(seen: _Seen, dtype: str) -> Iterator[tuple[str, bool]]:
    def mapped(function: Callable[[Array], Array]) -> bool:
        with np.errstate(all="ignore"):
            return seen.agrees(adjust=lambda e: e._replace(value=function(e.value.astype(np.float64))))

    if element_type(dtype).is_float:
        output, after = seen.wrong_output
        if not np.isfinite(output.logical(after)).any():
            return  # An overflow looks the same in any precision.
        floats = {name: x for name, x in seen.run.workload.arrays.items() if x.dtype == np.float32}
        exactly = {f"{name} is": seen.agrees(arrays={name: _halved(x)}) for name, x in floats.items()}
        exactly["the inputs are"] = seen.agrees(arrays={name: _halved(x) for name, x in floats.items()})
        yield from (
            (f"the output is right if {what} rounded to half precision", fits) for what, fits in exactly.items()
        )
        yield _HALF_RESULT, mapped(_halved)
        if dtype == "f16":
            yield (
                "the output is right if halves are stored as by vstore_half_rtz: say `float_rounding: toward_zero`",
                seen.agrees(rounding="toward_zero"),
            )
        elif seen.run.workload.plan.values["data"] != "integers":
            yield _HALF_SUMS, seen.agrees(accumulator="f16")
        return
    info = np.iinfo(seen.wrong_output[1].dtype)
    yield "the output is right if values round toward zero", seen.agrees(rounding="toward_zero")
    yield "the output is right if values round to nearest even", seen.agrees(rounding="nearest_even")
    yield "the output is right if ties round away from zero", mapped(lambda v: np.trunc(v + np.copysign(0.5, v)))
    yield "the output is right if ties round up", mapped(lambda v: np.floor(v + 0.5))
    wraps = mapped(lambda v: (np.rint(v) - info.min) % 2.0**info.bits + info.min)
    yield "the output is right if values wrap round and do not saturate", wraps


def _halved(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(values.dtype)


def _misplacements(tensor: Tensor) -> Iterator[tuple[str, Array]]:
    """Says where a kernel that had lost sight of the padding would look for each element."""
    if not any([*tensor.lower.values(), *tensor.upper.values()]):
        return
    offsets, start = tensor.offsets(), tensor.offset()
    dense = Tensor(tensor.layout, tensor.sizes, dtype=tensor.dtype).offsets()
    if start:
        yield "the offset of {} is ignored", offsets - start
    if not np.array_equal(dense + start, offsets):
        yield "the pitches of {} are taken as dense", dense + start
        if start:
            yield "all padding of {} is ignored", dense
