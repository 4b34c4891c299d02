"""The lines and branches that a program's launches ran, by the user's files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pitchspec.device.coverage import CoverageMap
from pitchspec.device.errors import CannotCheck
from pitchspec.device.layer.executable import Unit
from pitchspec.harness.model.result import FileCoverage
from pitchspec.reference.elements import Array

from .sources import Sources


def files_of(sources: Sources, units: Sequence[Unit], meanings: CoverageMap, counts: Array) -> Iterator[FileCoverage]:
    """A text that no file has goes by its name in the driver."""
    files: dict[str, FileCoverage] = {}
    ways = sorted(meanings.branches.items())
    totals = dict.fromkeys((branch.place for branch, _ in ways), 0) | meanings.line_counts(counts)
    lines = {place: line for place in sorted(totals) if (line := sources.line(units, place))}
    for place, line in lines.items():
        if line.name not in files:
            files[line.name] = FileCoverage(name=line.name, path=line.name, text=line.whole, lines={}, branches={})
        if re.search(r"\w", line.text):  # A lone brace may have the code that ends a variable's life.
            files[line.name].lines[line.number] = totals[place]
    for (place, _, way), counter in ways:
        if line := lines.get(place):
            conditions = files[line.name].branches.setdefault(line.number, [])
            conditions += [] if way else [[]]
            conditions[-1].append(int(counts[counter]))
    return iter(files.values())


def written_out(file: FileCoverage, tracefile: Path) -> Path:
    """Gives the file that a tracefile can name. A text that a host has written is put in a folder beside it."""
    if Path(file.path).is_file():
        return Path(file.path)
    path = tracefile.with_name(f"{tracefile.name}.sources") / (re.sub(r"[^\w.]+", "-", file.path).strip("-.") + ".cl")
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(file.text, errors="replace")
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from None
    return path
