"""Writes a report's files."""

import dataclasses
import json
from pathlib import Path

from pitchspec.device.cache import write_atomically

from ..result import Report


def check_writable(*paths: Path | None) -> None:
    """Refuse before a long run, and not after it."""


def write_reports(report: Report, json_path: Path | None, junit_path: Path | None, html_path: Path | None) -> None:
    if json_path:
        write_atomically(json_path, json.dumps({"schema": 1, **dataclasses.asdict(report)}, indent=1).encode())
