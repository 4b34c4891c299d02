"""The tables of the specification that come from the error bounds."""

from collections.abc import Callable

import numpy as np
from tables import table

from pitchspec.reference.ops.activations import ACTIVATIONS
from pitchspec.reference.ops.bounds import Arithmetic, sum_radius


def sum_example() -> str:
    def radius(terms: int, arithmetic: Arithmetic) -> str:
        return f"{sum_radius(np.ones(1), terms, [np.array([0.5])], arithmetic)[0]:.1e}"

    counts, arithmetics = (1, 9, 576), [Arithmetic(name) for name in ("f32", "f16")]
    rows = ((a.accumulator, f"{a.unit:.1e}", f"{a.tiny:.1e}", *(radius(n, a) for n in counts)) for a in arithmetics)
    return table(("accumulator", "u", "t", *(f"radius for n = {n}" for n in counts)), rows)


def activation_ulps() -> str:
    own = {name: activation.ulps for name, activation in ACTIVATIONS.items() if not name.startswith("eltwise_")}
    rows = ((ulps, ", ".join(name for name in own if own[name] == ulps)) for ulps in sorted(set(own.values())))
    return table(("U", "activations"), rows)


BLOCKS: dict[str, Callable[[], str]] = {"sum-bound-example": sum_example, "activation-ulps": activation_ulps}
