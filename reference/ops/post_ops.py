"""oneDNN's post-ops: what follows the bias of a convolution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError
from .activations import activate


class PostOp(NamedTuple):
    """`sum`, which adds `scale` times the destination's former content, or an eltwise function such as `relu`."""

    kind: str
    scale: float = 1.0
    alpha: float = 0.0
    beta: float = 0.0


def apply_post_ops(values: ArrayLike, post_ops: Sequence[PostOp], former: ArrayLike | None = None) -> Array:
    """Apply the post-ops in order, in float64."""
    result = np.asarray(values, np.float64)
    for post_op in post_ops:
        if post_op.kind != "sum":
            result = post_op.scale * activate(result, f"eltwise_{post_op.kind}", post_op.alpha, post_op.beta)
        elif former is None or np.shape(former) != result.shape:
            raise SpecError("conv.post_ops", f"a sum needs the destination's former content, of shape {result.shape}")
        else:
            result = result + post_op.scale * np.asarray(former, np.float64)
    return result
