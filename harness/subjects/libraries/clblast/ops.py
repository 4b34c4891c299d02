"""BLAS's operands. A vector is a column, whose padding is its increment; a permuted matrix is transposed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.libraries import blas

_ALPHA = {"alpha": (1.0, 2.0, -0.5)}
_BETA = {"beta": (1.0, 0.0, -2.0)}
_TRIANGLE = {"triangle": ("lower", "upper")}
_DIAGONAL = {"diagonal": ("stored", "unit")}
_SIDE = {"right": (0, 1)}
_SQUARE = "right ? n : m, right ? n : m"


def _blas(*inputs: str | Operand, output: str, reads: bool = True, **more: Any) -> Callable[[Callable[..., Any]], Op]:
    """With `reads`, the output is an input too."""
    given = [
        each if isinstance(each, Operand) else Operand(f"input{n}", each, layout="bf") for n, each in enumerate(inputs)
    ]
    return op(*given, output=Operand("output", output, layout="bf", role="in_place" if reads else "output"), **more)


def _dominant(x: Array, uniform: Array, case: Values) -> Array:
    """Makes a matrix that is far from singular."""
    return np.where(np.eye(len(x), dtype=bool), 1 + uniform, (uniform - 0.5) / len(x))


def _work(*sizes: str) -> Any:
    return lambda case, _: int(np.prod([case[size] for size in sizes]))


_reduction = partial(_blas, output="1", reads=False)


copy = _blas("n", output="n", reads=False)(blas.copy)
swap = op(
    Operand("input0", "n", layout="bf", role="in_place"), output=Operand("output", "n", layout="bf", role="in_place")
)(blas.swap)
scal = op(Operand("input0", "n", layout="bf", role="in_place"), parameters=_ALPHA)(blas.scal)
axpy = _blas("n", output="n", parameters=_ALPHA)(blas.axpy)
had = _blas("n", "n", output="n", parameters=_ALPHA | _BETA)(blas.had)
dot = _reduction("n", "n")(blas.dot)
nrm2 = _reduction("n")(blas.nrm2)
asum = _reduction("n")(blas.asum)


def _distinct_sizes(x: Array, uniform: Array, case: Values) -> Array:
    """Makes numbers of which no two have one size."""
    return np.asarray((1 + np.argsort(uniform, kind="stable")) * np.where(uniform * 2**16 % 1 < 0.5, -1, 1))


amax = _reduction(Operand("input0", "n", layout="bf", data=_distinct_sizes), dtypes={"output": "u32"})(blas.amax)
gemv = _blas("m, n", "n", output="m", parameters=_ALPHA | _BETA | {"transposed": (0, 1)})(blas.gemv)
symv = _blas("n, n", "n", output="n", parameters=_ALPHA | _BETA | _TRIANGLE)(blas.symv)
trmv = _blas("n, n", output="n", parameters=_TRIANGLE | _DIAGONAL | {"transposed": (0, 1)})(blas.trmv)
trsv = _blas(
    Operand("input0", "n, n", layout="bf", data=_dominant),
    output="n",
    parameters=_TRIANGLE | _DIAGONAL | {"transposed": (0, 1)},
    requires="n <= 80",
)(blas.trsv)
ger = _blas("m", "n", output="m, n", parameters=_ALPHA)(blas.ger)
syr = _blas("n", output="n, n", parameters=_ALPHA | _TRIANGLE)(blas.syr)
syr2 = _blas("n", "n", output="n, n", parameters=_ALPHA | _TRIANGLE)(blas.syr2)
gemm = _blas("m, k", "k, n", output="m, n", parameters=_ALPHA | _BETA, work=_work(*"mnk"))(blas.gemm)
symm = _blas(_SQUARE, "m, n", output="m, n", parameters=_ALPHA | _BETA | _TRIANGLE | _SIDE)(blas.symm)
syrk = _blas("n, k", output="n, n", parameters=_ALPHA | _BETA | _TRIANGLE, work=_work(*"nnk"))(blas.syrk)
syr2k = _blas("n, k", "n, k", output="n, n", parameters=_ALPHA | _BETA | _TRIANGLE, work=_work(*"nnk"))(blas.syr2k)
trmm = _blas(_SQUARE, output="m, n", parameters=_ALPHA | _TRIANGLE | _DIAGONAL | _SIDE)(blas.trmm)
trsm = _blas(
    Operand("input0", _SQUARE, layout="bf", data=_dominant),
    output="m, n",
    parameters=_ALPHA | _TRIANGLE | _DIAGONAL | _SIDE,
    requires="(right ? n : m) <= 80",
)(blas.trsm)
omatcopy = _blas("m, n", output="m, n", reads=False, parameters=_ALPHA)(blas.omatcopy)
