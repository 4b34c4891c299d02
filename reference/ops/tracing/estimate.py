"""The radius for a function that cannot be traced: see how far it moves when the inputs are jogged."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...elements import Array
from ..bounds import Arithmetic, finite_size, gap
from .account import is_real

_TRIALS = 6
_JOG = 2.0**-20


def estimate(function: Callable[..., Any], inputs: Mapping[str, Array], value: Array, arithmetic: Arithmetic) -> Array:
    """`function` takes any of the inputs that are to change."""
    floats = {name: x for name, x in inputs.items() if is_real(x.dtype)}
    if not is_real(value.dtype):
        return np.where(_feels_extremes(function, floats, value), np.inf, 0)
    random = np.random.default_rng(0)

    def change_when_jogging(share: float) -> Array:
        jogs = {name: random.uniform(-1, 1, x.shape) * (random.random(x.shape) < share) for name, x in floats.items()}
        return gap(function(**{name: x * (1 + _JOG * jogs[name]) for name, x in floats.items()}), value)

    slope = np.maximum.reduce([change_when_jogging(1) for _ in range(_TRIALS)]) / _JOG
    # An output that feels a jog of one input in n is taken to sum up to 4n of them.
    most = max((n for x in inputs.values() for n in (*x.shape, x.size // max(value.size, 1))), default=1)
    terms = np.full(value.shape, min(4, most) if floats else most)
    for n in 4 ** np.arange(1, int(np.log2(most + 1) / 2) + 1):
        terms[change_when_jogging(1 / n) != 0] = min(4 * n, most)
    # Its steps are unknown, and one may be a sum of squares.
    squarable = 2.0**-63, np.sqrt(arithmetic.largest / (4 * most))
    slope = np.where(_feels_extremes(function, floats, value, *squarable), np.inf, slope)
    # The function's own constants may cancel, as in 1 + tanh(x), where no jog shows it; hence the 1.
    mass = finite_size(value) + np.sqrt(terms) * slope + 1
    return np.where(mass <= arithmetic.largest / 4, arithmetic.growth(4) * (terms + 16) * mass, np.inf)


def _feels_extremes(
    function: Callable[..., Any], floats: Mapping[str, Array], value: Array, least: float = 0, most: float = np.inf
) -> Array:
    """The outputs that change when each value that is neither 0 nor of a size within the limits becomes another."""
    feels = np.zeros(value.shape, bool)
    ordinary = {name: (x == 0) | (least < abs(x)) & (abs(x) < most) for name, x in floats.items()}
    if not all(mask.all() for mask in ordinary.values()):
        for stand_in in (np.nan, 1e30, -1e30):
            feels |= function(**{name: np.where(ordinary[name], x, stand_in) for name, x in floats.items()}) != value
    return feels
