"""Calls a function with a case's inputs, and puts what it returns into the outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.host import BadLaunch
from pitchspec.harness.model.op import Operand
from pitchspec.harness.ops.function import Caller
from pitchspec.harness.user_code.blame import blaming, file_of

from ..strided import Strided


class Call:
    """It is called as a library's routine is."""

    def __init__(self, function: Callable[..., Any], caller: Caller, operands: Sequence[Operand], name: str) -> None:
        self.function, self.name, self._caller = function, name, caller
        self._outputs = [operand.name for operand in operands if operand.is_output]
        self._only_written = {operand.name for operand in operands if operand.role == "output"}

    def __call__(self, _session: object, settings: Values, operands: Mapping[str, Strided]) -> None:
        arrays = {name: operand.array for name, operand in operands.items()}
        with blaming(file_of(self.function), self.name):
            returned = self._caller(settings, {name: arrays[name] for name in arrays if name not in self._only_written})
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        outputs = [name for name in self._outputs if name in arrays]
        if len(results) != len(outputs):
            raise CannotCheck(f"it returned {len(results)} arrays, but the outputs are {', '.join(outputs)}")
        for name, result in zip(outputs, map(np.asarray, results), strict=True):
            if result.dtype != arrays[name].dtype:
                raise CannotCheck(f"it returned {result.dtype}, but {name} is {operands[name].dtype}; see `dtypes`")
            if result.squeeze().shape != arrays[name].squeeze().shape:
                raise BadLaunch("wrong_shape", f"{name} has the shape {result.shape}, expected {arrays[name].shape}")
            arrays[name][...] = result.reshape(arrays[name].shape)
