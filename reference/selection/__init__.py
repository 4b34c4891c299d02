"""Host rules of the upstream kernels: which one runs, on what grid, in what order."""

from .batch import read_batch
from .choice import Dispatch, select
from .descriptors import parse_descriptor
from .onednn import Problem
from .problems import Convolution, Hardware, IndexSelect
from .sse42 import Sse42

__all__ = [
    "Convolution",
    "Dispatch",
    "Hardware",
    "IndexSelect",
    "Problem",
    "Sse42",
    "parse_descriptor",
    "read_batch",
    "select",
]
