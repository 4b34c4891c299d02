"""`T_GET_INDEX`: a tensor's address function, in OpenCL C."""

from collections.abc import Mapping

from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.layout import Digit, Layout, axes_of, parse_digits


def index_macro(prefix: str, layout: Layout, stems: Mapping[str, str]) -> dict[str, str]:
    """`T_GET_INDEX` takes the layout's own axes in logical order; `T_INDEX_OF` takes a struct with a field for each.

    The catalogue's functions are written by hand in include/layouts.h: were they generated from the
    reference's declarations, the agreement of the two would show nothing.
    """
    axes = ", ".join(layout.axes)
    if layout.name in CATALOGUE:
        body = f"PITCHSPEC_INDEX_{layout.name}({prefix}, {', '.join(f'PITCHSPEC_WIDE({a})' for a in layout.axes)})"
    else:
        body = _generate(prefix, layout, layout.digits, stems)
        if layout.odd_column:
            last, width = _generate(prefix, layout, parse_digits(layout.odd_column), stems), f"{prefix}_EXTENT_SIZE_X"
            body = f"({width} % 2 && (x) == {width} - 1 ? {last} : {body})"
    fields = ", ".join(f"(at).{axis}" for axis in layout.axes)
    return {f"{prefix}_GET_INDEX({axes})": body, f"{prefix}_INDEX_OF(at)": f"{prefix}_GET_INDEX({fields})"}


def _generate(prefix: str, layout: Layout, digits: tuple[Digit, ...], stems: Mapping[str, str]) -> str:
    address = "0"
    for digit in digits:
        axes = axes_of(digit.source)
        sizes = [f"{prefix}_EXTENT_{stems[axis]}" for axis in axes]
        size, position = f"({' * '.join(sizes)})", f"PITCHSPEC_WIDE({axes[0]})"
        for axis, inner in zip(axes[1:], sizes[1:], strict=True):
            position = f"({position} * {inner} + ({axis}))"
        if digit.mirrored:
            position = f"({size} - 1 - {position})"
        if digit.source in layout.padded_axes:
            position = f"({position} + {prefix}_PAD_BEFORE_{stems[digit.source]})"
        radix = digit.radix or f"(PITCHSPEC_UP({size}, {layout.multiples[digit.source]}) / {digit.step})"
        address = f"({address} * {radix} + {position} / {digit.step}{f' % {radix}' if digit.radix else ''})"
    return f"({prefix}_VIEW_OFFSET + {address})"
