"""Guesses from its name what a kernel's scalar parameter is given."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from pitchspec.device.build.tensor_macros import PITCH_STEMS, SIZE_STEMS
from pitchspec.harness.model.op import Op
from pitchspec.harness.subjects.header.comments import split_items
from pitchspec.reference.layouts.names import find_layout

from .signature import Parameter, Signature

USUAL_GROUP = 64
_ROWS, _COLUMNS = {"rows", "row", "nrows", "m"}, {"cols", "col", "ncols", "columns", "dim", "hidden"}
_AXES = {
    "b": {"batch", "batches", "b"},
    "f": {"channels", "channel", "c", "ch", "features", "depth"},
    "y": {"height", "h", "y"},
    "x": {"width", "w", "x"},
}
_LENGTHS = {"n", "size", "len", "length", "count", "total", "numel", "elements", "elems", "num", "ne"}
_PITCHES = {"stride", "step", "pitch", "ld"}
_SYNONYMS = {"h": "y", "w": "x", "height": "y", "width": "x", "eps": "epsilon", "k": "kernel", "slope": "alpha"}
_SYNONYMS |= {"pad": "pads_before", "padding": "pads_before"}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


class Numbers:
    def __init__(self, op: Op, signature: Signature, operands: Mapping[str, str], layouts: str, images: bool) -> None:
        """`operands` are by parameter, and `layouts` is what the user has said of those."""
        self._op, self._signature, self._operands = op, signature, operands
        self._first, self.output = op.operands[0].name, next(each.name for each in op.operands if each.is_output)
        words = {word for each in signature.parameters if not each.is_buffer for word in _words(each.name)}
        is_matrix = words & (_ROWS | _COLUMNS) and words.isdisjoint(_AXES["b"] | _AXES["f"])
        self.layout = "NHC4W4" if images else "bf" if is_matrix else ""
        self.layout *= op.any_rank or images
        stated = dict(pair.lower().partition("=")[::2] for pair in split_items(layouts)).get(self._first, "")
        self._axes = find_layout(stated.partition("|")[0] or self.layout or "bfyx").axes
        self.has_images = images

    def axes(self, operand: str) -> list[str]:
        named = next(each for each in self._op.operands if each.name == operand).axes
        return [*self._axes] if self._op.any_rank or not named else [*"bfyx"][: len(named)]

    def size(self, operand: str, axis: str) -> str:
        """Gives the length of an axis, by the op's own name for it if it has one."""
        declared = next(each for each in self._op.operands if each.name == operand)
        lengths = dict(zip(self.axes(operand), split_items(declared.shape or "", ","), strict=False))
        return lengths[axis] if lengths.get(axis, "").isidentifier() else f"{declared.prefix}_{SIZE_STEMS[axis]}"

    def columns(self) -> str:
        return self.size(self._first, self.axes(self._first)[-1])

    def argument(self, parameter: Parameter) -> tuple[str, bool]:
        """Gives the argument, which is `?` if nothing fits, and whether it is a guess."""
        if parameter.is_buffer:
            is_clear = len(self._signature.buffers) == 2 and any(b.is_read_only for b in self._signature.buffers)
            return self._operands.get(parameter.name, "?"), not (is_clear and parameter.name in self._operands)
        if parameter.is_local:
            return f"local({4 * parameter.width} * {USUAL_GROUP})", True
        own = {name.lower(): name for name in self._op.settings if name not in SIZE_STEMS or not self._op.any_rank}
        if name := own.get(parameter.name.lower()):
            return name.upper() if name.upper() in self._op.macros else name, False
        if parameter.width == 4 and "int" in parameter.type:
            operand = self._owner(_words(parameter.name))
            return f"{{{', '.join(self.size(operand, axis) for axis in 'bfyx')}}}", True
        if parameter.width == 2 and (pair := re.fullmatch(r"(\w+?)_?(wh|hw|xy|yx)", parameter.name.lower())):
            halves = (self._by_name(parameter._replace(name=f"{pair[1]}_{axis}")) or "?" for axis in pair[2])
            return f"{{{', '.join(halves)}}}", True
        return self._in_ggmls_terms(parameter.name) or self._by_name(parameter) or "?", True

    def _prefix(self, operand: str) -> str:
        return next((each.prefix for each in self._op.operands if each.name == operand), operand.upper())

    def _in_ggmls_terms(self, name: str) -> str | None:
        """`ne12` is the length of axis 2 of source 1, counted from the innermost; `nb2` a pitch of the output."""
        if match := re.fullmatch(r"offset(\d|d)", name):
            return f"{self._prefix(self.output if match[1] == 'd' else f'input{match[1]}')}_OFFSET_BYTES"
        if not (match := re.fullmatch(r"n([eb])(\d?)([0-3])", name)):
            return None
        prefix, axis = self._prefix(f"input{match[2]}" if match[2] else self.output), "xyfb"[int(match[3])]
        return f"{prefix}_{SIZE_STEMS[axis]}" if match[1] == "e" else f"{prefix}_{PITCH_STEMS[axis]}_PITCH_BYTES"

    def _pointer(self, words: list[str], parameter: Parameter | None = None) -> Parameter | None:
        """Finds the pointer that a number belongs to: by name, or else the one just before it."""
        buffers = [each for each in self._signature.buffers if each.name in self._operands]
        stem = "".join(word for word in words if word not in {*_PITCHES, "offset", "off"}).removeprefix("ld")
        named = (each for each in buffers if stem and re.sub("ptr$|data$", "", "".join(_words(each.name))) == stem)
        earlier = self._signature.parameters[: self._signature.parameters.index(parameter)] if parameter else []
        return next(named, None) or next((each for each in reversed(earlier) if each in buffers), None)

    def _owner(self, words: list[str]) -> str:
        return self.output if {"out", "output", "dst"} & set(words) else self._first

    def _by_name(self, parameter: Parameter) -> str | None:
        words = _words(parameter.name)
        spelt = "_".join(_SYNONYMS.get(word, word) for word in words).upper()
        macros = [macro for macro in self._op.macros if macro[-2:] == spelt[-2:] or "_" not in macro[-2:]]
        if close := get_close_matches(spelt, sorted(macros), 1, 0.7) or [m for m in macros if m in spelt.split("_")]:
            return close[0]
        is_pitch = bool(_PITCHES & set(words) or re.fullmatch("ld[a-z]", words[0]))
        if (is_pitch or {"offset", "off"} & set(words)) and (pointer := self._pointer(words, parameter)):
            operand = self._operands[pointer.name]
            cast = re.search(rf"char \* \) {pointer.name} \+", self._signature.body)
            stem = f"{PITCH_STEMS[self.axes(operand)[-2:][0]]}_PITCH" if is_pitch else "OFFSET"
            return f"{self._prefix(operand)}_{stem}{'_BYTES' * bool(cast or pointer.dtype in ('i8', 'u8'))}"
        return self.extent_named(words, self._owner(words)) if parameter.dtype not in ("f32", "f64") else None

    def extent_named(self, words: list[str], operand: str) -> str | None:
        axes, named = self.axes(operand), set(words)
        if named & (_COLUMNS | _AXES["x"]):
            return self.size(operand, axes[-1])
        if named & _ROWS:
            return " * ".join(self.size(operand, axis) for axis in axes[:-1]) or "1"
        if axis := next((axis for axis in axes if named & _AXES.get(axis, set())), None):
            return self.size(operand, axis)
        others = {word for each in self._signature.parameters if not each.is_buffer for word in _words(each.name)}
        if "n" in named and others & (_ROWS | _AXES["b"]):
            return self.size(operand, axes[-1])
        return f"{self._prefix(operand)}_LENGTH" if named & _LENGTHS else None
