import itertools
import random
from collections.abc import Iterator

from pitchspec.harness.model.case import Case, Value
from pitchspec.harness.model.op import Op
from pitchspec.harness.model.storage import padding_key
from pitchspec.harness.ops.views import FLATTEN, MERGE, REINTERPRET
from pitchspec.harness.runs.tasks import Check
from pitchspec.reference import SpecError, Tensor
from pitchspec.reference.layouts.names import find_layout

from .built_in import built_in

_CASES = 25
_MAX_DRAWS = 1000
_SIZES = (1, 1, 1, 1, 2, 3, 4, 5, 8, 16, 32)
_MAX_SPAN = 2**15
_PAIRS = (
    *(("bfyx", "byxf"), ("yxfb", "byxf"), ("byxf", "b_fs_yx_fsv4"), ("byx8_f4", "byxf_af32")),
    *(("bf8_xy16", "bfyx"), ("b_fs_yx_fsv16", "bfyx"), ("yxio", "os_iyx_osv16")),
)


def pitches(seed: int) -> Iterator[Check]:
    """What the pitch rules allow holds on the device: reinterpreting, flattening and merging."""
    for source, target in _PAIRS:
        yield _check(REINTERPRET, "reorder", seed, input0=source, output=target)
    for layout in ("bfyx", "byxf", "fyxb", "oiyx"):
        yield _check(FLATTEN, "unpack", seed, input0=layout)
    for layout in ("oiyx", "yxio", "os_iyx_osv16", "os_is_yx_isa8_osv8_isv4"):
        yield _check(MERGE, "unpack", seed, input0=layout)


def _check(op: Op, kernel: str, seed: int, **layouts: str) -> Check:
    """The rules hold for too few shapes for a search to meet, so cases are drawn here and sifted."""
    name = "/".join(["pitches", op.name, *layouts.values()])
    chance = random.Random(f"{seed} {name}")
    drawn = (_allowed_case(op, layouts, chance) for _ in range(_MAX_DRAWS))
    cases = list(itertools.islice(filter(None, drawn), _CASES))
    pairs = " ".join(f"{operand}={layout}" for operand, layout in layouts.items())
    return built_in(name, kernel, cases=cases, op=op.name, layouts=pairs, features="none")


def _allowed_case(op: Op, layouts: dict[str, str], chance: random.Random) -> Case | None:
    """Some sizes, and perhaps the same padding of one axis on each tensor, if the op's rule allows them."""
    source = find_layout(layouts["input0"])
    values = {axis: chance.choice(_SIZES) for axis in source.axes}
    values |= {"parts": chance.randint(2, 5)} if "parts" in op.settings else {}
    axis = chance.choice(source.axes)
    sides = {side: chance.choice((0, 0, 1, 2)) * int(axis in source.padded_axes) for side in ("lower", "upper")}
    shape = op.shapes(values, {"input0": source, "output": source})["input0"]
    try:
        tensors = {
            operand: Tensor(layout, shape, {axis: sides["lower"]}, {axis: sides["upper"]})
            for operand, layout in layouts.items()
        }
    except SpecError:
        return None
    first = tensors["input0"]
    if not 1 < first.count <= first.span <= _MAX_SPAN:
        return None
    if not op.present(values, tensors, frozenset()).constants["RULE_ALLOWS"]:
        return None
    settings: dict[str, Value] = {
        padding_key(name, side, axis): n for name in layouts for side, n in sides.items() if n
    }
    return Case(op.name, (*values.items(), *settings.items(), ("data", "reals")))
