"""The ops that inference backends implement, with the meaning that ONNX gives them.

Each is a formula on float64 and int64 arrays, in calls that `tracing` follows. `evaluate` adds the element types.
"""

from . import (
    cast,
    convolutions,
    elementwise,
    indexing,
    movement,
    normalisation,
    pooling,
    products,
    quantised,
    reductions,
    resize,
    transformers,
)
from .evaluation import evaluate
from .operators import OPERATORS, Operator

__all__ = [
    "OPERATORS",
    "Operator",
    "cast",
    "convolutions",
    "elementwise",
    "evaluate",
    "indexing",
    "movement",
    "normalisation",
    "pooling",
    "products",
    "quantised",
    "reductions",
    "resize",
    "transformers",
]
