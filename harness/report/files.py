"""Writes a report's files."""

import time
from contextlib import suppress
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.settings import REPORTS

from .junit import to_junit
from .lcov import to_lcov
from .output import HTML, JSON, JUNIT, LCOV, SARIF, Output
from .page import to_html
from .sarif import to_sarif
from .stored import to_json

_FORMS = {
    "json": (JSON, to_json),
    "junit": (JUNIT, to_junit),
    "html": (HTML, to_html),
    "lcov": (LCOV, to_lcov),
    "sarif": (SARIF, to_sarif),
}
_SLOW_SECONDS, _REST = 0.2, 100
"""A large audit's report is slow to write, so it is written seldom enough to take a hundredth of the time."""


class ReportFiles:
    def __init__(self, **settings: Any) -> None:
        """Takes a run's settings. A bad path is refused at once, and so before a long run."""
        wanted = ((path, *_FORMS[name]) for name in REPORTS if (path := settings.get(name)))
        self._resting_until = 0.0
        self._outputs = [(Output(path, form), text_of) for path, form, text_of in wanted]
        files = [output.file for output, _ in self._outputs]
        for output, _ in self._outputs:
            if output.file and files.count(output.file) > 1:
                raise CannotCheck(f"{output.path} is named for two reports; give each its own file")

    def write_so_far(self, report: Report) -> None:
        """Writes the reports of a run that goes on, and may be killed. A pipe gets only the last report."""
        if (began := time.monotonic()) < self._resting_until:
            return
        for output, text_of in self._outputs:
            with suppress(CannotCheck):
                if output.file and not output.is_stream:
                    output.write(text_of(report))
        if (taken := time.monotonic() - began) > _SLOW_SECONDS:
            self._resting_until = began + _REST * taken

    def write(self, report: Report) -> None:
        """A file that cannot be written does not stop the others. It becomes the report's `error`, and so no pass."""
        troubles = []
        for output, text_of in self._outputs:
            try:
                output.write(text_of(report))
            except CannotCheck as error:
                troubles.append(str(error))
        report.error = "\n".join(filter(None, dict.fromkeys([report.error, *troubles])))
