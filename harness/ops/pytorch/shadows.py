"""Follows a PyTorch function step by step, with a traced array beside each storage.

PyTorch itself computes every tensor, so it decides all shapes, views and types. The rules only account for rounding.
"""

from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pitchspec.reference.ops.tracing.account import COMPUTED, DATA, Trace, Untraceable, given
from pitchspec.reference.ops.tracing.array import Traced, opened
from pitchspec.reference.ops.tracing.moves import accounts_in
from pitchspec.reference.ops.tracing.rules import is_plain

from .rules import CONSTANTS, RULES
from .step import Step, tensor


class Shadows(TorchDispatchMode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._trace = trace
        self._shadows: dict[int, tuple[torch.Tensor, Traced]] = {}
        """By the address of a storage: a tensor that keeps it alive, and all its elements."""

    def tensor_of(self, array: Traced) -> torch.Tensor:
        self._write(made := tensor(array.account.value), array)
        return made

    def read(self, source: torch.Tensor) -> Traced:
        if not source.numel() or (found := self._shadows.get(source.untyped_storage().data_ptr())) is None:
            return self._constant(source)
        if found[0].dtype != source.dtype:
            raise Untraceable("a view as another type")
        whole: Traced = found[1].reshape(source.shape) if _is_whole(source) else found[1][_places(source)]
        return whole

    def _constant(self, source: torch.Tensor, flags: Any = 0) -> Traced:
        return Traced(given(self._trace, source.numpy(force=True), flags))

    def _write(self, target: torch.Tensor, array: Any) -> None:
        if not target.numel():
            return
        array = array if isinstance(array, Traced) else Traced(given(self._trace, array))
        array = array.reshape(target.shape) if array.size == target.numel() else np.broadcast_to(array, target.shape)
        array, address = array.astype(target.numpy(force=True).dtype), target.untyped_storage().data_ptr()
        if _is_whole(target):
            self._shadows[address] = target, array.flatten()
            return
        if address not in self._shadows:
            self._shadows[address] = target, self._constant(target.as_strided([_length(target)], [1], 0))
        self._shadows[address][1][_places(target)] = array

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            return func(*args, **kwargs)
        step = Step(func, args, kwargs, self.read)  # An operand is read before the step, which may write over it.
        returned = func(*args, **kwargs)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        arrays = self._traced(name.removesuffix("_"), step, results)
        for result, array in zip(results, arrays, strict=False):
            if isinstance(result, torch.Tensor):
                self._write(result, array)
        return returned

    def _traced(self, name: str, step: Step, results: list[Any]) -> list[Any]:
        accounts = accounts_in(opened(step.operands))
        try:
            if name in RULES:
                traced = RULES[name](step)
                return list(traced) if isinstance(traced, tuple) else [traced]
            if name in CONSTANTS or not accounts:
                return [self._constant(each) for each in results]
            raise Untraceable(f"torch.{name}")
        except Untraceable:
            # Any step can be taken on exact integers and constants, as long as no real number comes of the data.
            tensors = [each for each in results if isinstance(each, torch.Tensor)]
            from_data, is_real = any(a.has(DATA).any() for a in accounts), any(t.is_floating_point() for t in tensors)
            if not all(map(is_plain, accounts)) or (from_data and is_real):
                raise
            return [self._constant(each, DATA * from_data | COMPUTED * is_real) for each in tensors]


def _length(view: torch.Tensor) -> int:
    return view.untyped_storage().nbytes() // view.element_size()


def _is_whole(view: torch.Tensor) -> bool:
    return view.is_contiguous() and view.numel() == _length(view)


def _places(view: torch.Tensor) -> Any:
    return torch.arange(_length(view)).as_strided(view.shape, view.stride(), view.storage_offset()).numpy()
