"""One call of one of PyTorch's basic operators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from pitchspec.reference.ops.tracing.array import Traced
from pitchspec.reference.ops.tracing.moves import mapped


def tensor(array: Any) -> torch.Tensor:
    """Copies an array, since PyTorch takes none that is read-only or runs backwards."""
    return torch.from_numpy(array[...].copy())


class Step:
    """Its operands are attributes under ATen's names, with `x` for `self` or `input`. A missing one is None."""

    def __init__(
        self, operator: Any, arguments: Sequence[Any], options: Mapping[str, Any], read: Callable[[Any], Traced]
    ) -> None:
        self._operator = operator
        self._parameters = {"x" if p.name in ("self", "input") else p.name: p for p in operator._schema.arguments}
        given = {name: options.get(each.name, each.default_value) for name, each in self._parameters.items()}
        given |= dict(zip(self._parameters, arguments, strict=False))
        self.operands: dict[str, Any] = mapped(given, torch.Tensor, read)

    def __getattr__(self, name: str) -> Any:
        return self.operands.get(name)

    def reduced(self, function: Callable[..., Any], **options: Any) -> Any:
        """Calls one of NumPy's reductions. No `dim`, or an empty list, means all axes."""
        axes = (tuple(self.dim) or None) if isinstance(self.dim, list | tuple) else self.dim
        return function(self.typed, axis=axes if self.x.ndim else None, keepdims=bool(self.keepdim), **options)

    @property
    def typed(self) -> Any:
        """Gives `x` in the type that the call asks for."""
        return self.x if self.dtype is None else self.x.astype(torch.empty(0, dtype=self.dtype).numpy().dtype)

    def again(self, **changed: Any) -> Any:
        """Calls the operator with some operands changed, on plain arrays. One that works in place gets a copy."""
        operands = mapped({**self.operands, **changed}, Traced, lambda array: array.account.value)
        operands = mapped(operands, (np.ndarray, np.generic), tensor)
        by_name = {name: operands.pop(name) for name, each in self._parameters.items() if each.kwarg_only}
        return mapped(self._operator(*operands.values(), **by_name), torch.Tensor, torch.Tensor.numpy)
