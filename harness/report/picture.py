"""A picture of a buffer, as SVG or for a terminal: its slots in address order, in rows that follow the layout."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

from rich.text import Text

from pitchspec.reference import Region, Tensor
from pitchspec.reference.layouts.addressing import Addressing
from pitchspec.reference.layouts.layout import axes_of

MAX_ROWS, MAX_COLUMNS = 32, 32
_ROWS_OUTSIDE = 2  # on each side of the buffer


class _Look(NamedTuple):
    name: str
    glyph: str
    colour: str
    fill: str
    ink: str


_LOOKS = {
    Region.DATA: _Look("data", "#", "blue", "#bcd9f5", "#17446f"),
    Region.PADDING: _Look("padding", ".", "yellow", "#fbe3a6", "#74540a"),
    Region.TAIL: _Look("tail", "~", "magenta", "#ded3ee", "#55407a"),
    None: _Look("outside", "-", "bright_black", "#eef0f2", "#57606a"),
}
_MARK = _Look("", "X", "bold reverse red", "none", "#cf1322")


class _Slot(NamedTuple):
    offset: int
    region: Region | None
    """The region, or None outside the buffer."""
    at: dict[str, int]
    marked: bool
    starts_block: bool


class _Row(NamedTuple):
    slots: list[_Slot]
    after_gap: bool
    """Whether an outer digit turns over here."""
    after_cut: bool
    """Whether rows were left out just before."""

    def label(self, names: Mapping[str, str] = {}) -> str:
        """The coordinates that the row covers."""
        if self.slots[0].region is None:
            return "before the buffer" if self.slots[0].offset < 0 else "after the buffer"
        values = {axis: [slot.at[axis] for slot in self.slots] for axis in self.slots[0].at}
        return coordinates({a: f"{min(v)}..{max(v)}" if max(v) > min(v) else v[0] for a, v in values.items()}, names)


class _Window:
    """The rows that are shown: a bounded number, around the first marked slot."""

    def __init__(self, tensor: Tensor, marked: Sequence[int]) -> None:
        self._tensor, self._marked = tensor, set(map(int, marked))
        self._choose_rows()
        numbers = self._row_numbers(int(marked[0]) if len(marked) else 0)
        self.rows = [self._row(n, before) for before, n in zip([None, *numbers], numbers, strict=False)]

    def _choose_rows(self) -> None:
        """A line takes the innermost digits that fit, up to x. One that is too long is wrapped into several rows."""
        layout = self._tensor.definition
        radices = Addressing(layout, self._tensor.sizes, self._tensor.lower, self._tensor.upper).radices(layout.digits)
        digits = [(digit, radix) for digit, radix in zip(layout.digits, radices, strict=True) if radix > 1]
        digit, self._block = digits.pop() if digits else (layout.digits[-1], 1)
        self.fastest_axis = axes_of(digit.source)[-1]
        self._line = self._block
        while digits and digit.source != "x" and self._line * digits[-1][1] <= MAX_COLUMNS:
            digit, radix = digits.pop()
            self._line *= radix
        self._rows_per_line = -(-self._line // MAX_COLUMNS)
        self._paragraph = self._line * (digits[-1][1] if digits and self._rows_per_line == 1 else 1)

    def _row_of(self, offset: int) -> int:
        line, place = divmod(offset, self._line)
        return line * self._rows_per_line + place // MAX_COLUMNS

    def _row_numbers(self, focus: int) -> list[int]:
        count, centre = self._row_of(self._tensor.span), self._row_of(focus)
        first = max(0, min(centre - MAX_ROWS // 2, count - MAX_ROWS))
        rows = sorted({self._row_of(offset) for offset in self._marked}, key=lambda row: abs(row - centre))
        before, after = [row for row in rows if row < 0], [row for row in rows if row >= count]
        return sorted([*before[:_ROWS_OUTSIDE], *range(first, min(first + MAX_ROWS, count)), *after[:_ROWS_OUTSIDE]])

    def _row(self, number: int, previous: int | None) -> _Row:
        line, part = divmod(number, self._rows_per_line)
        start = line * self._line + part * MAX_COLUMNS
        slots = [self._slot(offset) for offset in range(start, min(start + MAX_COLUMNS, (line + 1) * self._line))]
        if previous is None:
            return _Row(slots, after_gap=False, after_cut=number > 0)
        return _Row(slots, after_gap=start % self._paragraph == 0, after_cut=number > previous + 1)

    def _slot(self, offset: int) -> _Slot:
        region, at = self._tensor.locate(offset) if 0 <= offset < self._tensor.span else (None, {})
        starts_block = offset % self._block == 0 and offset % self._line > 0
        return _Slot(offset, region, at, offset in self._marked, starts_block)

    @property
    def slots(self) -> list[_Slot]:
        return [slot for row in self.rows for slot in row.slots]

    def legend(self, mark: str) -> list[_Look]:
        regions = {slot.region for slot in self.slots}
        looks = [look for region, look in _LOOKS.items() if region in regions]
        return [*looks, _MARK._replace(name=mark)] if self._marked else looks

    def omissions(self, mark: str) -> str:
        """What the window leaves out, if anything."""
        inside = [slot.offset for slot in self.slots if slot.region is not None]
        hidden = len(self._marked) - sum(slot.marked for slot in self.slots)
        notes = (
            [f"offsets {inside[0]} to {inside[-1]} of {self._tensor.span}"] if len(inside) < self._tensor.span else []
        )
        return "; ".join(notes + ([f"{hidden} more {mark} not shown"] if hidden > 0 else []))


def coordinates(at: Mapping[str, int | str], names: Mapping[str, str] = {}) -> str:
    """With `names`, an axis that has none is left out where it is 0."""
    return " ".join(f"{names.get(axis, axis)}={n}" for axis, n in at.items() if n or axis in names or not names)


def terminal(tensor: Tensor, wrong: Sequence[int] = (), *, mark: str = "wrong") -> Text:
    """The picture as text, with a glyph for each region, so that it needs no colour. `mark` is the legend's word."""
    window = _Window(tensor, wrong)
    cells = [Text.assemble(*_glyphs(row)) for row in window.rows]
    width, margin = max(map(len, cells)), max(len(str(row.slots[0].offset)) for row in window.rows)
    lines = []
    for row, glyphs in zip(window.rows, cells, strict=True):
        if row.after_cut or row.after_gap:
            lines.append(Text(":".rjust(margin) if row.after_cut else "", "dim"))
        offset, label = f"{row.slots[0].offset:>{margin}}  ", " " * (width - len(glyphs) + 2) + row.label()
        lines.append(Text.assemble((offset, "dim"), glyphs, (label, "dim")))
    legend = [Text.assemble((look.glyph, look.colour), " ", look.name) for look in window.legend(mark)]
    if omissions := window.omissions(mark):
        legend.append(Text(f"({omissions})"))
    return Text("\n").join([*lines, Text(), Text("  ").join(legend)])


def _glyphs(row: _Row) -> Iterator[tuple[str, str]]:
    for slot in row.slots:
        look = _MARK if slot.marked else _LOOKS[slot.region]
        yield (" " if slot.starts_block else ""), ""
        yield look.glyph, look.colour


# Pixels. _LETTER is the advance of the 12 px monospace font, a little generously.
_CELL, _GAP, _MARGIN, _LETTER = 24, 7, 16, 7.3


def svg(tensor: Tensor, wrong: Sequence[int] = (), *, mark: str = "wrong", names: Mapping[str, str] = {}) -> str:
    """The picture as an SVG element, with the offsets in `wrong` marked. `mark` is the legend's word for them.

    It has no ids and no style sheet, so any number of them can stand in one page.
    """
    window = _Window(tensor, wrong)
    sizes = {axis: size for axis, size in tensor.sizes.items() if size > 1 or axis in names or not names}
    title, fastest = f"{tensor.layout}  {coordinates(sizes, names)}  {tensor.dtype}", window.fastest_axis
    notes = [
        f"Cells show {names.get(fastest, fastest)}; rows start at the offset on their left.",
        window.omissions(mark),
    ]
    left = _MARGIN + _width(max((str(row.slots[0].offset) for row in window.rows), key=len)) + _GAP
    labels_left = left + max(_places(row)[-1] for row in window.rows) + _CELL + _GAP
    parts, top = [_text(_MARGIN, _MARGIN, title, 'font-weight="bold" fill="#1f2328"')], _MARGIN + _CELL + _GAP
    for row in window.rows:
        if row.after_cut:
            parts.append(_text(left + _GAP, top, "⋮"))
        top += _CELL if row.after_cut else _GAP * row.after_gap
        parts.append(_text(left - _GAP, top, str(row.slots[0].offset), 'text-anchor="end"'))
        for slot, place in zip(row.slots, _places(row), strict=True):
            parts.append(_cell(slot, left + place, top, fastest, mark, names))
        parts.append(_text(labels_left, top, row.label(names)))
        top += _CELL
    top, legend_right = top + _MARGIN, _MARGIN
    for look in window.legend(mark):
        swatch = _cross(legend_right, top) if look.glyph == _MARK.glyph else _square(legend_right, top, look)
        parts += [swatch, _text(legend_right + _CELL + 4, top, look.name)]
        legend_right += _CELL + _width(look.name) + _MARGIN + 4
    for note in filter(None, notes):
        top += _CELL
        parts.append(_text(_MARGIN, top + 4, note))
    rights = [labels_left + _width(row.label(names)) for row in window.rows] + [
        _MARGIN + _width(t) for t in (title, *notes)
    ]
    width, height = max(legend_right, *rights) + _MARGIN, top + _CELL + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" aria-label="{escape(title)}" font-family="ui-monospace, Menlo, Consolas, monospace" '
        f'font-size="12" fill="#57606a"><rect width="{width}" height="{height}" rx="6" fill="#fff"/>'
        f"{''.join(parts)}</svg>"
    )


def _width(text: str) -> int:
    return round(len(text) * _LETTER)


def _places(row: _Row) -> list[int]:
    """Each cell's distance from the row's left edge."""
    places = [0]
    for slot in row.slots[1:]:
        places.append(places[-1] + _CELL + _GAP * slot.starts_block)
    return places


def _cell(slot: _Slot, x: int, y: int, axis: str, mark: str, names: Mapping[str, str]) -> str:
    look, index = _LOOKS[slot.region], str(slot.at.get(axis, ""))
    tooltip = f"offset {slot.offset}: {look.name} {coordinates(slot.at, names)}".strip() + (
        f" ({mark})" if slot.marked else ""
    )
    shown = index if len(index) <= 3 else "…" + index[-2:]
    content = _text(x + _CELL // 2 - 1, y, shown, f'text-anchor="middle" font-size="10" fill="{look.ink}"')
    return f"<g><title>{escape(tooltip)}</title>{_square(x, y, look)}{_cross(x, y) if slot.marked else content}</g>"


def _text(x: int, top: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{top + 15}" {attributes}>{escape(text)}</text>'


def _square(x: int, y: int, look: _Look) -> str:
    return f'<rect x="{x}" y="{y}" width="{_CELL - 2}" height="{_CELL - 2}" rx="3" fill="{look.fill}"/>'


def _cross(x: int, y: int) -> str:
    """A frame with a cross, which leaves the region's colour visible."""
    path = f"M{x + 1} {y + 1}h20v20h-20zm5 5l10 10m0 -10l-10 10"
    return f'<path d="{path}" fill="none" stroke="{_MARK.ink}" stroke-width="2" stroke-linejoin="round"/>'
