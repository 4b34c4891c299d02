"""Writes a report's files."""

import os
import tempfile
from pathlib import Path

from pitchspec.device.cache import write_atomically
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.inputs import is_input
from pitchspec.harness.model.report import Report

from .junit import to_junit
from .page import to_html
from .stored import to_json


def check_writable(*paths: Path | None) -> None:
    """Refuse before a long run, and not after it."""
    files = set()
    for path in filter(None, paths):
        real = Path(os.path.realpath(path))
        if os.path.isdir(path):
            raise CannotCheck(f"cannot write {path}: it is a folder; name a file")
        if path.suffix.lower() == ".cl":
            raise CannotCheck(f"will not write over {path}: was the name of the output left out before the kernel's?")
        refuse_inputs(path)
        if real in files:
            raise CannotCheck(f"{path} is named for two reports; give each its own file")
        try:
            if path.is_file() or not path.exists():  # A pipe or a terminal is written as it is.
                tempfile.TemporaryDirectory(dir=real.parent, prefix=".pitchspec-").cleanup()
                files.add(real)
        except OSError as error:
            raise CannotCheck(f"cannot write {path}: {error.strerror}; name a file in a writable folder") from None


def refuse_inputs(*paths: Path | None) -> None:
    """An op file or an include is safe even if an error comes before it is read."""
    for path in filter(None, paths):
        if is_input(path) or (os.path.isfile(path) and path.resolve().suffix.lower() in (".py", ".h", ".cl")):
            raise CannotCheck(f"will not write over {path}, which is an input; give the output another name")


def write_text(path: Path, text: str) -> None:
    refuse_inputs(path)
    try:
        write_atomically(path, text.encode(errors="replace"))
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from None


def write_reports(report: Report, json_path: Path | None, junit_path: Path | None, html_path: Path | None) -> None:
    """One that cannot be written does not stop the others. It becomes the report's `error`, so the run is no pass."""
    troubles = []
    for path, form in ((json_path, to_json), (junit_path, to_junit), (html_path, to_html)):
        try:
            if path:
                write_text(path, form(report))
        except CannotCheck as error:
            troubles.append(str(error))
    report.error = "\n".join(filter(None, dict.fromkeys([report.error, *troubles])))
