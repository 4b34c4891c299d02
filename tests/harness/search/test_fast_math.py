"""Rough built-in functions pass where the options and the device allow them, and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest

from numpy_backend import DEVICE, NumpyBackend, check_of, grid, result_of
from pitchspec.harness import op
from pitchspec.harness.model.limitations import kinds_of

FAST = "-cl-fast-relaxed-math"


@op("rows, n", output="rows, n")
def sine(x):
    return np.sin(x)


@pytest.mark.parametrize(
    ("options", "runtime", "error", "status"),
    [
        (FAST, "NVIDIA 580", 2**-12, "passed"),
        ("-cl-unsafe-math-optimizations", "NVIDIA 580", 2**-12, "passed"),
        (FAST, "NVIDIA 580", 2**-10, "failed"),
        ("-cl-mad-enable", "NVIDIA 580", 2**-12, "failed"),
        (FAST, "PoCL 7.1", 2**-12, "failed"),
    ],
)
def test_a_rough_sine(options, runtime, error, status, tmp_path, monkeypatch):
    def rough(x, y, rows, n, x0, xp, y0, yp):
        y[grid(y0, yp, rows, n)] = np.sin(x[grid(x0, xp, rows, n)]) + error

    monkeypatch.setattr(NumpyBackend, "device", replace(DEVICE, runtime=runtime))
    result = result_of(check_of(tmp_path, op=sine, options=options), rough)
    assert result.status == status
    assert status == "failed" or "relaxed_math" in kinds_of(result)
