"""The reorders into and out of the Winograd layouts, which change values."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import SIZE, Operand, Presentation, Setting, Shapes
from pitchspec.reference import Layout
from pitchspec.reference.elements import Array
from pitchspec.reference.ops import winograd
from pitchspec.reference.ops.bounds import Arithmetic, Expected, finite_size, judged, sum_radius

from .declared import op

_TILES = {"b": SIZE, "f": SIZE, "y": SIZE, "tiles": SIZE, "odd": Setting((0, 1))}


def _linear(transform: Callable[..., Array], x: Array, arithmetic: Arithmetic) -> Expected:
    """Zero coefficients may be skipped or multiplied, so an infinity may make a NaN anywhere in its tile."""
    size, signs = finite_size(x), np.sign(x) * np.isinf(x)
    with np.errstate(invalid="ignore"):
        value = multiplied = transform(x)
        if not (finite := np.isfinite(x)).all():
            rising, falling = (transform(1.0 * (signs == sign)) for sign in (1, -1))
            met = transform(1.0 * ~finite, absolute=True)
            infinite = np.where(np.isclose(abs(rising - falling), met), np.copysign(np.inf, rising - falling), np.nan)
            value = np.where(met > 0, infinite, transform(np.where(finite, x, 0)))
    # The coefficients are no whole numbers, so neither is the arithmetic exact.
    radius = sum_radius(transform(size, absolute=True), 12, [size, np.array([0.5, 90.0])], arithmetic)
    return Expected(value, judged(value, radius, arithmetic)).allowing(np.isnan(multiplied), np.nan)


def _weights_shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
    o = v["blocks"] * layouts["output"].multiples["o"]
    stored = winograd.weights_tensor(layouts["output"].name, o, v["i"])
    return {"input0": {"o": o, "i": v["i"], "y": 3, "x": 3}, "output": stored.sizes}


def _widths(narrow: Callable[[Values], int], first_is_narrow: bool) -> Callable[[Values, Mapping[str, Layout]], Shapes]:
    def shapes(v: Values, layouts: Mapping[str, Layout]) -> Shapes:
        widths = (narrow(v), 4 * v["tiles"] - v["odd"])[:: 1 if first_is_narrow else -1]
        rows = {axis: v[axis] for axis in "bfy"}
        return {"input0": rows | {"x": widths[0]}, "output": rows | {"x": widths[1]}}

    return shapes


_transform = partial(op, derivation="the rule `bound.sum`", present=lambda *_: Presentation())


@_transform(
    Operand("input0", layout="oiyx"),
    output=Operand("output", layout="winograd_2x3_s1_weights"),
    parameters={"blocks": SIZE, "i": SIZE},
    shapes=_weights_shapes,
)
def winograd_weights(x: Array, layouts: Mapping[str, str], arithmetic: Arithmetic) -> Expected:
    """3×3 filters, transformed as the output's layout has them."""
    return _linear(partial(winograd.transform_weights, layout=layouts["output"]), x, arithmetic)


@_transform(
    Operand("input0"),
    output=Operand("output", layout=winograd.DATA_LAYOUT),
    parameters=_TILES,
    shapes=_widths(lambda v: 2 * v["tiles"] + 2 - v["odd"], first_is_narrow=True),
)
def winograd_input(x: Array, arithmetic: Arithmetic) -> Expected:
    """Rows of data, cut into tiles for F(2, 3)."""
    return _linear(winograd.transform_input, x, arithmetic)


@_transform(
    Operand("input0", layout=winograd.DATA_LAYOUT),
    output=Operand("output", layout="bfyx"),
    parameters=_TILES,
    shapes=_widths(lambda v: 2 * v["tiles"] - v["odd"], first_is_narrow=False),
)
def winograd_output(x: Array, arithmetic: Arithmetic) -> Expected:
    """Tiles of F(2, 3), turned back into rows."""
    return _linear(winograd.transform_output, x, arithmetic)


WINOGRAD_OPS = (winograd_weights, winograd_input, winograd_output)
