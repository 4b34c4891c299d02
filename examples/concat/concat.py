"""One part of an in-place concatenation along the features.

Each producer writes straight into the joined buffer. To it the other parts are output padding, which it must not touch.
"""

import numpy as np
from numpy.typing import NDArray

from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x", requires="OUTPUT_PAD_BEFORE_FEATURE_NUM + OUTPUT_PAD_AFTER_FEATURE_NUM > 0")
def concat(part: NDArray[np.float64]) -> NDArray[np.float64]:
    return part
