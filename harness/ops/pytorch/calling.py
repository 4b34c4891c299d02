"""Makes a function of PyTorch's tensors into one of NumPy's arrays, plain or traced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from pitchspec.reference.ops.tracing.account import Untraceable
from pitchspec.reference.ops.tracing.array import Traced, opened
from pitchspec.reference.ops.tracing.moves import accounts_in, mapped

from .shadows import Shadows
from .step import tensor

_ESCAPES = ("numpy", "tolist", "__array__", "data_ptr")
"""The methods that give a tensor's values away, and that the dispatcher never sees."""


class _InOnePrecision(TorchFunctionMode):
    """A reference often says `float32`, as its kernel does. Its own rounding must not pass for the right answer."""

    def __init__(self, real: torch.dtype, is_traced: bool) -> None:
        self._real, self._is_traced = real, is_traced

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if self._is_traced and name in _ESCAPES:
            raise Untraceable(f"Tensor.{name}")
        if name == "float":
            return args[0].to(self._real)
        args, kwargs = mapped((args, kwargs or {}), (torch.dtype, torch.Tensor), self._widened)
        return func(*args, **kwargs)

    def _widened(self, item: torch.dtype | torch.Tensor) -> torch.dtype | torch.Tensor:
        if isinstance(item, torch.dtype):
            return self._real if item == torch.float32 else item
        return item.to(self._real) if item.dtype == torch.float32 else item


@contextmanager
def _by_default(real: torch.dtype) -> Iterator[None]:
    """Threads would spin on the cores that the device needs, and attention must be made of steps that have rules."""
    dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
    torch.set_default_dtype(real)
    torch.set_num_threads(1)
    try:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.set_default_dtype(dtype)
        torch.set_num_threads(threads)


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def called(*arguments: Any, **options: Any) -> Any:
        accounts = accounts_in(opened((arguments, options)))
        shadows, tensors = Shadows(accounts[0].trace) if accounts else None, []

        def given(array: Any) -> torch.Tensor:
            tensors.append(shadows.tensor_of(array) if shadows and isinstance(array, Traced) else tensor(array))
            return tensors[-1]

        arguments, options = mapped((arguments, options), (np.ndarray, Traced), given)
        real = next((each.dtype for each in tensors if each.is_floating_point()), torch.float64)
        with _by_default(real), _InOnePrecision(real, shadows is not None), shadows or nullcontext():
            returned = function(*arguments, **options)
        # A pair such as that of `topk` is a tuple of a type of its own.
        returned = tuple(returned) if isinstance(returned, tuple) else returned
        return mapped(returned, torch.Tensor, shadows.read if shadows else lambda each: each.numpy(force=True))

    return called
