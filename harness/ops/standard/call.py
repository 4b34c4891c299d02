"""A case's settings, read as a call of a standard op on tensors of the first input's rank."""

from functools import cache
from typing import Any

from pitchspec.harness.model.case import Values
from pitchspec.harness.ops.shapes import MAX_RANK, plain_layout
from pitchspec.reference.elements import ElementType, element_type
from pitchspec.reference.layouts.names import find_layout

AXES = plain_layout(MAX_RANK)
SPATIAL = AXES[2:]


@cache
def _letters(form: str) -> str:
    """A layout of weights lends only its rank."""
    axes = find_layout(form.partition(":")[2]).axes
    return "".join(axes) if set(axes) <= set(AXES) else "bf" + AXES[MAX_RANK + 2 - len(axes) :]


class Call:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.letters = self.letters_of("input0")
        """The names of the axes, in order."""
        self.rank = len(self.letters)

    def __getitem__(self, setting: str) -> Any:
        return self.values[setting]

    def letters_of(self, operand: str) -> str:
        return _letters(self.values.get(operand, "f32:bfyx"))

    def element(self, operand: str) -> ElementType:
        return element_type(self.values.get(operand, "f32").partition(":")[0])

    @property
    def spatial(self) -> str:
        return self.letters[2:]

    @property
    def shape(self) -> list[int]:
        return [self[letter] for letter in self.letters]

    @property
    def axis(self) -> int:
        """Counted from the start."""
        return int(self["axis"]) % self.rank

    def shape_with(self, *sizes: int) -> list[int]:
        """Gives the shape with these sizes in place of the one on `axis`."""
        return [*self.shape[: self.axis], *sizes, *self.shape[self.axis + 1 :]]

    def each(self, name: str) -> list[Any]:
        """A list that has a setting for each of some axes."""
        return [self[key] for letter in self.letters if (key := f"{name}_{letter}") in self.values]

    def named(self, name: str) -> list[int]:
        """The axes in a setting that is a word of their letters, `all` or `none`."""
        return [axis for axis, letter in enumerate(self.letters) if letter in self[name] or self[name] == "all"]

    def broadcast(self, place: int, shape: list[int]) -> list[int]:
        """The shape of that input, with 1 on the axes along which it is broadcast."""
        ones = self.named(f"broadcast_{place}")
        return [1 if axis in ones else size for axis, size in enumerate(shape)]
