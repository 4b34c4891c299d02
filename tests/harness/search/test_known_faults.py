"""A pin excuses its own fault, in all its forms, and nothing else. The kernels are written in NumPy."""

import numpy as np
import pytest

from numpy_backend import check_of, grid, result_of, right
from pitchspec.harness import Case
from pitchspec.harness.model.limitations import kinds_of, refuse_limitations
from pitchspec.harness.runs.known import Pin


def kernel_with(*faults):
    """Each fault changes the arguments of the right kernel, or says which elements go wrong and how."""

    def kernel(x, y, rows, n, x0, xp, y0, yp):
        places, (row, column) = grid(y0, yp, rows, n), np.indices((rows, n))
        old = y[places].copy()
        right(x, y, rows, n, 0 if "offset" in faults else x0, n if "pitch" in faults else xp, y0, yp)
        for fault in faults:
            if fault in UNWRITTEN:
                y[places] = np.where(UNWRITTEN[fault](row, column, rows, n), old, y[places])
            elif fault in WRONG:
                y[places] = np.where(WRONG[fault](row, column, rows, n, y[places]), 0.5, y[places])

    return kernel


UNWRITTEN = {
    "third column": lambda row, column, rows, n: column == 2,
    "third row": lambda row, column, rows, n: row == 2,
    "leftover of three": lambda row, column, rows, n: (column == n - 1) & (n % 4 == 3),
    "last of sixteen": lambda row, column, rows, n: (column == n - 1) & (n % 16 == 0),
    "past a hundred": lambda row, column, rows, n: column == 100,
    "flat leftovers": lambda row, column, rows, n: (row * n + column >= rows * n // 4 * 4) & (rows * n > 4),
    "flat limit": lambda row, column, rows, n: row * n + column >= 40,
    "undivided": lambda row, column, rows, n: (column == 0) & (n % rows != 0) & (n > rows),
}
WRONG = {
    "everything": lambda row, column, rows, n, y: True,
    "fortieth column": lambda row, column, rows, n, y: column == 40,
    "huge numbers": lambda row, column, rows, n, y: abs(y) > 1e30,
    "subnormals": lambda row, column, rows, n, y: (y != 0) & (abs(y) < 1e-38),
}


def searched(folder, faults, pins=(), **options):
    pinned = [Pin("", Case.parse(line), "") for line in pins]
    return result_of(check_of(folder), kernel_with(*faults), examples=200, pins=pinned, **options)


@pytest.mark.parametrize(
    ("pinned", "new"),
    [
        ("third column", "everything"),
        ("third column", "third row"),
        ("third column", "fortieth column"),
        ("leftover of three", "last of sixteen"),
        ("leftover of three", "past a hundred"),
        ("flat leftovers", "last of sixteen"),
        ("flat limit", "third row"),
        ("undivided", "third row"),
        ("offset", "pitch"),
        ("pitch", "offset"),
        ("pitch", "leftover of three"),
        ("huge numbers", "subnormals"),
    ],
)
def test_a_pin_excuses_its_own_fault_and_no_other(tmp_path, pinned, new):
    (finding,) = searched(tmp_path, [pinned]).findings
    alone = searched(tmp_path, [pinned], [finding.case], seed=1)
    refuse_limitations(alone, (), strict=False)
    assert (alone.status, alone.findings, len(alone.known)) == ("skipped", [], 1)
    assert alone.cases >= 200 and "known_failure" in kinds_of(alone)
    assert searched(tmp_path, [pinned, new], [finding.case]).status == "failed"


def test_the_findings_of_a_search_that_keeps_going_pin_all_its_faults(tmp_path):
    faults = ["leftover of three", "third row", "pitch", "fortieth column"]
    pins = [finding.case for finding in searched(tmp_path, faults, keep_going=True).findings]
    assert len(pins) >= len(faults)
    again = searched(tmp_path, faults, pins)
    assert (again.status, again.findings) == ("skipped", [])


@pytest.mark.parametrize(("allowed", "status"), [((), "error"), (["unchecked_kernel"], "skipped")])
def test_a_pin_with_no_way_round_is_no_pass(tmp_path, allowed, status):
    result = searched(tmp_path, ["everything"], ["v1 tripled rows=1 n=1"])
    refuse_limitations(result, allowed, strict=False)
    assert (result.status, len(result.known), result.findings) == (status, 1, [])


def test_shrinking_ends_with_the_time_budget(tmp_path, monkeypatch):
    clock, faulty = [0], kernel_with("fortieth column")
    monkeypatch.setattr("time.time", lambda: clock[0])

    def kernel(x, y, rows, n, x0, xp, y0, yp):
        clock[0] += 1000 * (n > 40)
        faulty(x, y, rows, n, x0, xp, y0, yp)

    (finding,) = result_of(check_of(tmp_path), kernel, deadline=2500).findings
    assert clock[0] <= 4000 and "the time budget ended" in finding.diagnosis[-1]
