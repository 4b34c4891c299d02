"""OpenVINO's, oneDNN's and mobile frameworks' names. All list whole or sliced axes, and then inner blocks."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from .layout import Digit, Layout, axes_of

MAX_NAME_LENGTH = 64

_COUNTED = "abcdefghijkl"
_SPATIAL = "pqstvuwzyx"
_AXIS_SETS = {frozenset(head + _SPATIAL[n:]) for head in ("bf", "oi", "goi") for n in range(len(_SPATIAL) + 1)}
_AXIS_SETS |= {frozenset("b"), frozenset("o")}
_RECURRENT = {frozenset(order): order for order in ("x", "tn", "tnc", "ldnc", "ldio", "ldgo", "ldigo")}
"""oneDNN's other letters, in logical order. Their tags stand for those with counted letters."""
_NAMED_LETTERS = {"n": "b", "c": "f", "g": "g", "o": "o", "i": "i", "d": "z", "h": "y", "w": "x"}
_OPENVINO_WORD = re.compile(r"(yx|[a-z])s([va])([1-9]\d*)|(yx|[a-z])s|([bfgoipqstvuwzyx]+)")
_TAG = re.compile(r"([a-zA-Z]+)((?:[1-9]\d*[a-z])*)")


class Outline(NamedTuple):
    """What a name of either family says."""

    outer: list[tuple[str, bool]]
    """Each axis, and whether it is sliced into blocks."""
    blocks: list[tuple[str, int]]

    def layout(self, name: str, align: Mapping[str, int]) -> Layout | None:
        sources = [source for source, _ in self.outer]
        axes = [axis for source in sources for axis in axes_of(source)]
        sliced = {axis for axis, is_sliced in self.outer if is_sliced}
        if frozenset(axes) not in _AXIS_SETS or len(set(axes)) < len(axes) or not set(align) <= set(sources):
            return None
        if sliced != {axis for axis, _ in self.blocks}:
            return None
        digits = [Digit(source, self._step(source, 0)) for source in sources]
        digits += [Digit(axis, self._step(axis, n + 1), size) for n, (axis, size) in enumerate(self.blocks)]
        return Layout(name, " ".join(map(str, digits)), align=align)

    def _step(self, axis: str, start: int) -> int:
        return math.prod(size for other, size in self.blocks[start:] if other == axis)

    @classmethod
    def of(cls, layout: Layout) -> "Outline":
        blocks = [(digit.source, digit.radix) for digit in layout.digits if digit.radix]
        sliced = {source for source, _ in blocks}
        return cls([(d.source, d.source in sliced) for d in layout.digits if not d.radix], blocks)


def parse_openvino(name: str) -> Layout | None:
    """`b_fs_yx_fsv16`, with an optional alignment such as `__ai32` at its end."""
    body, *suffixes = name.split("__")
    aligned = [re.fullmatch(r"a([a-z])([1-9]\d*)", suffix) for suffix in suffixes]
    outline, last_kind = Outline([], []), {}
    for word in body.split("_"):
        match = _OPENVINO_WORD.fullmatch(word)
        if not match or (outline.blocks and not match[1]):
            return None
        if match[1]:
            outline.blocks.append((match[1], int(match[3])))
            last_kind[match[1]] = match[2]
        else:
            outline.outer.extend([(match[4], True)] if match[4] else ((axis, False) for axis in match[5]))
    if "a" in last_kind.values() or None in aligned:
        return None
    return outline.layout(name, {match[1]: int(match[2]) for match in aligned if match})


def parse_onednn(tag: str, weights: bool) -> Layout | None:
    """`nChw8c` or `aBcd8b`. Letters a to l count axes without naming them, so `weights` says which are meant."""
    match = _TAG.fullmatch(tag)
    if not match:
        return None
    order = _COUNTED if "a" in match[1].lower() else _RECURRENT.get(frozenset(match[1].lower()))
    letters = dict(zip(order, _counted_axes(len(match[1]), weights), strict=False)) if order else _NAMED_LETTERS
    if not set(re.sub(r"\d", "", tag.lower())) <= set(letters):
        return None
    outer = [(letters[letter.lower()], letter.isupper()) for letter in match[1]]
    blocks = [(letters[letter], int(size)) for size, letter in re.findall(r"(\d+)(\D)", match[2])]
    return Outline(outer, blocks).layout(tag, {})


def parse_packed(name: str) -> Layout | None:
    """`NC4HW4`, `NHWC4` or `NCHW4c`: the channels are cut into blocks, which come last."""
    match = re.fullmatch(r"([ndhw]*)c(?:([1-9]\d*)(?=[ndhw]))?([ndhw]*)([1-9]\d*)c?", name.lower())
    if not match or match[2] not in (None, match[4]) or (match[3] and not match[2] and not name.lower().endswith("c")):
        return None
    if not (name.islower() or name.removesuffix("c").isupper()):  # It is a oneDNN tag, with a mistake.
        return None
    outer = [(_NAMED_LETTERS[letter], letter == "c") for letter in f"{match[1]}c{match[3]}"]
    return Outline(outer, [("f", int(match[4]))]).layout(name.upper(), {})


def _counted_axes(rank: int, weights: bool) -> str:
    head = "bf" if not weights else "oi" if rank < 6 else "goi"
    return head[:rank] + _SPATIAL[max(0, len(_SPATIAL) + len(head) - rank) :]


def spellings(layout: Layout) -> list[str]:
    """The names that the grammars would give to the layout's outline; they may miss what else it declares."""
    outline = Outline.of(layout)
    words = [f"_{axis}s_" if sliced else axis for axis, sliced in outline.outer]
    for n, (axis, size) in enumerate(outline.blocks):
        innermost = all(other != axis for other, _ in outline.blocks[n + 1 :])
        words.append(f"_{axis}s{'v' if innermost else 'a'}{size}")
    names = ["".join(words).replace("__", "_").strip("_")]
    for letters in (_NAMED_LETTERS, dict(zip(_COUNTED, layout.axes, strict=False))):
        letter = {axis: letter for letter, axis in letters.items()}
        if set(layout.sources) <= set(letter):
            outer = "".join(letter[axis].upper() if sliced else letter[axis] for axis, sliced in outline.outer)
            names.append(outer + "".join(f"{size}{letter[axis]}" for axis, size in outline.blocks))
    return names
