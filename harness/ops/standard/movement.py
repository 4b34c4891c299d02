from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.op import SIZE, Setting
from pitchspec.reference.elements import Array

from .call import AXES, Call
from .common import Sizes, attributes, axis, of_those_given, result, standard, tensor
from .settings import ANY_AXIS, SIZES, axis_word, optional, per_axis

_PARTS = range(4)
_TO_THE_END = 2**31 - 1
# An order that leaves some axes out has them first.
_ORDERS = (*map("".join, permutations("bfyx")), "bzyxf", "fxzby", "bfywzx", "xwbuzfvy", "zvyfxubw")


def _order_word(items: Sequence[str], axes: Sequence[str]) -> str:
    if sorted(word := axis_word(items, axes)) != sorted(axes):
        raise CannotCheck(f"list all the axes, {', '.join(axes)}, in their new order")
    return word


def permutation(call: Call) -> list[int]:
    order = call.letters[::-1] if call["perm"] == "backwards" else call["perm"]
    return sorted(range(call.rank), key=lambda n: order.find(call.letters[n]))


def _parts(call: Call, lengths: Sequence[int], part: Callable[[int], str], whole: str) -> Sizes:
    return {part(place): call.shape_with(n) for place, n in enumerate(lengths)} | {whole: call.shape_with(sum(lengths))}


def _joined(call: Call) -> Sizes:
    return _parts(call, [call[f"length_{place}"] for place in range(call["inputs"])], "input{}".format, "output")


def _split(call: Call) -> list[int]:
    """With `num_outputs`, the parts are alike but for a shorter last one."""
    if count := call["num_outputs"]:
        each = call["split_0"]
        return [each] * (count - 1) + [each + 1 - min(call["split_1"], each, count)]
    return [call[f"split_{place}"] for place in range(call["outputs"])]


def slice_ends(call: Call) -> list[int]:
    pairs = zip(call.each("ends"), call.each("steps"), strict=True)
    return [-end if end == _TO_THE_END and step < 0 else end for end, step in pairs]


def _ranges(call: Call) -> list[range]:
    bounds = zip(call.shape, call.each("starts"), slice_ends(call), call.each("steps"), strict=True)
    return [range(size)[max(start, -size) : end : step or 1] for size, start, end, step in bounds]


def _slice_macros(call: Call) -> dict[str, int]:
    """Clamped, and counted from the start."""
    by_axis = dict(zip(call.letters.upper(), _ranges(call), strict=True))
    return {f"STARTS_{a}": kept.start for a, kept in by_axis.items()} | {
        f"ENDS_{a}": kept.stop for a, kept in by_axis.items()
    }


def _padded(call: Call) -> Sizes:
    output = map(sum, zip(call.each("pads_before"), call.shape, call.each("pads_after"), strict=True))
    return {"input0": call.shape, "output": [*output]}


def _pad(formula: Callable[..., Any], call: Call, x: Array) -> Any:
    filler = np.array(call["constant_value"]).astype(x.dtype)
    return formula(x, call.each("pads_before") + call.each("pads_after"), filler)


def _tiled(call: Call) -> Sizes:
    return {
        "input0": call.shape,
        "output": [n * size for n, size in zip(call.each("repeats"), call.shape, strict=True)],
    }


def _spaced(call: Call) -> Sizes:
    (batch, channels, *sizes), block = call.shape, call["blocksize"]
    return {
        "input0": [batch, channels * block ** len(sizes), *sizes],
        "output": [batch, channels, *(size * block for size in sizes)],
    }


OPS = [
    standard(
        "Transpose",
        sizes=SIZES | {"perm": Setting(("backwards", *_ORDERS), feature="perm", implied=True, spelt=_order_word)},
        shapes=lambda call: {"input0": call.shape, "output": [call.shape[n] for n in permutation(call)]},
        compute=lambda formula, call, x: formula(x, perm=permutation(call)),
        macros=lambda call: {f"PERM_{a.upper()}": n for a, n in zip(call.letters, permutation(call), strict=True)},
    ),
    standard(
        "Concat",
        *(tensor(place, absent=place >= 2) for place in _PARTS),
        sizes=SIZES | {"inputs": Setting((2, 3, 4))} | {f"length_{place}": SIZE for place in _PARTS},
        passed={"axis": Setting(ANY_AXIS)},
        shapes=_joined,
        compute=of_those_given,
    ),
    standard(
        "Split",
        outputs=[result(place, absent=place >= 2) for place in _PARTS],
        sizes=SIZES | {"outputs": Setting((2, 3, 4))} | {f"split_{place}": SIZE for place in _PARTS},
        passed=axis("Split") | optional("num_outputs", 0, 2, 3, 4),
        shapes=lambda call: _parts(call, _split(call), lambda place: f"output{place or ''}", "input0"),
        compute=lambda formula, call, x: formula(x, _split(call), num_outputs=None),
        requires=["num_outputs != 1"],
    ),
    standard(
        "Slice",
        passed=per_axis("starts", AXES, (0, 0, 0, 0, 1, 1, 2, -1, -2, -3, _TO_THE_END, -_TO_THE_END), unbounded=False)
        | per_axis("ends", AXES, (*[_TO_THE_END] * 6, 1, 2, 3, 5, -1, -2, -_TO_THE_END), unbounded=False)
        | per_axis("steps", AXES, (1, 1, 1, 2, 3, -1, -1, -2, 100, -100), "steps", unbounded=False),
        shapes=lambda call: {"input0": call.shape, "output": [*map(len, _ranges(call))]},
        compute=lambda formula, call, x: formula(x, call.each("starts"), slice_ends(call), None, call.each("steps")),
        macros=_slice_macros,
        requires=[f"(ENDS_{a} - STARTS_{a}) * STEPS_{a} > 0" for a in AXES.upper()],
    ),
    standard(
        "Pad",
        passed=per_axis("pads_before", AXES, (0, 0, 0, 1, 1, 2, 3, -1))
        | per_axis("pads_after", AXES, (0, 0, 0, 1, 1, 2, 3, -1))
        | attributes("Pad", mode=("reflect", "edge", "wrap"))
        | optional("constant_value", 0.0, 7.0),
        shapes=_padded,
        compute=_pad,
        requires=[
            condition.format(a=a)
            for condition in (
                "min(0, pads_before_{a}) + {a} + min(0, pads_after_{a}) >= 1",
                "MODE_CONSTANT || min(pads_before_{a}, pads_after_{a}) >= 0",
                "!MODE_REFLECT || max(pads_before_{a}, pads_after_{a}) < {a}",
            )
            for a in AXES
        ],
    ),
    standard(
        "Tile",
        passed=per_axis("repeats", AXES, (1, 1, 2, 3)),
        shapes=_tiled,
        compute=lambda formula, call, x: formula(x, call.each("repeats")),
    ),
    standard(
        "DepthToSpace",
        sizes=SIZES | {"f": Setting(size=True, about="channels of the output")},
        passed={"blocksize": Setting((1, 2, 2, 2, 3, 4), open=True)} | attributes("DepthToSpace", mode=["CRD"]),
        shapes=_spaced,
        requires=["INPUT0_DIMS >= 3"],
    ),
]
