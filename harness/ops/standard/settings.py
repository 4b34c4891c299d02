"""Settings that many standard ops have."""

from collections.abc import Sequence
from itertools import combinations

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.op import SIZE, Setting

from .call import AXES

Settings = dict[str, Setting]

SIZES = dict.fromkeys(AXES, SIZE)
FEW = Setting((1, 1, 1, 2, 2, 3), size=True)
"""The options of a size that multiplies others."""
ANY_AXIS = (*range(4), *range(4), *range(4), -1, -2, *range(4, 8), -8)
AXIS_SETS = (*"xyfb", *("".join(some) for n in (1, 2, 3) for some in combinations("bfyx", n)), "z", "fz", "vwx", "buz")


def optional(name: str, default: Value, *others: Value, unbounded: bool = False) -> Settings:
    """Makes a setting that keeps its default for a kernel that never asks for it."""
    return {name: Setting((default, *others), open=unbounded, feature=name.lower(), implied=True)}


def per_axis(
    name: str, letters: str, options: Sequence[Value], feature: str | None = None, unbounded: bool = True
) -> Settings:
    """A list with an entry for each of these axes. With a feature, it is as `optional`."""
    return {
        f"{name}_{letter}": Setting(
            options, open=unbounded, feature=feature, implied=bool(feature), axis=letter.strip("bf")
        )
        for letter in letters
    }


def presence(*names: str) -> Settings:
    return dict.fromkeys(names, Setting((0, 1), about="whether it is there"))


def broadcasts(*places: int, sets: Sequence[str] = AXIS_SETS) -> Settings:
    options = ("none",) * len(sets) + ("all",) * (1 + len(sets) // 8) + tuple(sets)
    return {
        f"broadcast_{place}": Setting(options, about=f"the axes on which input{place} has size 1", spelt=axis_word)
        for place in places
    }


def axis_word(items: Sequence[str], axes: Sequence[str]) -> str:
    """Axes as a header gives them, by number or by letter, as a word of their letters."""
    if [item.lower() for item in items] in (["all"], ["none"], []):
        return items[0].lower() if items else "none"
    by_number = {str(number): axes[number] for number in range(-len(axes), len(axes))}
    word = "".join(by_number.get(item, item.lower()) for item in items)
    if not set(word) <= set(axes) or len(set(word)) < len(word):
        raise CannotCheck(f"list some of the axes {', '.join(axes)}, each once, by letter or by number from 0")
    return word
