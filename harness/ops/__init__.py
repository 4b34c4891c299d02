"""The ops that kernels are checked against: ours, those of installed packages, and those in a user's file."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.op import Op
from pitchspec.harness.user_code.extensions import loaded
from pitchspec.harness.user_code.files import op_in_file
from pitchspec.reference.errors import unknown

from .convolution import convolution as _convolution
from .index_select import index_select as _index_select
from .reorder import reorder as _reorder
from .views import VIEW_OPS
from .winograd import WINOGRAD_OPS

BUILT_IN = {op.name: op for op in (_convolution, _index_select, _reorder, *WINOGRAD_OPS, *VIEW_OPS)}
STANDARD_PREFIX = "onnx."
"""Names a standard op even where an installed one has taken its name."""


def find_op(text: str, folder: Path) -> Op:
    """The op that a header's `op:` names. A file is looked for in `folder`."""
    if text.lower() in BUILT_IN:
        return BUILT_IN[text.lower()]
    if found := op_in_file(text, folder):
        return found
    from .standard import STANDARD, standard_op  # Only now, since declaring them all takes a moment.

    installed, standard = installed_ops(), standard_op(text.lower().removeprefix(STANDARD_PREFIX))
    spellings = [standard.name, standard.name.replace("_", "")] if standard else []
    for name in () if text.lower().startswith(STANDARD_PREFIX) else (text.lower(), *spellings):
        if name in installed:
            return loaded(installed[name], Op)
    if standard is None:
        known = [*BUILT_IN, *installed, *STANDARD]
        raise CannotCheck(unknown("op", text, known) + "; an op of your own is FILE.py[:NAME]")
    return standard


def installed_ops() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group="pitchspec.ops")}
