"""The SARIF 2.1.0 log, with which GitHub and editors show each finding on its line."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pitchspec.harness.model.report import Report, shortcoming
from pitchspec.harness.model.result import FileCoverage, Finding, Result
from pitchspec.harness.model.rules import RULES
from pitchspec.harness.model.wording import finding_lines, printable

_QUOTED_LINE = re.compile(r"^(.+?):(\d{1,9}): ", re.MULTILINE)


def to_sarif(report: Report) -> str:
    files = {file.path: file for file in report.files}
    found = [(result, finding) for result in report.results for finding in result.findings + result.known]
    troubles = [f"{result.name}: {result.reason}" for result in report.results if result.status == "error"]
    troubles += filter(None, [shortcoming(report)])
    kinds = dict.fromkeys(finding.kind for _, finding in found)
    run = {
        "tool": {"driver": {"name": "pitchspec", **_version(report), "rules": [*map(_rule, kinds)]}},
        "invocations": [
            {
                "executionSuccessful": not troubles,
                "toolExecutionNotifications": [{"level": "error", "message": _message(text)} for text in troubles],
            }
        ],
        "results": [_result(result, finding, files) for result, finding in found],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1, ensure_ascii=False) + "\n"


def _version(report: Report) -> dict[str, str]:
    return {"version": report.versions["pitchspec"]} if "pitchspec" in report.versions else {}


def _rule(kind: str) -> dict[str, Any]:
    label, text = RULES.get(kind, (kind, kind))
    return {
        "id": kind,
        "shortDescription": {"text": text},
        "fullDescription": {"text": text},
        "help": {"text": f"{text} See {label} in pitchspec's SPEC.md."},
    }


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link in SARIF's plain text."""
    return {"text": re.sub(r"(?=[][])", r"\\", printable(text))}


def _result(result: Result, finding: Finding, files: dict[str, FileCoverage]) -> dict[str, Any]:
    first, *others = (_location(*place) for place in _places(result, finding, files))
    is_known = finding not in result.findings
    return {
        "ruleId": finding.kind,
        "level": "note" if is_known else "error" if result.status == "failed" else "warning",
        "message": _message("\n".join([f"{result.name}:", *finding_lines(finding)]).replace("\n", " ", 1)),
        "locations": [first],
        "relatedLocations": [{"id": number, **place} for number, place in enumerate(others, 1)],
        "suppressions": [{"kind": "external", "justification": "a known failure"}] * is_known,
    }


def _places(result: Result, finding: Finding, files: dict[str, FileCoverage]) -> Iterator[tuple[str, int]]:
    """Gives the lines that a finding quotes. A wrong value has none, and is put where its kernel begins."""
    paths = {file.name: file.path for file in result.files}
    if quoted := _QUOTED_LINE.findall(finding.source):
        yield from dict.fromkeys((paths.get(name, name), int(line)) for name, line in quoted)
        return
    for file in (files[each.path] for each in result.files):
        for name in reversed(finding.kernels):
            if start := re.search(rf"\b{re.escape(name)}\s*\(", file.text):
                yield file.path, file.text.count("\n", 0, start.start()) + 1
                return
    own = next((file for file in result.files if Path(file.path).name == Path(result.kernel).name), None)
    yield (own.path, min(own.lines, default=1)) if own else (result.kernel or result.name, 1)


def _location(path: str, line: int) -> dict[str, Any]:
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(os.path.normpath(path)))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": max(line, 1)}}}
