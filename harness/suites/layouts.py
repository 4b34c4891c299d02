import itertools
import random
from collections import defaultdict
from collections.abc import Iterator

from pitchspec.harness.runs.tasks import Check
from pitchspec.reference import Layout, equivalent_names
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.grammar import spellings
from pitchspec.reference.layouts.layout import axes_of
from pitchspec.reference.layouts.names import find_layout

from .built_in import ONE_BUILD, beginning_with, built_in
from .reorder import CONVERSIONS

_SHARE = 0.03
_DRAWN_BLOCKS = ((3,), (8,), (16,), (32,), (2, 3), (4, 8), (16, 16), (3, 2, 4), (4, 4, 2), (2, 16, 8))
_DRAWN_AXES = ("bfyx", "bfzyx", "bfx", "oiyx", "goiyx", "bfwzyx")
# OpenCL lets an image flush subnormal numbers and change a NaN, and leaves its rounding to f16 open.
_IMAGE_HEADER = {"data": "integers reals wide ties limits", "output_tail": "zero"}


def layouts(seed: int) -> Iterator[Check]:
    """Reorders into and out of clDNN's 45 layouts, and of OpenVINO and oneDNN names drawn from the seed."""
    yield from _copies()
    yield from _transforms()
    chance = random.Random(seed)
    for axes, types in zip(_DRAWN_AXES, CONVERSIONS, strict=False):
        yield _reorder(f"drawn_{axes}", _drawn_name(axes, chance), _drawn_name(axes, chance), types)


def _reorder(name: str, source: str, target: str, types: tuple[str, str]) -> Check:
    header = {
        "layouts": f"input0={source} output={target}",
        "dtypes": "input0={} output={}".format(*types),
        "features": "mean" if source in ("byxf_af32", "fb") else "none",
    }
    return _with_edges(built_in(f"layouts/{name}", "reorder", _SHARE, ONE_BUILD, (), **header), source, target)


def _with_edges(check: Check, *names: str) -> Check:
    """Begin with sizes just under, at and over each block, and then over the blocks of all axes at once."""
    found = [find_layout(name) for name in names]
    blocks = sorted({(axes_of(source)[-1], n) for layout in found for source, n in layout.multiples.items() if n > 1})
    small = dict(zip(found[0].axes, itertools.cycle((2, 3))))
    sizes = [small | {axis: block + step} for axis, block in blocks for step in (-1, 0, 1)]
    sizes.append(small | {axis: block + 1 for axis, block in blocks})
    return beginning_with(check, "reorder", ({**each, "data": "wide"} for each in sizes))


def _copies() -> Iterator[Check]:
    """Layouts with the same axes form a ring, so that one build reads one layout and writes the next."""
    rings = defaultdict(list)
    for layout in CATALOGUE.values():
        if not layout.image and not (layout.winograd and layout.kind == "weights"):
            rings[layout.axes].append(layout.name)
    types = itertools.cycle([("f32", "f32"), ("f16", "f16"), ("i8", "i8"), *CONVERSIONS])
    for ring in rings.values():
        for source, target in itertools.pairwise([*ring, ring[0]]):
            yield _reorder(source, source, target, next(types))
        if len(ring) == 1:  # In a copy to itself, a wrong order of axes would cancel.
            yield built_in(f"layouts/{ring[0]}/unpack", "unpack", _SHARE, ONE_BUILD, layouts=f"input0={ring[0]}")

    # Only the image of four channels is tried in f16: PoCL 3.0 and 3.1 mishandle the other (see the manual).
    wide, narrow = (layout.name for layout in CATALOGUE.values() if layout.image and not layout.winograd)
    for source, target, dtype in ((wide, narrow, "f32"), (narrow, wide, "f32"), (wide, wide, "f16")):
        header = {"layouts": f"input0={source} output={target}", "dtypes": f"input0={dtype}", "features": "none"}
        check = built_in(f"layouts/{source}/{dtype}", "reorder", _SHARE, ONE_BUILD, (), **header, **_IMAGE_HEADER)
        yield _with_edges(check, source, target)


def _transforms() -> Iterator[Check]:
    for kernel in ("winograd_input", "winograd_output"):
        yield built_in(f"layouts/{kernel}", kernel, _SHARE, ONE_BUILD)
    for layout in CATALOGUE.values():
        if layout.winograd and layout.kind == "weights":
            header = {
                "layouts": f"output={layout.name}",
                "precondition": f"OUTPUT_OFM_NUM % {layout.multiples['o']} == 0",
            }
            header |= _IMAGE_HEADER if layout.image else {}
            yield built_in(f"layouts/{layout.name}", "winograd_weights", _SHARE, ONE_BUILD, (), **header)


def _drawn_name(axes: str, chance: random.Random) -> str:
    """The axes in any order, then up to three inner blocks, in the spelling of either family."""
    blocks = [(chance.choice(axes), size) for size in chance.choice(_DRAWN_BLOCKS)]
    steps, digits = dict.fromkeys(axes, 1), []
    for axis, size in blocks:
        digits.append(f"{axis}/{steps[axis]}%{size}")
        steps[axis] *= size
    digits += [f"{axis}/{steps[axis]}" for axis in chance.sample(axes, len(axes))]
    name = spellings(Layout("drawn", " ".join(reversed(digits))))[0]
    # A tag that only counts its axes is read as data.
    return chance.choice([n for n in (name, *equivalent_names(name)) if find_layout(n).axes == tuple(axes)])
