"""How an operand lies in its buffer: padded, at an offset, with its axes permuted or repeated, or in blocks."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pitchspec.reference import Tensor
from pitchspec.reference.elements import element_type

from .case import Values
from .contract import Contract
from .op import Setting

VIEW_KINDS = ("padded", "offset", "permuted", "broadcast")
_PADDINGS = (0, 0, 1, 1, 1, 2, 2, 3)
_OFFSETS = (0, 1, 1, 2, 3, 4, 8, 13, 16, 64)


class AnyTensor(Tensor):
    """A tensor that may have an axis of length 0."""

    _may_be_empty = True


class Storage(NamedTuple):
    tensor: Tensor
    """The items in the buffer: one along a repeated axis, and one for each block."""
    sizes: Mapping[str, int] = {}
    """The sizes that differ from the tensor's, as the op sees them."""
    repeated: Sequence[str] = ()
    """The axes whose pitch is 0."""
    base: int = 0
    """The items before the tensor."""


@cache
def padding_key(operand: str, side: str, axis: str) -> str:
    return f"{operand}.{side}.{axis}"


def storage_settings(contract: Contract) -> Iterator[tuple[str, Setting]]:
    """Each key begins with the operand's name and a dot. With the defaults, every tensor is dense."""
    for operand in contract.op.operands:
        name, layout, kinds = operand.name, contract.layouts[operand.name], contract.views.get(operand.name, ())
        for side in ("upper",) if layout.upper_only else ("lower", "upper"):
            for axis in layout.padded_axes if operand.padded and (name, side) not in contract.unpadded else ():
                whole_blocks = (layout.multiples[axis],) * 2 if layout.multiples[axis] > 1 else ()
                about = f"{side} {axis} padding of {name}"
                yield padding_key(name, side, axis), Setting(_PADDINGS + whole_blocks, open=True, about=about)
        if "offset" in kinds:
            yield f"{name}.offset", Setting(_OFFSETS, open=True, about=f"an offset of {name}")
        if "permuted" in kinds:
            yield f"{name}.order", Setting(_orders(layout.host_axes), about=f"permuted axes of {name}")
        if "broadcast" in kinds:
            axes = ("".join(some) for count in (1, 2) for some in itertools.combinations(layout.axes, count))
            options = dict.fromkeys(["none", *axes, "".join(layout.axes)])
            yield f"{name}.broadcast", Setting(("none",) * 3 + tuple(options), about=f"broadcast axes of {name}")
        if name in contract.in_place and contract.in_place[name].optional:
            about = f"{name} in the buffer of {contract.in_place[name].source}"
            yield f"{name}.in_place", Setting((0, 1, 1), about=about)


def _orders(axes: Sequence[str]) -> list[str]:
    """Outermost axis first. Past four axes, only those with two swapped, and the reverse."""
    orders = [list(order) for order in itertools.permutations(axes)] if len(axes) <= 4 else [[*axes], [*axes][::-1]]
    for one, other in itertools.combinations(axes, 2) if len(axes) > 4 else ():
        orders.append([{one: other, other: one}.get(axis, axis) for axis in axes])
    return ["".join(order) for order in [axes] * (len(orders) // 3) + orders]


def shared_buffers(contract: Contract, values: Values, shapes: Mapping[str, Mapping[str, int]]) -> dict[str, str]:
    """Each output that lies in an input's buffer, with that input. They must have one shape."""
    return {
        output: source
        for output, (source, _) in contract.in_place.items()
        if values.get(f"{output}.in_place", 1) and output in shapes and shapes[output] == shapes.get(source)
    }


def storage_of(contract: Contract, values: Values, names: Sequence[str], shape: Mapping[str, int]) -> Storage:
    """Lays out operands that share a buffer. It has the first one's settings, as far as all of them take those."""
    dtype, layout = contract.formats[names[0]]
    kind = Tensor if contract.op.least_size(values) else AnyTensor
    if len(names) > 1:
        own = {key.partition(".")[2]: value for key, value in values.items() if key.startswith(f"{names[0]}.")}
        values = {f"{names[0]}.{key}": v for key, v in own.items() if all(f"{name}.{key}" in values for name in names)}
    name = names[0]
    lower, upper = (
        {axis: n for axis in layout.padded_axes if (n := values.get(padding_key(name, side, axis)))}
        for side in ("lower", "upper")
    )
    stored, wanted = dict(shape), values.get(f"{name}.broadcast", "none")
    repeated = [] if wanted == "none" else [axis for axis in shape if axis in wanted and shape[axis]]
    if block := element_type(dtype).block:
        row = [*shape, layout.axes[-1]][max(0, len(shape) - 1)]
        stored[row], repeated = -(-shape.get(row, 1) // block.elements), [axis for axis in repeated if axis != row]
    stored |= dict.fromkeys(repeated, 1)
    tensor = kind(values.get(f"{name}.order", layout.name), stored, lower, upper, dtype)
    sizes = {axis: size for axis, size in shape.items() if stored[axis] != size}
    return Storage(tensor, sizes, repeated, values.get(f"{name}.offset", 0))
