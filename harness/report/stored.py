"""The JSON report, which is the only form that is read back."""

import dataclasses
import json
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.report import Report

SCHEMA = 1
MAX_REPORT_BYTES = 2**26


def to_json(report: Report) -> str:
    fields = dataclasses.asdict(report)
    quoted = set()
    for result in fields["results"]:
        for file in result["files"]:  # Only the first result that has a file holds its text.
            file["text"] = "" if file["path"] in quoted else file["text"]
            quoted.add(file["path"])
        del result["unreached"], result["kernel_files"]  # They serve the audit's own conclusion.
    return json.dumps({"schema": SCHEMA, **fields}, indent=1, ensure_ascii=False) + "\n"


def read_report(path: Path) -> Report:
    """Fields that a later release has added are passed over, and those that are missing take their defaults."""
    from pydantic import TypeAdapter, ValidationError  # Slow to import, and a run only writes.

    text = _text_of(path)
    try:
        report = TypeAdapter(Report).validate_json(text, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise CannotCheck(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    for device in report.devices:
        device.setdefault("label", device.get("name", ""))
    for result in report.results:
        if result.findings and result.status in ("passed", "skipped"):
            raise CannotCheck(f"{path} is damaged: {result.name!r} has findings, but is marked {result.status}")
        if not result.limitations:  # The first release stored them in two other fields.
            not_run = (f"not run: {name} ({why})" for name, why in result.not_run.items())
            result.limitations = [*result.allowances, *not_run]
    return report


def _text_of(path: Path) -> str:
    """The file's text, once it is known to be JSON of our schema."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_REPORT_BYTES + 1)
    except OSError as error:
        raise CannotCheck(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_REPORT_BYTES:
        raise CannotCheck(f"{path} is larger than the limit of 64 MiB")
    try:
        text = content.decode(json.detect_encoding(content))
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CannotCheck(f"{path} is damaged, or is not JSON: {error}") from None
    if not (isinstance(fields, dict) and fields.keys() >= {"schema", "results"}):
        raise CannotCheck(f"{path} is not a report of pitchspec's; `--json FILE` writes one")
    if repr(fields["schema"]) != str(SCHEMA):
        raise CannotCheck(f"{path} has schema {fields['schema']!r:.40}, but this release reads only schema {SCHEMA}")
    return text
