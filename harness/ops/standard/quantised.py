import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import Setting
from pitchspec.reference.elements import Array

from .call import Call
from .common import Sizes, axis, result, standard, table, tensor
from .hard import again
from .products import BATCHES, MATRICES, product_shapes
from .settings import SIZES, optional, presence
from .windows import FILTERS, GROUP, WINDOW, WINDOWS_FIT, conv_shapes, pad_macros, taps, windowed


def _scale(x: Array, uniform: Array, call: Call) -> Array:
    """Powers of two, by which a tie stays one, and other scales."""
    exact = call["data"] in ("integers", "ties")
    return np.asarray(np.ldexp(1.0, (uniform * 3).astype(int) - 1) if exact else 0.3 + 2 * uniform)


def _halves(x: Array, uniform: Array, call: Call) -> Array:
    """Quotients halfway between two integers, and beyond both ends of the range."""
    return np.floor((2 * uniform - 1) ** 3 * 1200) / 4 if call["data"] == "ties" else x


def _bytes(x: Array, uniform: Array, call: Call) -> Array:
    """The whole range of the type, and its two ends."""
    if call["data"] not in ("reals", "wide", "ties", "tiny") or x.dtype.kind not in "iu" or x.itemsize > 2:
        return x
    low, high = int(np.iinfo(x.dtype).min), int(np.iinfo(x.dtype).max)
    return np.where(
        again(uniform) < 0.1, np.where(uniform < 0.5, low, high), low + np.floor(uniform * (high + 1 - low))
    )


def _linear_shapes(call: Call) -> Sizes:
    length, block = call.shape[call.axis], call["block_size"]
    scales = call.shape_with(-(-length // block)) if block else [length] if call["per_axis"] else []
    return {
        "input0": call.shape,
        "input1": scales,
        "input2": scales if call["zero_point"] else None,
        "output": call.shape,
    }


def _linear(name: str) -> dict[str, Any]:
    per_axis = Setting((0, 1), feature="axis", implied=True, about="whether each place on the axis has its own scale")
    return {
        "sizes": SIZES | presence("zero_point") | {"per_axis": per_axis},
        "passed": axis(name) | optional("block_size", 0, 0, 0, 1, 2, 3, 4, 32, unbounded=True),
        "shapes": _linear_shapes,
    }


def _integer_product_shapes(call: Call) -> Sizes:
    lengths = ([call["m"]], [call["n"]]) if call["per_axis"] else ([], [])
    return {**product_shapes(call), **{f"input{2 + n}": lengths[n] for n in range(call["zero_points"])}}


def _output_scale(x: Array, uniform: Array, call: Call) -> Array:
    """Such that some results saturate, and most do not."""
    typical = math.isqrt(call["f"] * taps(call)) * (1 if call["data"] == "integers" else 200)
    return np.asarray(_scale(x, uniform, call) * 2 ** typical.bit_length())


def _conv_shapes(call: Call) -> Sizes:
    plain = conv_shapes(call)
    each = [call["group"] * call["filters"]] if call["per_axis"] else []
    inputs = (plain["input0"], (), (), plain["input1"], each, each, (), (), plain["input2"])
    return {f"input{place}": shape for place, shape in enumerate(inputs)} | {"output": plain["output"]}


def _quantize(formula: Callable[..., Any], call: Call, *inputs: Any) -> Any:
    return formula(*inputs, output_dtype=call.element("output").stored)


OPS = [
    standard(
        "QuantizeLinear",
        tensor(0, _halves),
        table(1, _scale),
        table(2, _bytes, dtype="output", absent=True),
        outputs=[result(dtype="u8")],
        compute=_quantize,
        requires=["!OUTPUT_IS_FP && INPUT1_IS_FP"],
        **_linear("QuantizeLinear"),
    ),
    standard(
        "DequantizeLinear",
        tensor(0, _bytes, dtype="u8"),
        table(1, _scale, dtype="f32"),
        table(2, _bytes, absent=True),
        outputs=[result(dtype="input1")],
        **_linear("DequantizeLinear"),
    ),
    standard(
        "MatMulInteger",
        tensor(0, _bytes, dtype="u8"),
        tensor(1, _bytes),
        table(2, _bytes, absent=True),
        table(3, _bytes, dtype="input1", absent=True),
        outputs=[result(dtype="i32")],
        sizes=MATRICES | BATCHES | {"zero_points": Setting((0, 1, 2))},
        passed=optional("per_axis", 0, 1),
        shapes=_integer_product_shapes,
        requires=["k <= 32768"],
        terms=lambda call: call["k"],
    ),
    standard(
        "QLinearConv",
        tensor(0, _bytes, dtype="u8"),
        table(1, _scale, dtype="f32"),
        table(2, _bytes),
        tensor(3, _bytes),
        table(4, _scale, dtype="f32"),
        table(5, _bytes, dtype="input3"),
        table(6, _output_scale, dtype="f32"),
        table(7, _bytes, dtype="output"),
        table(8, dtype="i32", between=(-500, 500), absent=True),
        sizes=FILTERS,
        passed=WINDOW | GROUP | optional("per_axis", 0, 1),
        shapes=_conv_shapes,
        compute=windowed,
        macros=pad_macros,
        requires=[*WINDOWS_FIT, "INPUT3_LENGTH <= 32768 * INPUT3_BATCH_NUM"],
        terms=lambda call: call["f"] * taps(call),
    ),
]
