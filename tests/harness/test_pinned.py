"""What case lines meant in the first release. The hashes were taken from that release, and are never taken again."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
import pytest

from pitchspec.harness import Case, Check
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.runs.suites import checks_in, suites
from pitchspec.harness.subjects.kernel.conventions.openvino import OpenVino
from pitchspec.reference.ops.bounds import Arithmetic
from support import ROOT

ROWS = [json.loads(line) for line in (ROOT / "tests/harness/pinned_cases.jsonl").read_text().splitlines()]
GROUPS = [list(rows) for _, rows in groupby(ROWS, lambda row: (row.get("file"), row.get("suite"), row.get("header")))]

# These kernels have been tuned since. What is pinned is what their headers of that release mean.
FORMER_HEADERS = {
    "tuned/convolution_cpu": {"defines": "TILE_X=7 TILE_F=32"},
    "tuned/convolution_cpu/narrow": {"defines": "TILE_X=7 TILE_F=16"},
    "tuned/to_blocked_gpu": {"defines": "PIXELS=64"},
    "tuned/to_plain_gpu": {"defines": "PIXELS=64"},
    "tuned/gather_gpu": {
        "defines": "ITEMS=128 COPIES=4",
        "global_size": "ceil_div(OUTPUT_LENGTH, ITEMS * COPIES) * ITEMS",
    },
}


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def suite_checks():
    return {check.name: check for check in checks_in([*suites()], 0)}


@pytest.mark.parametrize("rows", GROUPS, ids=lambda rows: rows[0].get("suite") or rows[0]["file"])
def test_case_lines_keep_their_meaning(rows, monkeypatch):
    # That release wrote a custom layer's floats as any kernel's, which was wrong.
    monkeypatch.delattr(OpenVino, "spelt")
    first = rows[0]
    check = suite_checks().get(first.get("suite")) or Check(path=ROOT / first["file"], header=first.get("header", {}))
    check = replace(check, header={**check.header, **FORMER_HEADERS.get(check.name, {})})
    spaces = [CaseSpace(kernel) for kernel in check.kernels()]
    for row in rows:
        case = Case.parse(row["case"])
        space = next(space for space in spaces if space.names_variant(case))
        plan = space.read(case)
        workload = Workload(plan, Arithmetic())
        assert str(space.case(plan)) == row["case"]
        assert digest(b"".join(buffer.memory.data.tobytes() for buffer in workload.buffers)) == row["buffers"]
        assert digest(repr(sorted(plan.macros.items())).encode()) == row["macros"]
        grid = [plan.dispatches[0].global_size, plan.dispatches[0].local_size, plan.presentation.launches]
        assert json.loads(json.dumps(grid)) == row["grid"]
        if "expected" in row:
            assert digest((workload.expected["output"].value.astype(np.float64) + 0.0).tobytes()) == row["expected"]
