"""`pitchspec layout` and `pitchspec layouts`: where an element lives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pitchspec.device.errors import CannotCheck

if TYPE_CHECKING:
    from pitchspec.reference import Tensor

MAX_DIGITS = 18
_NUMBER = rf"-?[0-9]{{1,{MAX_DIGITS}}}"


def layout(
    name: Annotated[str, Argument(help="A clDNN or OpenVINO name, or a oneDNN tag.")],
    shape: Annotated[str, Argument(help="Every size in logical order, as in 1,11,4,4, or some, as in f=11,x=4.")],
    lower: Annotated[str | None, Option(metavar="PADS", help="Padding before the data, as in y=1,x=1.")] = None,
    upper: Annotated[str | None, Option(metavar="PADS", help="Padding after the data.")] = None,
    dtype: Annotated[str, Option("--type", metavar="TYPE", help="The element type.")] = "f32",
    at: Annotated[str | None, Option(metavar="INDICES", help="Find an element's offset, as in f=9,x=1.")] = None,
    offset: Annotated[int | None, Option(metavar="N", help="Find what lies at an offset.")] = None,
    svg: Annotated[Path | None, Option(metavar="FILE", help="Write the picture there, and not here.")] = None,
) -> None:
    """Draw a tensor's buffer. Its pitches, span and other names are shown too."""
    from rich.console import Console

    from pitchspec.harness.report import picture
    from pitchspec.harness.report.output import PICTURE, Output
    from pitchspec.harness.user_code.extensions import add_installed_layouts
    from pitchspec.reference import Tensor

    add_installed_layouts()
    before, after = (None if text is None else per_axis(text) for text in (lower, upper))
    tensor = Tensor(name, per_axis(shape), before, after, dtype.lower())
    asked = ([] if at is None else [_offset_of(tensor, per_axis(at))]) + ([] if offset is None else [offset])
    places = [(f"offset {place}", *tensor.locate(place)) for place in asked]
    answers = [(title, f"{region.name.lower()} at {picture.coordinates(where)}") for title, region, where in places]
    if svg is not None:
        Output(svg, PICTURE).write(picture.svg(tensor, asked, mark="asked for") + "\n")
    print_columns([*_facts(tensor), *answers])
    if svg is None:
        Console(soft_wrap=True).print("", picture.terminal(tensor, asked, mark="asked for"), sep="\n")


def layouts() -> None:
    """List the layouts that are declared. Any other OpenVINO name or oneDNN tag is read by its grammar."""
    from pitchspec.harness.user_code.extensions import add_installed_layouts
    from pitchspec.reference import equivalent_names
    from pitchspec.reference.layouts.names import declared_layouts

    add_installed_layouts()
    rows = [
        (name, found.kind, found.address, " ".join(equivalent_names(name)))
        for name, found in declared_layouts().items()
    ]
    print_columns([("name", "kind", "address", "other names"), *rows])


def per_axis(text: str) -> dict[str, int] | list[int]:
    """Read `1,3,4,4`, `1x3x4x4` or `f=3,x=4`, with any brackets and spaces."""
    bare = re.sub(r"\s*=\s*", "=", text.strip().strip("()[]").lower())
    named = "=" in bare
    words = re.split(r"[\s,]+" if named else r"\s*[,x×]\s*|\s+", bare.strip().removesuffix(","))
    if not all(re.fullmatch((r"[a-z]+=" if named else "") + _NUMBER, word) for word in words):
        raise CannotCheck(f"{text[:80]!r} is not like 1,3,4,4 or f=3,x=4, in numbers of at most {MAX_DIGITS} digits")
    if not named:
        return [int(word) for word in words]
    numbers = {axis: int(number) for axis, number in (word.split("=") for word in words)}
    if len(numbers) < len(words):
        raise CannotCheck(f"{text[:80]!r} names an axis twice")
    return numbers


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Aligned, and never wrapped, so that a line can be searched for."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _offset_of(tensor: "Tensor", indices: dict[str, int] | list[int]) -> int:
    if isinstance(indices, dict):
        if unknown := set(indices) - set(tensor.axes):
            raise CannotCheck(f"{tensor.layout} has no axis {min(unknown)!r}, only {' '.join(tensor.axes)}")
        return tensor.offset(**indices)
    if len(indices) != len(tensor.axes):
        raise CannotCheck(f"{tensor.layout} has axes {' '.join(tensor.axes)}, but --at has {len(indices)} numbers")
    return tensor.offset(**dict(zip(tensor.axes, indices, strict=True)))


def _facts(tensor: "Tensor") -> Iterator[tuple[str, str]]:
    from pitchspec.harness.report.picture import coordinates
    from pitchspec.reference import equivalent_names
    from pitchspec.reference.elements import element_type

    definition = tensor.definition
    yield "layout", tensor.layout
    if others := equivalent_names(tensor.layout, weights=definition.kind == "weights"):
        yield "other names", " ".join(others)
    yield "address", definition.address
    if definition.odd_column:
        yield "odd last x", definition.odd_column
    if definition.winograd:
        yield "values", "Winograd-transformed; x counts the transform's entries"
    yield "shape", coordinates(tensor.sizes)
    for side, pads in (("lower", tensor.lower), ("upper", tensor.upper)):
        if any(pads.values()):
            yield f"{side} padding", coordinates({axis: pad for axis, pad in pads.items() if pad})
    yield (
        "host pitches",
        coordinates(tensor.pitches) + (" (these do not give addresses)" if not definition.plain else ""),
    )
    if tensor.image:
        yield "image", "width={} height={} channels={}".format(*tensor.image)
    yield "first element", f"at offset {tensor.offset()}"
    yield "span", f"{tensor.span} elements, {tensor.span * element_type(tensor.dtype).bytes} bytes of {tensor.dtype}"
    wasted = tensor.span - tensor.count
    yield "wasted", f"{wasted} elements, {wasted / tensor.span:.1%}"
