"""`@torch_op`: an op whose function is written in PyTorch, which is imported only if it is used."""

from collections.abc import Callable
from typing import Any

from pitchspec.harness.model.op import Op

from ..declared import op
from ..function import Function


def torch_op(*inputs: Any, **declaration: Any) -> Callable[[Function], Op]:
    """As `op`, but the function, `bound` and `alternatives` take and return PyTorch's tensors."""
    from .calling import on_arrays

    declaration |= {name: on_arrays(declaration[name]) for name in ("bound", "alternatives") if declaration.get(name)}
    declare = op(*inputs, **declaration)
    return lambda function: declare(on_arrays(function))
