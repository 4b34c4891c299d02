"""Convolutions and poolings."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pitchspec.harness.model.op import Op, Setting
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.standard.pooling import tied_indices
from pitchspec.reference.ops.standard.windows import Window, auto_padded

from .call import SPATIAL, Call
from .common import Sizes, attributes, result, standard, table, tensor
from .hard import ties
from .settings import FEW, SIZES, Settings, optional, per_axis, presence

WINDOW = (
    per_axis("kernel_shape", SPATIAL, (1, 1, 2, 2, 3, 3, 3, 4, 5))
    | per_axis("strides", SPATIAL, (1, 1, 1, 2, 2, 3), "strides")
    | per_axis("dilations", SPATIAL, (1, 1, 1, 2, 3), "dilations")
    | per_axis("pads_before", SPATIAL, (0, 0, 1, 1, 2), "pads")
    | per_axis("pads_after", SPATIAL, (0, 0, 1, 1, 2), "pads")
    | optional("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
)
FILTERS = {
    **SIZES,
    "b": FEW,
    "f": Setting(size=True, about="input channels in a group"),
    "filters": Setting(size=True, about="output channels in a group"),
} | presence("bias")
OVERHANG = "Pads and strides are drawn apart from the sizes, so windows overhang each border, or leave some of it out."
GROUP = optional("group", 1, 1, 2, 3, unbounded=True)


def _for_each_axis(*conditions: str) -> list[str]:
    """`{a}` is the axis, and REACH what a window covers along it."""
    spelt = (text.replace("REACH", "((kernel_shape_{a} - 1) * dilations_{a} + 1)") for text in conditions)
    return ["INPUT0_DIMS >= 3", *(text.format(a=a, A=a.upper()) for text in spelt for a in SPATIAL)]


_FITS = "PADS_BEFORE_{A} + {a} + PADS_AFTER_{A} >= REACH"
WINDOWS_FIT = _for_each_axis(_FITS)


def _pads(call: Call) -> list[int]:
    stated = call.each("pads_before") + call.each("pads_after")
    return stated if call["auto_pad"] == "NOTSET" else [0] * len(stated)


def _stated(call: Call) -> list[Window]:
    pads, steps = _pads(call), (call.each(name) for name in ("kernel_shape", "strides", "dilations"))
    ends = pads[: len(call.spatial)], pads[len(call.spatial) :]
    return [Window(*fields) for fields in zip(call.shape[2:], *steps, *ends, strict=True)]


def _windows(call: Call) -> list[Window]:
    return auto_padded(_stated(call), call["auto_pad"])


def pad_macros(call: Call, windows: Sequence[Window] | None = None) -> dict[str, int]:
    """With `auto_pad` worked out."""
    by_axis = dict(zip(call.spatial.upper(), windows or _windows(call), strict=True))
    return {f"PADS_{side.upper()}_{a}": getattr(w, side) for a, w in by_axis.items() for side in ("before", "after")}


def windowed(formula: Callable[..., Any], call: Call, *inputs: Any, **more: Any) -> Any:
    lists = {name: call.each(name) for name in ("kernel_shape", "strides", "dilations")}
    return formula(*inputs, **lists, pads=_pads(call), **more)


def taps(call: Call) -> int:
    return math.prod(call.each("kernel_shape"))


def conv_shapes(call: Call) -> Sizes:
    filters = call["group"] * call["filters"]
    return {
        "input0": [call["b"], call["group"] * call["f"], *call.shape[2:]],
        "input1": [filters, call["f"], *call.each("kernel_shape")],
        "input2": [filters] if call["bias"] else None,
        "output": [call["b"], filters, *(window.count() for window in _windows(call))],
    }


def _transposed(call: Call) -> list[tuple[Window, int]]:
    """Along each axis, the window and the size of the output."""
    found = []
    for window, extra in zip(_stated(call), call.each("output_padding"), strict=True):
        whole, same = (window.size - 1) * window.stride + window.reach + extra, window.size * window.stride
        if call["auto_pad"].startswith("SAME"):
            found.append((window.padded_by(max(0, whole - same), call["auto_pad"]), same))
        else:
            found.append((window, whole - window.before - window.after))
    return found


def _transposed_shapes(call: Call) -> Sizes:
    weights = [call["group"] * call["f"], call["filters"], *call.each("kernel_shape")]
    output = [call["b"], call["group"] * call["filters"], *(size for _, size in _transposed(call))]
    return {**conv_shapes(call), "input1": weights, "output": output}


def _pool_shapes(call: Call) -> Sizes:
    ceil_mode = call["ceil_mode"] and call["auto_pad"] == "NOTSET"
    output = [*call.shape[:2], *(window.count(ceil_mode) for window in _windows(call))]
    return {"input0": call.shape, "output": output, "output1": output if call.values.get("indices") else None}


def _pool_ties(call: Call, x: Array) -> tuple[list[Array], list[Array]]:
    settings = {name: call[name] for name in ("auto_pad", "ceil_mode", "storage_order")}
    return [], windowed(tied_indices, call, x, **settings) if call["indices"] else []


def _pool(name: str, passed: Settings, requires: Sequence[str] = (), **more: Any) -> Op:
    meets_data = ("PADS_BEFORE_{A} < REACH", "PADS_AFTER_{A} < REACH", "kernel_shape_{a} == 1 || {a} >= dilations_{a}")
    return standard(
        name,
        tensor(0, ties if name == "MaxPool" else None),
        passed=WINDOW | attributes(name, ceil_mode=[1]) | passed,
        shapes=_pool_shapes,
        compute=windowed,
        macros=pad_macros,
        note=OVERHANG,
        requires=[*_for_each_axis(_FITS, *meets_data), *requires],
        terms=taps,
        **more,
    )


_CONV_INPUTS = tensor(0), tensor(1, finite=True), table(2, finite=True, absent=True)
OPS = [
    standard(
        "Conv",
        *_CONV_INPUTS,
        sizes=FILTERS,
        passed=WINDOW | GROUP,
        shapes=conv_shapes,
        compute=windowed,
        macros=pad_macros,
        note=OVERHANG,
        requires=WINDOWS_FIT,
        terms=lambda call: call["f"] * taps(call),
        about=(["x", "w, (group·filters, f, kernel_shape...)", "a bias for each filter"], []),
    ),
    standard(
        "ConvTranspose",
        *_CONV_INPUTS,
        sizes=FILTERS,
        passed=WINDOW | GROUP | per_axis("output_padding", SPATIAL, (0, 0, 1, 2), "output_padding"),
        shapes=_transposed_shapes,
        compute=lambda formula, call, *xs: windowed(formula, call, *xs, output_padding=call.each("output_padding")),
        macros=lambda call: pad_macros(call, [window for window, _ in _transposed(call)]),
        requires=_for_each_axis(
            "output_padding_{a} < max(strides_{a}, dilations_{a})",
            "({a} - 1) * strides_{a} + REACH + output_padding_{a} > PADS_BEFORE_{A} + PADS_AFTER_{A}",
        ),
        terms=lambda call: call["f"] * taps(call),
        about=(["x", "w, (group·f, filters, kernel_shape...)", "a bias for each filter"], []),
    ),
    _pool(
        "MaxPool",
        attributes("MaxPool", storage_order=[1]),
        outputs=[result(), result(1, dtype="i64", absent=True)],
        sizes=SIZES | presence("indices"),
        alternatives=_pool_ties,
        about=([], ["the values", "their indices"]),
    ),
    _pool(
        "AveragePool",
        attributes("AveragePool", count_include_pad=[1]),
        [f"!count_include_pad || !ceil_mode || dilations_{a} == 1" for a in SPATIAL],
    ),
]
