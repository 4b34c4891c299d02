"""From a layer of a model to the case that has its shapes, for any op of a like name.

No op says how to do this. Attributes become the settings of the same names, the sizes are solved for, and a case
counts only if its shapes then are the layer's.
"""

import itertools
import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case, Value, Values
from pitchspec.harness.ops.convolution import case_of, convolution
from pitchspec.reference import SpecError
from pitchspec.reference.selection import Problem

Shape = tuple[int, ...]
"""A size of 0 is one that is not known."""

_OTHER_NAMES = {
    "Conv": ("convolution", "conv2d"),
    "Gemm": ("matmul",),
    "LayerNormalization": ("layernorm",),
    "RMSNormalization": ("rmsnorm",),
    "SimplifiedLayerNormalization": ("rmsnorm", "rmsnormalization"),
}
_SHORT_NAMES = {"kernel_shape": "kernel", "strides": "stride", "dilations": "dilation", "pads_before": "pad"}
_MOST_CHOICES = 256


class Layer(NamedTuple):
    op: str
    inputs: tuple[Shape | None, ...]
    """The shape of each input, or None for one that is left out."""
    outputs: tuple[Shape | None, ...]
    attributes: Mapping[str, Any]
    title: str

    @property
    def names(self) -> set[str]:
        return {plain_name(self.op), *_OTHER_NAMES.get(self.op, ())}

    def __str__(self) -> str:
        return f"{self.op} {self.title!r}"


def plain_name(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def cases_for(layer: Layer, space: CaseSpace) -> list[Case]:
    """Gives a case on whole numbers, where it must be exact, and one on reals. Raises `NotTaken` if there is none."""
    if not (layer.inputs[:1] and layer.inputs[0] is not None and layer.outputs[:1] and layer.outputs[0] is not None):
        raise NotTaken("it has no input or no output")
    if any(0 in (shape or ()) for shape in (*layer.inputs, *layer.outputs)):
        raise NotTaken("its shapes cannot be inferred")
    refusal = ""
    for settings in _candidates(_with_pads(layer), space):
        case = Case(space.subject.op.name, tuple(settings.items()))
        try:
            space.read(case)
        except (CannotCheck, SpecError) as error:
            refusal = refusal or str(error)
            continue
        kinds = [kind for kind in ("integers", "reals") if kind in space.subject.data] or space.subject.data[:1]
        return [Case(case.op, (*case.settings, ("data", kind))) for kind in kinds]
    raise NotTaken(refusal or "no case has its shapes and attributes")


def _with_pads(layer: Layer) -> Layer:
    """A window with all its attributes spelt out."""
    if layer.op not in ("Conv", "MaxPool", "AveragePool"):
        return layer
    given, sizes, counts = layer.attributes, (layer.inputs[0] or ())[2:], (layer.outputs[0] or ())[2:]
    weights = (*layer.inputs, None)[1] or ()
    kernel = given.get("kernel_shape") or [*weights[2:]]
    strides, dilations = (given.get(name) or [1] * len(sizes) for name in ("strides", "dilations"))
    pads = given.get("pads") or [0] * (2 * len(sizes))
    if (mode := str(given.get("auto_pad"))).startswith("SAME"):
        axes = zip(sizes, counts, kernel, strides, dilations, strict=False)
        totals = [max(0, (count - 1) * step + (taps - 1) * gap + 1 - size) for size, count, taps, step, gap in axes]
        pads = [(total + more) // 2 for more in ((0, 1) if mode == "SAME_UPPER" else (1, 0)) for total in totals]
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads, "auto_pad": "NOTSET"}
    return layer._replace(attributes={**given, **window})


def _candidates(layer: Layer, space: CaseSpace) -> Iterator[Values]:
    if space.subject.op.name == convolution.name and layer.op == "Conv":
        yield _as_convolution(layer)
        return
    rank, own = len(layer.inputs[0] or ()), len(space.shapes(space.defaults)[space.subject.op.operands[0].name])
    # Where the op has more axes than the layer, they may come first, last, or after the channels.
    places = [2] if "kernel_shape" in layer.attributes or layer.op == "Resize" else [0, rank] if rank < own else [0]
    for each, place in itertools.product(_arrangements(layer), places):
        yield from _Fit(each, space, place, own).solutions()


def _as_convolution(layer: Layer) -> Values:
    (batch, features, *sizes), given = layer.inputs[0] or (), layer.attributes
    try:
        problem = Problem(
            groups=given.get("group", 1),
            batch=batch,
            in_features=features,
            out_features=(layer.outputs[0] or ())[1],
            input=tuple(sizes),
            kernel=tuple(given["kernel_shape"]),
            stride=tuple(given["strides"]),
            dilation=tuple(given["dilations"]),
            padding=tuple(zip(given["pads"][: len(sizes)], given["pads"][len(sizes) :], strict=False)),
            bias=any(layer.inputs[2:]),
        )
    except SpecError as error:
        raise NotTaken(error.args[1]) from None
    return dict(case_of(problem).settings)


def _arrangements(layer: Layer) -> Iterator[Layer]:
    """Yields the layer as written; as a product with no transposing or bias; and with the weights first."""
    yield layer
    first, second = (*layer.inputs, None)[:2]
    if layer.op == "Conv":
        yield layer._replace(inputs=(second, first))
    if layer.op in ("MatMul", "Gemm") and first and second and min(len(first), len(second)) >= 2:
        first = first[::-1] if layer.attributes.get("transA") else first
        second = second[::-1] if layer.attributes.get("transB") else second
        yield layer._replace(inputs=(first, second), attributes={})
        yield layer._replace(inputs=((*second[:-2], second[-1], second[-2]), first), attributes={})


class _Fit:
    def __init__(self, layer: Layer, space: CaseSpace, place: int, rank: int) -> None:
        """The op's first input has `rank` axes. Those that the layer lacks are put in at `place`."""
        self._layer, self._space, self._place = layer, space, place
        operands = space.subject.op.operands
        self._letters = space.subject.layouts[operands[0].name].axes[-rank:] if rank > 4 else "bfyx"[:rank]
        if rank == len(axes := space.subject.layouts[operands[0].name].axes) and "b" in axes:
            self._letters = axes
        self._rank = len(layer.inputs[0] or ())
        self._wanted = dict(zip((o.name for o in operands if o.role == "input"), layer.inputs, strict=False))
        self._wanted |= zip((o.name for o in operands if o.is_output), layer.outputs, strict=False)
        self._flat = {o.name for o in operands if not o.padded}

    def solutions(self) -> Iterator[Values]:
        space, fixed = self._space, dict[str, Value]()
        for key, spellings in self._attributes():
            if key not in space.defaults:
                continue
            setting = space.settings.get(key)
            options = setting.options if setting else [space.defaults[key]]
            if isinstance(spellings[0], float):  # It may be compiled into the kernel, and seldom changes a shape.
                reals = (each for each in options if isinstance(each, float))
                fixed.update((key, each) for each in reals if math.isclose(each, spellings[0], rel_tol=1e-6))
            else:
                fixed[key] = next((each for each in spellings if each in options), spellings[0])
        if any(type(value) is not type(space.defaults[key]) for key, value in fixed.items()):
            return
        free = {key: s for key, s in space.shaping.items() if key not in fixed and not s.open and not s.feature}
        choices = {key: dict.fromkeys(s.options) for key, s in free.items() if self._chooses_operands(key)}
        for chosen in itertools.islice(itertools.product(*choices.values()), _MOST_CHOICES):
            values = {**space.defaults, **fixed, **dict(zip(choices, chosen, strict=True))}
            try:
                solved = self._solved(values | self._broadcasts(values), set(fixed))
            except (SpecError, ArithmeticError, ValueError, IndexError):  # Attributes that make no sense for this op.
                continue
            if solved:
                yield {key: value for key, value in solved.items() if value != space.defaults[key]}

    def _chooses_operands(self, key: str) -> bool:
        space = self._space
        options = dict.fromkeys(space.settings[key].options)
        return len({frozenset(space.shapes(space.defaults | {key: option})) for option in options}) > 1

    def _axis(self, axis: int) -> int:
        """The layer's axis among the op's."""
        axis %= max(1, self._rank)
        return axis + (len(self._letters) - self._rank if axis >= self._place else 0)

    def _attributes(self) -> Iterator[tuple[str, Sequence[Value]]]:
        """Each as a setting, with the ways to write its value."""
        given, letters = dict(self._layer.attributes), self._letters
        if pads := given.pop("pads", None):
            given |= {"pads_before": pads[: len(pads) // 2], "pads_after": pads[len(pads) // 2 :]}
        given |= {short: given[name] for name, short in _SHORT_NAMES.items() if name in given}
        for name, value in given.items():
            if name == "axis":
                axis = self._axis(value[0] if isinstance(value, list) else value)
                yield name, (axis, axis - len(letters)) if axis >= 0 else (len(letters),)
            elif not isinstance(value, list):
                yield name, [value]
            elif name in ("axes", "perm"):
                own = [letters[axis] for axis in map(self._axis, value) if axis >= 0]
                added = [letter for letter in letters if letter not in own]
                order = "".join([*own[: self._place], *added, *own[self._place :]])
                axes_word = "".join(sorted(own, key=letters.index)) if added else "all"
                yield name, [order if name == "perm" else axes_word]
            elif name == "split":
                yield from ((f"split_{place}", [size]) for place, size in enumerate(value))
            else:
                axes = given.get("axes") or range(self._rank - len(value), self._rank)
                for axis, item in zip(map(self._axis, axes), value, strict=False):
                    clamped = max(-(2**31) + 1, min(item, 2**31 - 1))
                    yield from [(f"{name}_{letters[axis]}", [clamped])] if axis >= 0 else []

    def _shaped(self, name: str, shape: Shape, rank: int) -> Shape:
        """Fits a shape to a rank, by adding axes of size 1 or by merging the first ones."""
        if len(shape) > rank:
            return math.prod(shape[: len(shape) - rank + 1]), *shape[len(shape) - rank + 1 :]
        if len(shape) < self._rank <= rank and name not in self._flat and not name.startswith("output"):
            shape = (1,) * (self._rank - len(shape)) + shape  # As in broadcasting.
        return *shape[: self._place], *[1] * (rank - len(shape)), *shape[self._place :]

    def _targets(self, values: Values) -> dict[tuple[str, str], int] | None:
        """The size wanted on each axis of each operand. None if the case has other operands than the layer."""
        shapes, wanted = self._space.shapes(values), {name: s for name, s in self._wanted.items() if s is not None}
        optional = {operand.name for operand in self._space.subject.op.operands if operand.flag}
        if optional & shapes.keys() != optional & wanted.keys():
            return None
        return {
            (name, axis): size
            for name in (name for name in wanted if shapes.get(name))
            for axis, size in zip(shapes[name], self._shaped(name, wanted[name], len(shapes[name])), strict=True)
        }

    def _broadcasts(self, values: Values) -> dict[str, Value]:
        targets, found = self._targets(values) or {}, dict[str, Value]()
        for key, setting in self._space.shaping.items():
            if match := re.fullmatch(r"broadcast_(\d)", key):
                sizes = {axis: size for (name, axis), size in targets.items() if name == f"input{match[1]}"}
                ones = {axis for axis, size in sizes.items() if size == 1}
                needed = {axis for axis in ones if targets.get(("output", axis), 1) > 1}
                words = {word: set() if word == "none" else set(str(word)) for word in setting.options if word != "all"}
                found[key] = next((word for word, axes in words.items() if needed <= axes <= ones), "all")
        return found

    def _solved(self, start: Values, fixed: set[str]) -> Values | None:
        """Takes each time an axis that depends on one unknown setting. Sizes grow with their settings."""
        if (targets := self._targets(start)) is None:
            return None
        values, space = dict(start), self._space

        def size(place: tuple[str, str], at: Values) -> int:
            return space.shapes(at)[place[0]].get(place[1], 1)

        unknown = [key for key, setting in space.shaping.items() if setting.open and key not in fixed]
        large = values | dict.fromkeys(space.sizes, 1000)
        grown = {key: space.shapes(large | {key: large[key] + 100}) for key in unknown}
        depends = {
            place: [key for key in unknown if grown[key][place[0]].get(place[1], 1) != size(place, large)]
            for place in targets
        }
        while left := [place for place in targets if set(depends[place]) & set(unknown)]:
            place = min(left, key=lambda place: len(set(depends[place]) & set(unknown)))
            key = next(key for key in depends[place] if key in unknown)
            unknown.remove(key)
            reach = range(int(space.defaults[key]), 2**31)
            found = bisect_left(reach, targets[place], key=lambda value: size(place, values | {key: value}))
            values[key] = reach[min(found, len(reach) - 1)]
        return values if all(size(place, values) == target for place, target in targets.items()) else None
