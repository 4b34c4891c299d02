"""The reorders into and out of the Winograd layouts, which change values."""

from collections.abc import Callable, Mapping

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Op, Operand, Presentation, Setting, Shapes
from pitchspec.reference import Layout
from pitchspec.reference.elements import Array
from pitchspec.reference.ops import winograd
from pitchspec.reference.ops.bounds import Arithmetic, Expected, finite_size, sum_radius

_TILES = {"b": SIZE, "f": SIZE, "y": SIZE, "tiles": SIZE, "odd": Setting((0, 1))}


def _linear(transform: Callable[..., Array], x: Array, arithmetic: Arithmetic) -> Expected:
    """Zero coefficients may be skipped or multiplied, so a tile that holds an infinity is not judged."""
    size = finite_size(x)
    with np.errstate(invalid="ignore"):
        value = transform(x)
    # The coefficients are no whole numbers, so neither is the arithmetic exact.
    radius = sum_radius(transform(size, absolute=True), 12, [size, np.array([0.5, 90.0])], arithmetic)
    return Expected(value, np.where(np.isfinite(value), radius, np.inf))


def _weights_shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    o = v["blocks"] * layouts["output"].multiples["o"]
    stored = winograd.weights_tensor(layouts["output"].name, o, v["i"])
    return {"input0": {"o": o, "i": v["i"], "y": 3, "x": 3}, "output": stored.sizes}


def _expect_weights(v: Values, arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Expected:
    layout = v["output"].partition(":")[2]
    return _linear(lambda x, **how: winograd.transform_weights(x, layout, **how), arrays["input0"], arithmetic)


def _widths(narrow: Callable[[Values], int], first_is_narrow: bool) -> Callable[[Values, Mapping[str, Layout]], Shapes]:
    def shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
        widths = (narrow(v), 4 * v["tiles"] - v["odd"])[:: 1 if first_is_narrow else -1]
        rows = {axis: v[axis] for axis in "bfy"}
        return {"input0": rows | {"x": widths[0]}, "output": rows | {"x": widths[1]}}

    return shapes


def _operands(source: str, target: str) -> list[Operand]:
    return [Operand("input0", "INPUT0", source, "f32"), Operand("output", "OUTPUT", target)]


WINOGRAD_OPS = (
    Op(
        "winograd_weights",
        _operands("oiyx", "winograd_2x3_s1_weights"),
        {"blocks": SIZE, "i": SIZE},
        _weights_shapes,
        _expect_weights,
        lambda *_: Presentation(),
    ),
    Op(
        "winograd_input",
        _operands("bfyx", winograd.DATA_LAYOUT),
        _TILES,
        _widths(lambda v: 2 * v["tiles"] + 2 - v["odd"], first_is_narrow=True),
        lambda v, arrays, arithmetic: _linear(winograd.transform_input, arrays["input0"], arithmetic),
        lambda *_: Presentation(),
    ),
    Op(
        "winograd_output",
        _operands(winograd.DATA_LAYOUT, "bfyx"),
        _TILES,
        _widths(lambda v: 2 * v["tiles"] - v["odd"], first_is_narrow=False),
        lambda v, arrays, arithmetic: _linear(winograd.transform_output, arrays["input0"], arithmetic),
        lambda *_: Presentation(),
    ),
)
