"""Readers for the vectors, and other plumbing that several test files share."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from pitchspec.reference import Tensor

ROOT = Path(__file__).parent.parent
UNWRITTEN = -(2**31)


def vectors(name):
    """The cases of a file under tests/vectors, such as `cldnn/address`."""
    return json.loads((ROOT / "tests/vectors" / f"{name}.json").read_text())["cases"]


def outside_vectors(name):
    """The cases of a file that may not be copied here; the test is skipped where it is missing."""
    path = ROOT.parent / "shared/vectors" / f"{name}.json"
    if not path.exists():
        pytest.skip(f"{path.name} is not distributed with the project")
    return json.loads(path.read_text())["cases"]


def generated(recipe, shape):
    """The integers that `{"state", "range"}` stands for."""
    state, reach, values = recipe["state"], recipe["range"], []
    for _ in range(int(np.prod(shape))):
        state = (1103515245 * state + 12345) % 2**31
        values.append(state // 65536 % (2 * reach + 1) - reach)
    return np.array(values, float).reshape(shape)


def numbers(values):
    """An array of a list that may spell out `nan` and `inf`."""
    return np.array([float(value) for value in values])


def digest(values):
    """The hash by which the layout vectors name an array."""
    return hashlib.sha256(np.asarray(values).astype("<i4").tobytes()).hexdigest()[:16]


def tensor_of(record):
    """The Tensor of a record in the kernel vectors."""
    return Tensor(record["layout"], record["shape"], record.get("pad_lower"), record.get("pad_upper"), record["dtype"])
