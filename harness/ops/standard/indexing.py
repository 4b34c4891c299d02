import math

import numpy as np

from pitchspec.harness.model.op import Setting
from pitchspec.reference.elements import Array

from .call import Call
from .common import Sizes, attributes, axis, standard, table, tensor
from .hard import again, indices_below, signed, within_range
from .settings import FEW, SIZES

_SIZES = SIZES | {"negative_indices": Setting((0, 1), about="whether some count from the end")}
_COUNT = {"n": Setting(size=True, about="the number of indices")}
_DEPTH = {"depth": Setting((1, 2, 2, 3, 4), open=True, about="the coordinates in a tuple")}
_HOLDS_INDICES = "!INPUT1_IS_FP && INPUT1_TYPE_SIZE >= 4"


def _along_axis(x: Array, uniform: Array, call: Call) -> Array:
    """Negative and repeated indices, and those at either end."""
    return indices_below(call.shape[call.axis], uniform, call)


def _tuples(x: Array, uniform: Array, call: Call) -> Array:
    """Negative and repeated indices, and those at either end."""
    return indices_below(np.array(call.shape[call.values.get("batch_dims", 0) :][: call["depth"]]), uniform, call)


def _targets(x: Array, uniform: Array, call: Call) -> Array:
    """Negative indices; with a reduction, repeated ones too."""
    if call["reduction"] != "none":
        return _tuples(x, uniform, call)
    # One slice from each of as many stretches as there are updates, shuffled.
    sizes, draws = call.shape[: call["depth"]], uniform[:, 0]
    starts = np.arange(len(draws) + 1) * math.prod(sizes) // len(draws)
    picked = (starts[:-1] + (draws * np.diff(starts)).astype(int))[np.argsort(again(draws), kind="stable")]
    return signed(np.stack(np.unravel_index(picked, sizes), -1), np.array(sizes), uniform, call)


def _updates(x: Array, uniform: Array, call: Call) -> Array:
    """Integers stay so small that the result fits, since ONNX does not say what an overflow gives."""
    if call["reduction"] == "mul" and x.dtype.kind in "iu":
        return np.asarray(np.sign(x))
    return within_range(terms=lambda call: 1 + call["n"])(x, uniform, call) if call["reduction"] != "none" else x


def _gathered(call: Call) -> Sizes:
    """The indices have one axis, and one more for each that the output's layout has beyond the input's."""
    indices = [call["n"], *[call["m"]] * (len(call.letters_of("output")) - call.rank)]
    return {"input0": call.shape, "input1": indices, "output": call.shape_with(*indices)}


def _gathered_elements(call: Call) -> Sizes:
    indices = [call["n"] if n == call.axis else size - call["narrower"] for n, size in enumerate(call.shape)]
    return {"input0": call.shape, "input1": indices, "output": indices}


def _gathered_slices(call: Call) -> Sizes:
    outer, rest = [*call.shape[: call["batch_dims"]], call["n"]], call.shape[call["batch_dims"] + call["depth"] :]
    return {"input0": call.shape, "input1": [*outer, call["depth"]], "output": outer + rest}


def _scattered(call: Call) -> Sizes:
    slices = math.prod(call.shape[: call["depth"]])
    count = min(call["n"], slices) if call["reduction"] == "none" else call["n"]
    updates = [count, *call.shape[call["depth"] :]]
    return {"input0": call.shape, "input1": [count, call["depth"]], "input2": updates, "output": call.shape}


OPS = [
    standard(
        "Gather",
        tensor(0),
        table(1, _along_axis, dtype="i32"),
        sizes=_SIZES | _COUNT | {"m": FEW},
        passed=axis("Gather"),
        shapes=_gathered,
        requires=[_HOLDS_INDICES],
        about=(["data", "n indices"], []),
    ),
    standard(
        "GatherElements",
        tensor(0),
        tensor(1, _along_axis, dtype="i32"),
        sizes=_SIZES | _COUNT | {"narrower": Setting((0, 0, 1), about="whether the indices are, on the other axes")},
        passed=axis("GatherElements"),
        shapes=_gathered_elements,
        requires=[_HOLDS_INDICES],
    ),
    standard(
        "GatherND",
        tensor(0),
        table(1, _tuples, dtype="i32"),
        sizes=_SIZES | _COUNT,
        passed=_DEPTH | attributes("GatherND", batch_dims=(0, 1, 2)),
        shapes=_gathered_slices,
        requires=[_HOLDS_INDICES, "batch_dims + depth <= INPUT0_DIMS"],
        about=(["data", "indices, (batch_dims..., n, depth)"], ["(batch_dims..., n, the rest of the data...)"]),
    ),
    standard(
        "ScatterND",
        tensor(0, _updates),
        table(1, _targets, dtype="i32"),
        tensor(2, _updates),
        sizes=_SIZES | _COUNT,
        passed=_DEPTH | attributes("ScatterND", reduction=("add", "mul", "max", "min", "mean")),
        shapes=_scattered,
        requires=[_HOLDS_INDICES, "depth <= INPUT0_DIMS"],
        terms=lambda call: call["n"],
        about=(["data", "indices, (n, depth)", "updates, (n, the rest of the data...)"], []),
    ),
]
