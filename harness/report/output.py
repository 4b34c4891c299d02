"""A file that a command writes. It replaces only an earlier output of its form, so that a slip loses nothing."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.cache import write_atomically
from pitchspec.harness.user_code.inputs import note_output

from .stored import MAX_REPORT_BYTES


class Form(NamedTuple):
    name: str
    is_ours: Callable[[str], object]
    """Whether a file's text is such an output, of this release or an earlier one."""


def _is_json_report(text: str) -> bool:
    """Another program may have sorted its keys. One too large to be read whole still begins as we wrote it."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(text)
        return isinstance(fields, dict) and fields.keys() >= {"schema", "results", "seed", "versions"}
    return bool(re.match(r'\{\s*"schema": 1,\s*"results": \[', text))


JSON = Form("a JSON report", _is_json_report)
JUNIT = Form("a JUnit report", re.compile(r'(<\?xml[^>]*>\s*)?<testsuites\s[^>]*\bname="pitchspec"').match)
HTML = Form("an HTML report", re.compile(r"<!DOCTYPE html>(\s*<[^>]*>){1,9}\s*<title>pitchspec: ").match)
LCOV = Form("an LCOV tracefile", re.compile(r"TN:pitchspec\s").match)
SARIF = Form("a SARIF log", re.compile(r'(?s)\{.{0,300}"driver":\s*\{\s*"name":\s*"pitchspec"').match)
REPRODUCER = Form("an exported case", re.compile(r"/\* One case of one OpenCL kernel, written by pitchspec ").match)
PICTURE = Form("a picture", re.compile(r'<svg [^>]*role="img" [^>]*font-size="12" fill="#57606a"><rect ').match)


class Output:
    def __init__(self, path: Path, form: Form) -> None:
        """Refuses a bad path at once, and so before a long run."""
        self.path, self._form = path, form
        self.file: Path | None = None
        """The file that will be replaced. There is none for a pipe or a terminal, which is written as it is."""
        self._stream = _stream_behind(path)
        note_output(path)
        if os.path.isdir(path):
            raise CannotCheck(f"cannot write {path}: it is a folder; name a file")
        if os.path.exists(path) and not os.path.isfile(path):
            return
        if self._stream and os.path.getsize(path):  # Such as /dev/stdout, where that is a log.
            return
        self.file = Path(os.path.realpath(path))
        try:
            self._refuse_other_files()
            tempfile.TemporaryDirectory(dir=self.file.parent, prefix=".pitchspec-").cleanup()
        except OSError as error:
            raise CannotCheck(f"cannot write {path}: {error.strerror}; name a file in a writable folder") from None

    @property
    def is_stream(self) -> bool:
        return self._stream is not None

    def _refuse_other_files(self) -> None:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            content = file.read(MAX_REPORT_BYTES)
            text = content.decode(json.detect_encoding(content), "replace").lstrip()
            if text and not self._form.is_ours(text):
                advice = "if the output's name was left out, add it; otherwise delete the file"
                raise CannotCheck(f"will not write over {self.path}, which is not {self._form.name} of ours; {advice}")

    def write(self, text: str) -> None:
        content = text.encode(errors="replace")
        try:
            if self._stream and not self.file:
                with open(self._stream, "wb", closefd=False) as stream:
                    stream.write(content)
                return
            if self.file and not self._stream and self.path.is_file():  # It may have been made during the run.
                self._refuse_other_files()
            write_atomically(self.path, content)
        except OSError as error:
            raise CannotCheck(f"cannot write {self.path}: {error.strerror}") from None


def _stream_behind(path: Path) -> int | None:
    """The descriptor of standard output or error, if the path is a name for it such as /dev/stdout."""
    for descriptor in (1, 2) if os.path.abspath(path).startswith(("/dev/", "/proc/")) else ():
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None
