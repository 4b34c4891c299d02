"""Whether kernels agree with the reference. `__all__` is the public surface.

Names are imported on first use, since the command line and the pytest plugin must start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pitchspec.device.errors import CannotCheck, Crash, Declined
    from pitchspec.device.layer.stand_in import StandIn
    from pitchspec.reference.ops.bounds import Expected

    from .api import audit, cases, check, run
    from .model.case import Case
    from .model.op import Operand, Presentation, Setting
    from .model.report import Report
    from .model.result import Finding, Result
    from .ops.declared import op
    from .ops.pytorch import torch_op
    from .runs.tasks import Check
    from .subjects.libraries.ggml.common import ggml_routine
    from .subjects.libraries.interface import Installation, Library, Routine
    from .subjects.strided import Strided

_HOMES = {
    **dict.fromkeys(("CannotCheck", "Crash", "Declined"), "pitchspec.device.errors"),
    "StandIn": "pitchspec.device.layer.stand_in",
    **dict.fromkeys(("Installation", "Library", "Routine"), ".subjects.libraries.interface"),
    "Strided": ".subjects.strided",
    "ggml_routine": ".subjects.libraries.ggml.common",
    **dict.fromkeys(("audit", "cases", "check", "run"), ".api"),
    "Expected": "pitchspec.reference.ops.bounds",
    **dict.fromkeys(("Operand", "Presentation", "Setting"), ".model.op"),
    "Case": ".model.case",
    **dict.fromkeys(("Finding", "Result"), ".model.result"),
    "Report": ".model.report",
    "Check": ".runs.tasks",
    "op": ".ops.declared",
    "torch_op": ".ops.pytorch",
}
__all__ = [
    "CannotCheck",
    "Case",
    "Check",
    "Crash",
    "Declined",
    "Expected",
    "Finding",
    "Installation",
    "Library",
    "Operand",
    "Presentation",
    "Report",
    "Result",
    "Routine",
    "Setting",
    "StandIn",
    "Strided",
    "audit",
    "cases",
    "check",
    "ggml_routine",
    "op",
    "run",
    "torch_op",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
