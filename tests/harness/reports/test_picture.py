"""The picture of a buffer says what the region map says, in both its forms."""

import re
import tracemalloc

import numpy as np
import pytest
from defusedxml.ElementTree import fromstring

from pitchspec.harness.report.picture import svg, terminal
from pitchspec.reference import Region, Tensor
from pitchspec.reference.layouts.catalogue import CATALOGUE

NAMESPACE = "{http://www.w3.org/2000/svg}"
PADDED = Tensor("bfyx", (1, 2, 1, 2), lower={"x": 1}, upper={"y": 1})


def cells(picture):
    """By offset: the tooltip, the fill, and whether the cell is crossed."""
    found = {}
    for cell in fromstring(picture).iter(f"{NAMESPACE}g"):
        offset, tooltip = re.fullmatch(r"offset (-?\d+): (.*)", cell[0].text).groups()
        found[int(offset)] = tooltip, cell[1].get("fill"), cell.find(f"{NAMESPACE}path") is not None
    return found


def glyphs(text):
    rows = re.findall(r"^ *(-?\d+)  ([-#.~X ]+)", text.plain, re.MULTILINE)
    return {int(start) + n: glyph for start, row in rows for n, glyph in enumerate(row.replace(" ", ""))}


@pytest.mark.parametrize("name", [*CATALOGUE, "nChw8c", "ABcd8b16a2b"])
def test_every_slot_shows_its_region(name):
    layout = Tensor(name, {}).definition
    tensor = Tensor(name, [2, 3, 1, 3, 1, 2][: len(layout.axes)], upper=dict.fromkeys(layout.padded_axes[-1:], 1))
    drawn, written, regions = cells(svg(tensor)), glyphs(terminal(tensor)), tensor.regions()
    assert list(drawn) == list(written) == list(range(len(drawn))) and len(drawn) >= min(tensor.span, 32)
    regions = regions[: len(drawn)]
    assert [tooltip.split()[0] for tooltip, _, _ in drawn.values()] == [Region(r).name.lower() for r in regions]
    assert list(written.values()) == ["#~."[region] for region in regions]
    assert len({fill for _, fill, _ in drawn.values()}) == len(set(regions))


def test_rows_follow_the_layout():
    assert terminal(PADDED, [4]).plain.splitlines() == [
        "0  .##  b=0 f=0 y=0 x=-1..1",
        "3  .X.  b=0 f=0 y=1 x=-1..1",
        "",
        "6  .##  b=0 f=1 y=0 x=-1..1",
        "9  ...  b=0 f=1 y=1 x=-1..1",
        "",
        "# data  . padding  X wrong",
    ]


def test_a_long_line_is_wrapped_and_the_next_starts_afresh():
    assert re.findall(r"^ *(\d+) ", terminal(Tensor("bf", (2, 40))).plain, re.MULTILINE) == ["0", "32", "40", "72"]


def test_wrong_slots_are_marked_inside_and_outside_the_buffer():
    wrong = np.array([7, -1, 12, -4000, 4000])
    drawn = cells(svg(PADDED, wrong))
    assert {offset for offset, (_, _, crossed) in drawn.items() if crossed} == set(wrong)
    assert {offset for offset, glyph in glyphs(terminal(PADDED, wrong)).items() if glyph == "X"} == set(wrong)
    assert (drawn[7][0], drawn[12][0]) == ("data b=0 f=1 y=0 x=0 (wrong)", "outside (wrong)")


@pytest.mark.parametrize("name", ["bfyx", "nChw16c"])
@pytest.mark.parametrize("first", [0, 5 * 10**11 + 3, 1024 * 10**9 - 1, 1024 * 10**9])
def test_a_huge_tensor_gets_a_window_around_the_first_wrong_slot(name, first):
    tensor = Tensor(name, (1000, 1024, 1000, 1000))
    tracemalloc.start()
    picture = svg(tensor, [first, 10**11])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 10**6
    assert cells(picture)[first][2] and f"of {tensor.span}; 1 more wrong not shown" in picture


def test_the_svg_stands_alone_and_keeps_text_as_text():
    picture = svg(PADDED, [0], mark="<b>&")
    assert {element.tag.removeprefix(NAMESPACE) for element in fromstring(picture).iter()} == {
        *("svg", "g", "title", "rect", "text", "path")
    }
    assert cells(picture)[0][0].endswith("(<b>&)")
