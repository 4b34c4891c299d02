"""Problems that only move data, as the command line spells them."""

from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case, Value
from pitchspec.reference import Tensor

from .layout import per_axis

_SPELLINGS = {
    "gather": "gather:SHAPE:AXIS=COUNT, as in gather:2x3x4x5:f=7",
    "reverse": "reverse:SHAPE:AXES, as in reverse:2x3x4x5:b,y",
    "reorder": "reorder:SHAPE, as in reorder:2x3x4x5 or reorder:o=8,i=3",
}


class Move(NamedTuple):
    kind: str
    shape: dict[str, int] | list[int]
    axes: tuple[str, ...]
    """The axes that are gathered along, or reversed."""
    counts: dict[str, int]
    """The indices of a gather."""

    def case(self) -> Case:
        any_axes = self.shape if isinstance(self.shape, dict) and self.kind == "reorder" else None
        settings: dict[str, Value] = {**(any_axes or Tensor("bfyx", self.shape).sizes)}
        if self.kind == "gather":
            settings |= {"axis": "".join(self.axes), "indices": max(self.counts.values())}
        if self.kind == "reverse":
            settings["reverse"] = "".join(sorted(self.axes, key="bfyx".find))
        return Case("reorder" if self.kind == "reorder" else "index_select", tuple(settings.items()))


def read_move(text: str) -> Move | None:
    """Reads a move, or gives None for any other text, such as a convolution's descriptor."""
    kind, *parts = (part.strip().lower() for part in text.split(":"))
    if kind not in _SPELLINGS:
        return None
    counts = per_axis(parts[1]) if len(parts) == 2 and kind == "gather" else {}
    if len(parts) != (1 if kind == "reorder" else 2) or not isinstance(counts, dict):
        raise CannotCheck(f"write {_SPELLINGS[kind]}")
    axes = tuple(counts or "".join(parts[1:]).replace(",", "").replace(" ", ""))
    return Move(kind, per_axis(parts[0]), axes, counts)
