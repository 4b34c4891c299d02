"""What case lines meant when they were released. The hashes were taken then, and are never taken again."""

import hashlib
import json
from functools import cache
from itertools import groupby

import numpy as np
import pytest

from pitchspec.harness import Case, Check, Installation
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.subjects.libraries import find_library
from pitchspec.harness.subjects.libraries.process import Installed
from pitchspec.harness.subjects.libraries.subject import library_subjects
from pitchspec.harness.suites import checks_in, suites
from pitchspec.reference.ops.bounds import Arithmetic
from support import ROOT

FOLDER = ROOT / "tests/harness"
RELEASED_MACROS = set((FOLDER / "pinned_macros.txt").read_text().splitlines())
"""A user's kernel may read any of these. A later release may add others."""


def rows_of(name):
    return [json.loads(line) for line in (FOLDER / name).read_text().splitlines()]


def groups_of(name, *keys):
    return [list(rows) for _, rows in groupby(rows_of(name), lambda row: [row.get(key) for key in keys])]


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def workloads(rows, subjects):
    spaces = [CaseSpace(subject) for subject in subjects]
    for row in rows:
        case = Case.parse(row["case"])
        space = next(space for space in spaces if space.names_variant(case))
        workload = Workload(space.read(case), Arithmetic())
        assert str(space.case(workload.plan)) == row["case"]
        assert digest(b"".join(buffer.memory.data.tobytes() for buffer in workload.buffers)) == row["buffers"]
        yield row, workload


@cache
def suite_checks():
    return {check.name: check for check in checks_in([*suites()], 0)}


@pytest.mark.parametrize(
    "rows",
    groups_of("pinned_cases.jsonl", "file", "suite", "header"),
    ids=lambda rows: rows[0].get("suite") or rows[0]["file"],
)
def test_a_kernels_case_lines_keep_their_meaning(rows):
    first = rows[0]
    check = suite_checks().get(first.get("suite")) or Check(path=ROOT / first["file"], header=first.get("header", {}))
    for row, workload in workloads(rows, check.kernels()):
        plan = workload.plan
        if "macros" in row:
            released = sorted(item for item in plan.macros.items() if item[0] in RELEASED_MACROS)
            assert digest(repr(released).encode()) == row["macros"]
        if "grid" in row:
            grid = [plan.dispatches[0].global_size, plan.dispatches[0].local_size, plan.presentation.launches]
            assert json.loads(json.dumps(grid)) == row["grid"]
        if "expected" in row:
            assert digest((workload.expected["output"].value.astype(np.float64) + 0.0).tobytes()) == row["expected"]


@pytest.mark.parametrize(
    "rows", groups_of("pinned_library_cases.jsonl", "library", "routine"), ids="{0[0][library]} {0[0][routine]}".format
)
def test_a_librarys_case_lines_keep_their_meaning(rows):
    subjects = library_subjects(Installed(rows[0]["library"], Installation(""), rows[0].get("gpu")), rows[0]["routine"])
    for row, workload in workloads(rows, subjects):
        assert digest(repr(workload.plan.shapes).encode()) == row["shapes"]


@pytest.mark.parametrize("library", ["ggml", "openvino", "clblast"])
def test_every_routine_has_a_pinned_line(library):
    pinned = {row["routine"] for row in rows_of("pinned_library_cases.jsonl") if row["library"] == library}
    assert pinned == {routine.name for routine in find_library(library).routines}
