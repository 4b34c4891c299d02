"""A batch of matrix products. Rows lie along y, and columns along x."""

import numpy as np
from numpy.typing import NDArray

from pitchspec.harness import op


@op("b, 1, m, k", "b, 1, k, n", output="b, 1, m, n")
def matmul(left: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
    return left @ right
