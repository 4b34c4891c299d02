from collections.abc import Callable
from typing import Any

import numpy as np

from pitchspec.harness.model.op import Op, Operand, Setting
from pitchspec.reference.elements import Array

from .call import Call
from .common import Hard, Sizes, attributes, of_those_given, result, standard, tensor, truncating
from .hard import again, ties, within_range
from .settings import SIZES, Settings, broadcasts

_halved = within_range(terms=lambda call: 2)


def _in_domain(x: Array, uniform: Array, call: Call) -> Array:
    """Mostly positive, so that the result is a number."""
    return np.where(uniform < (0.7 if call["data"] == "specials" else 1), abs(x), x)


def _bends(x: Array, uniform: Array, call: Call) -> Array:
    """Makes data on both sides of each bend, and far out on the tails."""
    return np.asarray((2 * uniform - 1) * (4, 12, 110)[call["seed"] % 3]) if call["data"] == "ties" else x


def _castable(x: Array, uniform: Array, call: Call) -> Array:
    """Floats that become integers stay in range, since ONNX does not say what others give."""
    output = call.element("output")
    if x.dtype.kind != "f" or output.kind != "integer":
        return x
    low, high = output.limits
    return np.where((x.astype(np.float64) >= low) & (x.astype(np.float64) < high + 1), x, 0)


def _minuend(x: Array, uniform: Array, call: Call) -> Array:
    """Integers stay where the difference fits, since ONNX does not say what an overflow gives."""
    halved = _halved(x, uniform, call)
    return halved + np.iinfo(x.dtype).max // 2 if x.dtype.kind == "u" else halved


def _divisor(x: Array, uniform: Array, call: Call) -> Array:
    """An integer divisor is never 0."""
    return x if x.dtype.kind == "f" else np.where(x == 0, 3, x)


def _base(x: Array, uniform: Array, call: Call) -> Array:
    """Negative bases meet whole exponents."""
    if x.dtype.kind != "f":
        return np.where(x == 0, 1, np.fmod(x, 3) + np.sign(x))
    return x if call["data"] in ("integers", "specials") else abs(x)


def _exponent(x: Array, uniform: Array, call: Call) -> Array:
    """An integer base gets small whole exponents, so that the power fits."""
    if not call.element("input0").is_float:
        return np.asarray(np.floor(uniform * 5))
    return x if call["data"] in ("integers", "specials") else (uniform - 0.5) * 8


def _often_equal(x: Array, uniform: Array, call: Call) -> Array:
    """Equal pairs, and pairs that differ in their last or their highest bits alone."""
    if x.dtype.kind == "f":
        pool = np.array([1, 1, 0.0, -0.0, 1 + call.element("input0").precision.eps], x.dtype)
    else:
        pool = np.array([1, 1, 0, 1 + 2 ** (4 * x.itemsize), 2 ** (4 * x.itemsize)]).astype(x.dtype)
    return np.where(again(uniform) < 0.75, pool[(uniform * len(pool)).astype(int)], x)


def _cast(formula: Callable[..., Any], call: Call, x: Array) -> Any:
    to = call.element("output")
    value = formula(x, to=np.dtype(bool) if to.kind == "bool" else to.stored)
    return value.astype(to.stored) if to.kind == "integer" and x.dtype.kind != "f" else value


def _clip(formula: Callable[..., Any], call: Call, x: Array) -> Any:
    return formula(x, np.array(call["min"]).astype(x.dtype), np.array(call["max"]).astype(x.dtype))


def _broadcasting(name: str, *inputs: Operand, count: Settings | None = None, **more: Any) -> Op:
    def shapes(call: Call) -> Sizes:
        places = range(call["inputs"] if count else len(inputs))
        given = {f"input{place}": call.broadcast(place, call.shape) for place in places}
        return given | {"output": [max(sizes) for sizes in zip(*given.values(), strict=True)]}

    return standard(name, *inputs, sizes=SIZES | (count or {}) | broadcasts(*range(len(inputs))), shapes=shapes, **more)


def _binary(name: str, first: Hard, second: Hard, **more: Any) -> Op:
    return _broadcasting(name, tensor(0, first), tensor(1, second), **more)


def _extreme(name: str) -> Op:
    inputs = (tensor(place, ties, absent=place >= 2) for place in range(4))
    return _broadcasting(name, *inputs, count={"inputs": Setting((2, 3, 4))}, compute=of_those_given)


OPS = [
    *(standard(name, tensor(0, within_range())) for name in ("Abs", "Neg")),
    standard("Exp", tensor(0, _bends)),
    *(standard(name, tensor(0, _in_domain)) for name in ("Log", "Sqrt")),
    *(standard(name, tensor(0, _bends)) for name in ("Erf", "Tanh", "Sigmoid")),
    standard("Relu"),
    standard("LeakyRelu", passed=attributes("LeakyRelu", alpha=(0.25, 0.0, 2.0, -0.5))),
    standard("Elu", tensor(0, _bends), passed=attributes("Elu", alpha=(0.25, 2.0))),
    standard("Gelu", tensor(0, _bends), passed=attributes("Gelu", approximate=["tanh"])),
    *(standard(name, tensor(0, _bends)) for name in ("HardSwish", "Softplus")),
    standard(
        "Clip", passed={"min": Setting((0.0, -0.5, -3.0, 2.0)), "max": Setting((6.0, 0.5, 1.0, 3.0))}, compute=_clip
    ),
    standard(
        "Cast",
        tensor(0, _castable),
        outputs=[result(dtype="i32")],
        compute=_cast,
        note="The output's type stands for `to`.",
    ),
    _binary("Add", _halved, _halved),
    _binary("Sub", _minuend, _halved),
    _binary("Mul", within_range(2), within_range(2)),
    _binary("Div", within_range(), _divisor),
    _binary("Pow", _base, _exponent, compute=truncating),
    _extreme("Min"),
    _extreme("Max"),
    _binary("Equal", _often_equal, _often_equal, outputs=[result(dtype="bool")]),
    _broadcasting(
        "Where",
        tensor(0, dtype="bool"),
        tensor(1, dtype="f32"),
        tensor(2, dtype="input1"),
        outputs=[result(dtype="input1")],
    ),
]
