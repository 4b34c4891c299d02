"""The header's keys about buffers: views, operands in place, scratch, zeroed buffers and images."""

import re
from collections.abc import Callable, Iterator, Mapping

from pitchspec.device.build.tensor_macros import PITCH_STEMS, SIZE_STEMS
from pitchspec.device.errors import CannotCheck
from pitchspec.device.images import PLAIN_TYPES
from pitchspec.harness.model.contract import Format, InPlace, Scratch
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op
from pitchspec.harness.model.storage import VIEW_KINDS
from pitchspec.reference.elements import element_type
from pitchspec.reference.layouts.layout import Layout, axes_of

from .comments import split_items
from .variants import one_of

_IMAGE_TYPES = [f"{stored.kind}{8 * stored.itemsize}" for stored in PLAIN_TYPES.values()]

Formats = Mapping[str, Format]
Sides = frozenset[tuple[str, str]]
"""Operands, each with `lower` or `upper`."""
ReadList = Callable[[str, int], tuple[Expression, ...]]
"""Parses at most so many expressions."""


def byte_macros(op: Op) -> dict[str, str]:
    """Shorthands for a header's expressions."""
    stems = ["OFFSET", *(f"{stem}_PITCH" for stem in PITCH_STEMS.values())]
    return {
        f"{o.prefix}_{stem}_BYTES": f"{o.prefix}_{stem} * {o.prefix}_TYPE_SIZE" for o in op.operands for stem in stems
    }


def read_views(text: str, op: Op, formats: Formats) -> dict[str, frozenset[str]]:
    """`offset, input1=offset+broadcast`: a bare word holds for each operand that has no pair, and can take it."""
    common: set[str] = set()
    own: dict[str, set[str]] = {}
    for item in split_items(re.sub(r"\s*\+\s*", "+", text)):
        name, equals, words = item.rpartition("=")
        kinds = {one_of("view", word, [*VIEW_KINDS, "none"]) for word in words.split("+")} - {"none"}
        (own.setdefault(one_of("operand", name, [*formats]), set()) if equals else common).update(kinds)
    views = {}
    for operand in op.operands:
        layout = formats[operand.name].layout
        possible = {"padded", "offset"} if not layout.image else set()
        if (layout.plain and layout.name == "".join(layout.host_axes)) or layout.name in ("nchw", "nhwc", "oihw"):
            possible |= {"permuted", "broadcast"} if operand.role == "input" else {"permuted"}
        if refused := own.get(operand.name, set()) - possible:
            raise CannotCheck(
                f"{operand.name} cannot be {min(refused)}: it is written to, or {layout.name} is not plain"
            )
        views[operand.name] = frozenset(own.get(operand.name, common & possible))
    return views


def unpadded_sides(op: Op, views: Mapping[str, frozenset[str]]) -> Sides:
    bare = (o.name for o in op.operands if o.padded and "padded" not in views.get(o.name, ["padded"]))
    return frozenset((name, side) for name in bare for side in ("lower", "upper"))


def read_in_place(text: str, op: Op, formats: Formats) -> dict[str, InPlace]:
    """`output=input0`, or `output=input0|none` for both ways."""
    found: dict[str, InPlace] = {}
    for item in split_items(text):
        name, _, options = item.partition("=")
        output = one_of("output", name, [operand.name for operand in op.operands if operand.role == "output"])
        inputs = [operand.name for operand in op.operands if operand.role == "input"]
        sources = {one_of("input", option, [*inputs, "none"]) for option in options.split("|")}
        if len(sources - {"none"}) != 1 or any(other.source in sources for other in found.values()):
            raise CannotCheck(f"give {output} one input of its own, as in {output}={inputs[0]}")
        source = min(sources - {"none"})
        if formats[output] != formats[source]:
            raise CannotCheck(f"{output} is {formats[output]}, so it cannot lie in {source}, {formats[source]}")
        found[output] = InPlace(source, "none" in sources)
    return found


def read_scratch(text: str, formats: Formats, read: ReadList) -> dict[str, Scratch]:
    """`partial=f32(LENGTH)`. An operand's name stands for its type."""
    found: dict[str, Scratch] = {}
    for item in split_items(re.sub(r"(=\s*\w+)\s+\(", r"\1(", text)):
        if not (match := re.fullmatch(r"([a-z]\w*)=(\w+)(\(.*\))", item, re.IGNORECASE | re.ASCII)):
            raise CannotCheck(f"{item[:40]!r} is not NAME=TYPE(LENGTH), as in partial=f32(64)")
        if (name := match[1].lower()) in (*formats, *found):
            raise CannotCheck(f"the name {name} is taken")
        dtype = formats[kind].dtype if (kind := match[2].lower()) in formats else kind
        found[name] = Scratch(element_type(dtype).name, read(match[3], 1)[0])
    return found


def read_images(text: str, op: Op, formats: Formats, read: ReadList) -> dict[str, tuple[Expression, ...]]:
    """`input0=(CHANNELS, WIDTH, HEIGHT)`; with no height, an image of a buffer; with no extents, the layout's."""
    found, prefixes = {}, {operand.name: operand.prefix for operand in op.operands}
    for item in split_items(text):
        name, _, extents = item.partition("=")
        dtype, layout = formats[name := one_of("operand", name, [*formats])]
        if dtype not in _IMAGE_TYPES:
            raise CannotCheck(f"{name} is {dtype}, but an image holds one of {', '.join(_IMAGE_TYPES)}")
        if layout.image or layout.winograd or layout.odd_column:
            raise CannotCheck(f"{name} is in {layout.name}, which cannot be given as an image of your own extents")
        extents = extents or _image_extents(prefixes[name], layout)
        found[name] = read(extents[1:-1], 3) if re.fullmatch(r"\(.*\)", extents) else ()
        if len(found[name]) < 2 or found[name][0].symbol not in (1, 2, 4):
            raise CannotCheck(f"write {name}=(CHANNELS, WIDTH, HEIGHT), with 1, 2 or 4 channels; the height may go")
    return found


def _image_extents(prefix: str, layout: Layout) -> str:
    """A pixel is the last block, and the digits up to y count the rows."""
    radices = [str(digit.radix or f"{_extent(prefix, layout, digit.source)} / {digit.step}") for digit in layout.digits]
    channels = radices.pop() if layout.digits[-1].radix else "1"
    rows = max((place for place, digit in enumerate(layout.digits, 1) if digit.source == "y"), default=1)
    width, height = (" * ".join(f"({each})" for each in some) or "1" for some in (radices[rows:], radices[:rows]))
    return f"({channels}, {width}, {height})"


def _extent(prefix: str, layout: Layout, source: str) -> str:
    size = " * ".join(f"{prefix}_{SIZE_STEMS[axis]}" for axis in axes_of(source))
    return f"align({size}, {layout.multiples[source]})"


def storage_conditions(
    op: Op, formats: Formats, in_place: Mapping[str, InPlace], images: Mapping[str, tuple[Expression, ...]]
) -> Iterator[Expression]:
    """Rows hold whole blocks, an image holds just its tensor, and an output in place has its input's shape."""
    prefixes = {operand.name: operand.prefix for operand in op.operands}
    for operand in op.operands:
        name, prefix = operand.name, operand.prefix
        if block := element_type(formats[name].dtype).block:
            if operand.role != "input" or operand.between:
                raise CannotCheck(f"{name} cannot be {formats[name].dtype}: blocks are for an input that has no range")
            yield parse(f"{prefix}_ROW_LENGTH % {block.elements} == 0")
        if name in images:
            layout = formats[name].layout
            span = " * ".join(_extent(prefix, layout, source) for source in layout.sources)
            pixels = " * ".join(f"({extent})" for extent in images[name])
            yield parse(f"{pixels} == {f'{prefix}_LENGTH' if layout.plain else span}")
        if name in in_place and not in_place[name].optional:
            stems = (SIZE_STEMS[axis] for axis in formats[name].layout.axes)
            yield from (parse(f"{prefix}_{stem} == {prefixes[in_place[name].source]}_{stem}") for stem in stems)
