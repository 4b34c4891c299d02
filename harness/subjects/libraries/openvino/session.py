"""Compiles a model for one case, and runs it once."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck, Crash, Declined, Unsupported
from pitchspec.harness.model.case import Values
from pitchspec.harness.ops.standard.call import Call
from pitchspec.harness.subjects.strided import Strided

from ..interface import Installation

Build = Callable[..., Any]
"""Is given the opset, the case, and a node or None for each input. It returns a node or several."""

_kept: list[object] = []
"""A dynamic model builds in the background. To release it is to wait for that, with the lock that our hooks need."""


class Session(NamedTuple):
    package: Any
    core: Any
    device: str


def install(path: Path | None) -> Installation:
    if path:
        raise CannotCheck("the audit of openvino takes no PATH: it checks the installed package")
    try:
        return Installation(version("openvino"))
    except PackageNotFoundError:
        raise CannotCheck("OpenVINO is not installed; in pitchspec's folder: pip install '.[openvino]'") from None


def _open(device: str) -> Session:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would call home.
    package = importlib.import_module("openvino")
    if device not in (core := package.Core()).available_devices:
        raise CannotCheck(f"its {device} plugin finds no device")
    return Session(package, core, device)


def open_gpu(_: Installation) -> Session:
    return _open("GPU")


def open_cpu(_: Installation) -> Session:
    return _open("CPU")


@dataclass(frozen=True)
class Model:
    """A routine's call."""

    build: Build
    inputs: Sequence[str]
    constants: Sequence[str]
    dynamic: bool

    def __call__(self, session: Session, case: Values, operands: Mapping[str, Strided]) -> None:
        opset = importlib.import_module("openvino.opset15")
        arrays = {name: np.array(operands[name].array) for name in self.inputs if name in operands}
        fed = {name: array for name, array in arrays.items() if name not in self.constants}
        nodes = {name: opset.constant(array) for name, array in arrays.items() if name in self.constants}
        nodes |= {name: opset.parameter(self._shape(array), array.dtype) for name, array in fed.items()}
        made = self.build(opset, Call(case), *map(nodes.get, self.inputs))
        ends = [*map(opset.result, made if isinstance(made, list) else [made])]
        model = session.package.Model(ends, [nodes[name] for name in fed])
        halves = session.device == "GPU" and any(operand.dtype == "f16" for operand in operands.values())
        settings = {"INFERENCE_PRECISION_HINT": "f16" if halves else "f32"}
        failure = Crash if all(operand.array.size for operand in operands.values()) else Declined
        try:
            compiled = session.core.compile_model(model, session.device, settings)
        except RuntimeError as error:
            if failure is Crash and (lacking := _unsupported(session, model)):
                raise Unsupported(f"its {session.device} plugin does not support {', '.join(lacking)}") from None
            raise failure(f"the model does not compile: {_gist(error)}") from None
        if self.dynamic:
            _kept.append(compiled)
        try:
            results = compiled(list(fed.values())).to_tuple()
        except RuntimeError as error:
            raise failure(f"the compiled model fails: {_gist(error)}") from None
        outputs = [operand for name, operand in operands.items() if name.startswith("output")]
        for output, result in zip(outputs, results, strict=False):
            if result.squeeze().shape != output.array.squeeze().shape:
                raise Crash(f"an output has the shape {result.shape}, expected {output.shape}")
            output.array[...] = result.reshape(output.shape)

    def _shape(self, array: Any) -> list[int]:
        """Weights need the number of channels."""
        return [-1 if self.dynamic and not (axis == 1 and self.constants) else n for axis, n in enumerate(array.shape)]


def _unsupported(session: Session, model: Any) -> list[str]:
    """The ops that the plugin says it cannot run. To fail on a model of the others is a fault."""
    try:
        supported = session.core.query_model(model, session.device)
    except RuntimeError:
        return []
    return sorted({op.get_type_name() for op in model.get_ops() if op.get_friendly_name() not in supported})


def _gist(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2][:300]
