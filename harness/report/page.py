"""The HTML report: one page that needs no other file and runs no script."""

from collections import Counter, defaultdict
from typing import NamedTuple

from markupsafe import Markup

from pitchspec.harness.model.file_coverage import shares
from pitchspec.harness.model.report import Report, shortcoming
from pitchspec.harness.model.result import GRAVEST_FIRST, Marks, Result
from pitchspec.harness.model.rules import RULES
from pitchspec.harness.model.wording import WORDS, counted, printable
from pitchspec.reference import SpecError, Tensor

from . import digest, picture
from .listing import listings
from .rendering import render

_GLYPHS = {"failed": "✕", "error": "!", "passed": "✓", "skipped": "–"}
_VERDICTS = (("passed", "Conforms"), ("failed", "A fault was found"), ("error", "Could not check"))
"""The class and the word of each exit status."""


class _Cell(NamedTuple):
    status: str
    number: int
    """The number of the result that the cell links to."""
    tally: str


class _Row(NamedTuple):
    sum: Result
    number: int
    """The number of the gravest of its results."""


class _Matrix(NamedTuple):
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], _Cell]
    is_telling: bool
    """Whether there are several layouts to tell apart."""


def to_html(report: Report) -> str:
    numbered = list(enumerate(report.results))
    devices = dict.fromkeys(result.device for result in report.results if result.formats)
    matrices = {device: _matrix([pair for pair in numbered if pair[1].device == device]) for device in devices}
    page = render(
        "page.html.jinja",
        report=report,
        verdict=_VERDICTS[report.exit_status],
        shortcoming=shortcoming(report),
        counts=Counter(result.status for result in report.results),
        numbered=numbered,
        rows=_rows(numbered),
        kernels={name for result in report.results for name in result.kernels},
        caveats=list(digest.caveats_once(report.results)),
        rules=RULES,
        matrices={device: each for device, each in matrices.items() if each.is_telling},
        listings=list(listings(report)),
        shares=shares,
        words=WORDS,
        glyphs=_GLYPHS,
        counted=counted,
        picture=_picture,
    )
    return printable(page)


def _rows(numbered: list[tuple[int, Result]]) -> list[_Row]:
    groups = defaultdict(list)
    for number, result in numbered:
        groups[digest.row_name(result)].append((number, result))
    rows = [_Row(digest.summed(name, [r for _, r in some]), _cell(some).number) for (name, _), some in groups.items()]
    return sorted(rows, key=lambda row: GRAVEST_FIRST.index(row.sum.status))


def _matrix(numbered: list[tuple[int, Result]]) -> _Matrix:
    """Kernels by layouts. The more numerous go down the page."""
    found: dict[tuple[str, str], list[tuple[int, Result]]] = defaultdict(list)
    for number, result in numbered:
        for layout in {form.partition(":")[2] for forms in result.formats.values() for form in forms.split("|")}:
            found[result.kernel, layout].append((number, result))
    cells = {place: _cell(results) for place, results in found.items()}
    kernels, layouts = [*dict.fromkeys(kernel for kernel, _ in cells)], sorted({layout for _, layout in cells})
    if len(layouts) <= max(len(kernels), 16):
        return _Matrix(kernels, layouts, cells, len(layouts) > 1)
    return _Matrix(layouts, kernels, {(layout, kernel): cell for (kernel, layout), cell in cells.items()}, True)


def _cell(numbered: list[tuple[int, Result]]) -> _Cell:
    number, worst = min(numbered, key=lambda pair: GRAVEST_FIRST.index(pair[1].status))
    counts = Counter(result.status for _, result in numbered)
    return _Cell(worst.status, number, ", ".join(f"{count} {WORDS[status]}" for status, count in counts.items()))


def _picture(marks: Marks) -> Markup | None:
    try:
        return Markup(
            picture.svg(
                Tensor(marks.layout, marks.shape, marks.lower, marks.upper, marks.dtype),
                marks.wrong,
                names=marks.axis_names,
            )
        )
    except SpecError:  # A stored report may name a layout that this release lacks.
        return None
