"""Makes tests of kernel files that have a header, and on request of the conformance suites.

Every pytest run loads this file, so the rest of pitchspec is imported only once there is a kernel to check.
"""

import re
from pathlib import Path
from typing import Any

import pytest

from pitchspec.harness.model.settings import rows_for

_MAY_HAVE_HEADER = re.compile(rb"\b(op|global[ _-]*size|layouts|dtypes)\s*:", re.IGNORECASE)
_PEEKED_BYTES = 2**20


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pitchspec", "checking OpenCL kernels").addoption
    for row in rows_for("pytest"):
        taking = {"action": "append" if row.is_list else "store", "type": row.kind, "metavar": row.metavar}
        manner: dict[str, Any] = {"action": "store_true"} if row.kind is bool else taking
        add(f"--pitchspec-{row.name.replace('_', '-')}", default=None, help=row.help, **manner)
    add(
        "--pitchspec-suite", action="append", metavar="NAME", help="Add a conformance suite, or `all`. May be repeated."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "pitchspec: a check of an OpenCL kernel")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".cl" or file_path.name.startswith("._"):
        return None
    with file_path.open("rb") as file:
        # Without its NULs a UTF-16 file matches too, and is then reported.
        if not _MAY_HAVE_HEADER.search(file.read(_PEEKED_BYTES).replace(b"\0", b"")):
            return None
    from pitchspec.harness.runs.tasks import has_header

    from .nodes import KernelFile

    return KernelFile.from_parent(parent, path=file_path) if has_header(file_path) else None


@pytest.hookimpl(tryfirst=True)  # So that -k and -m apply to the suites too.
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("pitchspec_suite"):
        from .nodes import Suites

        items += session.genitems(Suites.from_parent(session, name="pitchspec", nodeid="pitchspec"))
