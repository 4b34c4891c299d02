"""Max pooling over square windows, without implicit padding."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pitchspec.harness import op


@op(
    "b, f, y, x",
    output="b, f, (y - window) / stride + 1, (x - window) / stride + 1",
    parameters={"window": [1, 2, 3, 5], "stride": [1, 2, 3]},
    requires="y >= window && x >= window",
)
def max_pool(image: NDArray[np.float64], window: int, stride: int) -> NDArray[np.float64]:
    windows = sliding_window_view(image, (window, window), axis=(2, 3))
    return windows[:, :, ::stride, ::stride].max(axis=(4, 5))
