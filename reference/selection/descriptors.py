"""benchdnn's convolution descriptors, such as `mb1ic3ih224oc64kh7sh2ph3n"conv1"`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..errors import SpecError
from ..ops.post_ops import PostOp
from ..upstream import validation as lax
from .onednn import Axis, Problem

MAX_DIGITS = 10
MAX_NUMBER = 2**31 - 1
DEFAULT_BATCH = 2

_PAIR = re.compile(r"(g|mb|ic|oc|[iokspd][dhw])([+-]?[0-9]+)?_?", re.IGNORECASE | re.ASCII)
_REPEATS = re.compile(rf"(.*)\*([0-9]{{1,{MAX_DIGITS}}})", re.DOTALL)
_NO_NAME = '"wip"'
_UNSET = Axis(0, 0, 0, before=-1)


class TooLarge(SpecError):
    """benchdnn counts in 64 bits, so a batch file may rightly hold such a descriptor."""


@dataclass(frozen=True)
class Descriptor:
    """A descriptor with everything that it leaves out filled in. `str` gives text that parses back to it."""

    groups: int | None
    """None if the text has no `g`, which means one group."""
    batch: int
    in_features: int
    out_features: int
    axes: tuple[Axis, Axis, Axis]
    """Depth, height and width."""
    name: str
    """As written, with any quotes and repeat count."""
    rank: int = field(default=2, compare=False)
    """The spatial axes as written, trivial ones too."""

    @property
    def repeats(self) -> int:
        """How often the layer occurs in its network: the `*N` that ends its name."""
        return self._split_name()[1]

    def _split_name(self) -> tuple[str, int]:
        name = self.name.strip('"')
        match = _REPEATS.fullmatch(name)
        return (match[1], int(match[2])) if match else (name, 1)

    def problem(self, bias: bool = True, post_ops: tuple[PostOp, ...] = ()) -> Problem:
        """The problem described. It is 1-D if the height is trivial."""
        depth, height, width = self.axes
        if depth != Axis():
            raise SpecError("benchdnn.problem", "the descriptor is 3-D, and only 1-D and 2-D problems are specified")
        axes = [width] if height == Axis() != width else [height, width]
        return Problem(
            groups=self.groups or 1,
            batch=self.batch,
            in_features=self.in_features,
            out_features=self.out_features,
            input=tuple(axis.input for axis in axes),
            kernel=tuple(axis.kernel for axis in axes),
            stride=tuple(axis.stride for axis in axes),
            dilation=tuple(axis.dilation for axis in axes),
            padding=tuple((axis.before, axis.after) for axis in axes),
            bias=bias,
            post_ops=post_ops,
            name=self._split_name()[0],
        )

    def __str__(self) -> str:
        axes = dict(zip("dhw", self.axes, strict=True))
        if axes["d"] == Axis():
            axes = {"h": axes["h"]} if axes["h"] == axes["w"] else {"h": axes["h"], "w": axes["w"]}
        # Upstream omits every padding of 0, even where a reader would then deduce another (K16).
        return self._sizes(axes, any(axis.before or _centred_padding(axis) for axis in axes.values())) + f"n{self.name}"

    def printed_today(self) -> str:
        """As today's benchdnn prints it, which is what its `--match` searches."""
        axes = list(zip("dhw", self.axes, strict=True))[-self.rank :]
        shown = dict(axes[:1] if len({axis for _, axis in axes}) == 1 else axes)
        return self._sizes(shown, padded=True) + ("" if self.name == _NO_NAME else f"n{self.name}")

    def _sizes(self, axes: Mapping[str, Axis], padded: bool) -> str:
        words = {key: "".join(f"{key}{name}{_keyed(axis)[key]}" for name, axis in axes.items()) for key in "iokspd"}
        shown = {
            "s": any(axis.stride != 1 for axis in axes.values()),
            "p": padded,
            "d": any(axis.dilation != 1 for axis in axes.values()),
        }
        head = (f"g{self.groups}" if self.groups is not None else "") + (
            f"mb{self.batch}" if self.batch != DEFAULT_BATCH else ""
        )
        sizes = f"ic{self.in_features}{words['i']}oc{self.out_features}{words['o']}{words['k']}"
        return head + sizes + "".join(words[key] for key in shown if shown[key])


def parse_descriptor(text: str, *, upstream: bool = False) -> Descriptor:
    """Read one descriptor, and refuse it if no convolution can have its numbers."""
    numbers, position = {}, 0
    while match := _PAIR.match(text, position):
        key, digits = match[1].lower(), match[2] or "0"
        if len(digits.lstrip("+-")) > MAX_DIGITS:
            raise TooLarge("benchdnn.descriptor", f"the number after {key} has more than {MAX_DIGITS} digits")
        numbers[key], position = int(digits), match.end()
    if text[position : position + 1] not in ("", "n", "N"):
        found = text[position : position + 20]
        raise _refused(f"expected a key such as mb, ic, ih, kw or n at character {position + 1}, but found {found!r}")
    if upstream:
        numbers = lax.descriptor_numbers(text[: position + 1], numbers)
    for key in ("ic", "oc"):
        if not numbers.get(key):
            raise _refused(f"{key}, a number of channels, is missing or 0")
    name = text[position + 1 :] if position < len(text) else _NO_NAME
    batch = numbers.get("mb", DEFAULT_BATCH)
    rank = 3 if numbers.get("id") else 2 if numbers.get("ih") else 1
    descriptor = Descriptor(numbers.get("g"), batch, numbers["ic"], numbers["oc"], _axes(numbers), name, rank)
    if not upstream:
        _check_possible(descriptor)
    return descriptor


def _axes(numbers: Mapping[str, int]) -> tuple[Axis, Axis, Axis]:
    depth, height, width = (_as_written(numbers, name) for name in "dhw")
    has_height, has_width = (replace(axis, before=max(axis.before, 0)) != Axis(0, 0, 0) for axis in (height, width))
    if not depth.input:
        depth = Axis()
    else:
        depth = _complete(depth, "d")
        if not has_height and not has_width:
            return depth, depth, depth
    height = _complete(height, "h") if has_height else Axis() if has_width else height
    return depth, height, _complete(width, "w") if has_width else height


def _as_written(numbers: Mapping[str, int], name: str) -> Axis:
    i, o, k, s, p, d = (numbers.get(key + name, default) for key, default in _keyed(_UNSET).items())
    if s < 1:
        raise _refused(f"s{name} is {s}, but a stride must be at least 1")
    return Axis(i, o, k, s, d + 1, p)


def _keyed(axis: Axis) -> dict[str, int]:
    """An axis in benchdnn's terms, where dilation counts from 0."""
    numbers = (axis.input, axis.output, axis.kernel, axis.stride, axis.before, axis.dilation - 1)
    return dict(zip("iokspd", numbers, strict=True))


def _complete(axis: Axis, name: str) -> Axis:
    """Deduce the output size or the padding."""
    if not axis.input or not axis.kernel:
        raise _refused(f"axis {name} is used, so it needs both i{name} and k{name}")
    if not axis.output:
        before = max(axis.before, 0)
        return replace(axis, before=before, output=_truncated(axis.input + 2 * before - axis.window, axis.stride) + 1)
    return axis if axis.before >= 0 else replace(axis, before=_centred_padding(axis))


def _centred_padding(axis: Axis) -> int:
    return _truncated(axis.before + axis.after, 2)


def _truncated(dividend: int, divisor: int) -> int:
    """Division as in C."""
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def _check_possible(descriptor: Descriptor) -> None:
    """The checks that upstream lacks (K14)."""
    groups = 1 if descriptor.groups is None else descriptor.groups
    numbers = {"g": groups, "mb": descriptor.batch, "ic": descriptor.in_features, "oc": descriptor.out_features}
    for name, axis in zip("dhw", descriptor.axes, strict=True):
        numbers |= {key + name: number for key, number in _keyed(axis).items()}
    for key, number in (numbers | {"the repeat count": descriptor.repeats}).items():
        least = {"p": -MAX_NUMBER, "d": 0}.get(key[0], 1)
        if not least <= number <= MAX_NUMBER:
            refusal = TooLarge if number > MAX_NUMBER else SpecError
            raise refusal("benchdnn.descriptor", f"{key} comes to {number}, but must be from {least} to {MAX_NUMBER}")
    for key in ("ic", "oc"):
        if numbers[key] % groups:
            raise _refused(f"{key} is {numbers[key]}, which {groups} groups cannot share")


def _refused(reason: str) -> SpecError:
    return SpecError("benchdnn.descriptor", reason)
