"""The coverage of the kernels' files, in the tracefile format of LCOV's `geninfo`."""

import os
from collections.abc import Iterator

from pitchspec.harness.model.file_coverage import branch_counts
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import FileCoverage


def to_lcov(report: Report) -> str:
    """A path with a line break in it cannot be written in this format, so such a file is left out."""
    files = [file for file in report.files if not {"\n", "\r"} & set(os.path.abspath(file.path))]
    return "".join(f"{line}\n" for line in ["TN:pitchspec", *(line for file in files for line in _record(file))])


def _record(file: FileCoverage) -> Iterator[str]:
    yield f"SF:{os.path.abspath(file.path)}"
    for line, conditions in file.branches.items():
        for block, counts in enumerate(conditions):
            yield from (
                f"BRDA:{line},{block},{way},{count if any(counts) else '-'}" for way, count in enumerate(counts)
            )
    taken = branch_counts(file)
    yield from (f"BRF:{len(taken)}", f"BRH:{sum(map(bool, taken))}")
    yield from (f"DA:{line},{count}" for line, count in file.lines.items())
    yield from (f"LF:{len(file.lines)}", f"LH:{sum(map(bool, file.lines.values()))}", "end_of_record")
