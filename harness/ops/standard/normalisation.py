import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import Setting
from pitchspec.reference.elements import Array

from .call import Call
from .common import Sizes, attributes, axis, result, standard, table, tensor
from .hard import again, by_row
from .settings import SIZES, presence

_EPSILONS = (1e-6, 1e-3, 0.25)


def scores(x: Array, uniform: Array, call: Call) -> Array:
    """Masked scores (−∞), wholly masked rows, rows far from zero, and scores below −10⁶."""
    along, seed = (call.axis if "axis" in call.values else x.ndim - 1), call["seed"]
    row, plain = by_row(uniform, along), np.floor(again(again(uniform)) * 32) / 4 - 4
    if call["data"] == "specials" and seed % 4:
        return np.where((uniform < 0.4) | (row < 0.15), -np.inf, plain)
    if call["data"] == "far" and seed % 4:
        far = np.array([100, -200, 1000, -1000] if x.dtype == np.float16 else [100, -(2**14), 2**20, -(2**21)])
        return np.asarray(plain + far[(row * len(far)).astype(int)])
    return x


def _spreads(x: Array, uniform: Array, call: Call) -> Array:
    """Makes rows far from zero, rows of one value, and rows so close to one that epsilon decides."""
    kind, seed, spread = call["data"], call["seed"], 2 * uniform - 1
    if kind == "far":
        return np.asarray(spread + (30, -300, 3000)[seed % 3])
    if kind == "ties":
        return spread * 2.0 ** -(5 + seed % 6) if seed % 4 else np.full(x.shape, 1.5)
    return x


def _layer_shapes(call: Call) -> Sizes:
    """The scale and the bias are listed flat."""
    row, statistics = [math.prod(call.shape[call.axis :])], call.shape[: call.axis] + [1] * (call.rank - call.axis)
    wanted = call.values.get("outputs", 1)
    more = {f"output{place}": statistics for place in range(1, wanted)}
    return {
        "input0": call.shape,
        "input1": row,
        "input2": row if call.values.get("bias") else None,
        "output": call.shape,
    } | more


def _layer(formula: Callable[..., Any], call: Call, x: Array, *rows: Array | None) -> Any:
    return formula(x, *(row.reshape(x.shape[call.axis :]) for row in rows if row is not None))


def _group_shapes(call: Call) -> Sizes:
    channels = call["f"] * call["num_groups"]
    shape = [call["b"], channels, *call.shape[2:]]
    return {"input0": shape, "input1": [channels], "input2": [channels], "output": shape}


OPS = [
    *(standard(name, tensor(0, scores), passed=axis(name)) for name in ("Softmax", "LogSoftmax")),
    standard(
        "LayerNormalization",
        tensor(0, _spreads),
        table(1, finite=True),
        table(2, finite=True, absent=True),
        outputs=[result(), result(1, dtype="f32", absent=True), result(2, dtype="f32", absent=True)],
        sizes=SIZES | presence("bias") | {"outputs": Setting((1, 2, 3))},
        passed=axis("LayerNormalization") | attributes("LayerNormalization", epsilon=_EPSILONS),
        shapes=_layer_shapes,
        compute=_layer,
        about=(
            ["x", "the scale: the axes from `axis` on, listed flat", "the bias, likewise"],
            ["y", "the mean", "1 / the deviation"],
        ),
    ),
    standard(
        "RMSNormalization",
        tensor(0, _spreads),
        table(1, finite=True),
        passed=axis("RMSNormalization") | attributes("RMSNormalization", epsilon=_EPSILONS),
        shapes=_layer_shapes,
        compute=_layer,
        about=(["x", "the scale: the axes from `axis` on, listed flat"], []),
    ),
    standard(
        "GroupNormalization",
        tensor(0, _spreads),
        table(1, finite=True),
        table(2, finite=True),
        sizes=SIZES | {"f": Setting(size=True, about="channels in a group")},
        passed={"num_groups": Setting((1, 2, 2, 3, 4), open=True)}
        | attributes("GroupNormalization", epsilon=_EPSILONS),
        shapes=_group_shapes,
        about=(["x", "a scale for each channel", "a bias for each channel"], []),
    ),
    standard(
        "LRN",
        passed={"size": Setting((1, 2, 3, 3, 4, 5, 5), open=True)}
        | attributes("LRN", alpha=(0.5, 2.0), beta=(0.5, 1.0), bias=(2.0, 0.25)),
        terms=lambda call: call["size"],
    ),
]
