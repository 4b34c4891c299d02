"""What is right: layouts, pitch rules, ops and host rules, in pure NumPy. `__all__` is the public surface."""

from .elements import convert
from .errors import SpecError
from .host import HostTensor
from .layouts.addressing import Region
from .layouts.layout import Layout
from .layouts.names import add_layout, equivalent_names
from .ops.activations import activate
from .ops.convolution import convolution
from .ops.index_select import index_select, reverse
from .ops.post_ops import PostOp, apply_post_ops
from .ops.reorder import reorder
from .ops.standard import evaluate
from .pitches.api import ApiLayout
from .pitches.identity import identical, reinterpretable
from .pitches.merging import merge, merged, merges_bytewise
from .tensor import Tensor

__all__ = [
    "ApiLayout",
    "HostTensor",
    "Layout",
    "PostOp",
    "Region",
    "SpecError",
    "Tensor",
    "activate",
    "add_layout",
    "apply_post_ops",
    "convert",
    "convolution",
    "equivalent_names",
    "evaluate",
    "identical",
    "index_select",
    "merge",
    "merged",
    "merges_bytewise",
    "reinterpretable",
    "reorder",
    "reverse",
]
