"""The sum of two tensors, of which the second may have size 1 on any axis."""

import numpy as np
from numpy.typing import NDArray

from pitchspec.harness import op


@op(
    "b, f, y, x",
    "same_b ? b : 1, same_f ? f : 1, same_y ? y : 1, same_x ? x : 1",
    output="b, f, y, x",
    parameters={f"same_{axis}": [1, 0] for axis in "bfyx"},
)
def broadcast_add(whole: NDArray[np.float64], part: NDArray[np.float64]) -> NDArray[np.float64]:
    return whole + part
