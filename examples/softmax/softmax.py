"""Softmax over the features of each pixel."""

import numpy as np
from numpy.typing import NDArray

from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x")
def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
