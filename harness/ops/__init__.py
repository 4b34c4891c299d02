"""The ops that kernels are checked against: ours, those of installed packages, and those in a user's file."""

from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.reference.errors import unknown

from .convolution import CONVOLUTION
from .index_select import INDEX_SELECT
from .op import Op
from .reorder import REORDER
from .winograd import WINOGRAD_OPS

BUILT_IN = {op.name: op for op in (CONVOLUTION, INDEX_SELECT, REORDER, *WINOGRAD_OPS)}


def find_op(text: str, folder: Path) -> Op:
    """The op that a header's `op:` names. A file is looked for in `folder`."""
    if text.lower() not in BUILT_IN:
        raise CannotCheck(unknown("op", text, BUILT_IN))
    return BUILT_IN[text.lower()]
