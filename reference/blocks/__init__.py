"""Block-quantised element types."""

from .format import BlockFormat
from .ggml import BLOCK_FORMATS

__all__ = ["BLOCK_FORMATS", "BlockFormat"]
