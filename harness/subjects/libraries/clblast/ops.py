"""What BLAS computes. A vector is a column, whose padding is its increment; a permuted matrix is transposed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.ops.declared import op
from pitchspec.reference.elements import Array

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


def _plus(product: Any, beta: float, old: Array) -> Any:
    """With a beta of 0 the old content need not be set."""
    return product + beta * old if beta else product


def _half(size: int, triangle: str, diagonal: int = 0) -> Array:
    lower = np.tri(size, k=diagonal, dtype=bool)
    return lower if triangle == "lower" else lower.T


def _symmetric(a: Array, triangle: str) -> Any:
    return np.where(_half(len(a), triangle), a, a.T)


def _triangular(a: Array, triangle: str, diagonal: str) -> Any:
    if diagonal == "unit":
        return np.where(_half(len(a), triangle, -1), a, np.eye(len(a)))
    return np.where(_half(len(a), triangle), a, 0)


def _dominant(x: Array, uniform: Array, case: Values) -> Array:
    """Far from singular."""
    return np.where(np.eye(len(x), dtype=bool), 1 + uniform, (uniform - 0.5) / len(x))


def _solution(a: Any, right_side: Any, lower: bool) -> Any:
    if not lower:
        return _solution(a[::-1, ::-1], right_side[::-1], True)[::-1]
    x = right_side[:1] / a[:1, :1]
    for row in range(1, len(a)):
        x = np.concatenate(
            [x, (right_side[row : row + 1] - a[row : row + 1, :row] @ x) / a[row : row + 1, row : row + 1]]
        )
    return x


def _work(*sizes: str) -> Any:
    return lambda case, _: int(np.prod([case[size] for size in sizes]))


_reduction = partial(_blas, output="1", reads=False)


@_blas("n", output="n", reads=False)
def copy(x: Array) -> Any:
    return x


@op(Operand("input0", "n", layout="bf", role="in_place"), output=Operand("output", "n", layout="bf", role="in_place"))
def swap(input0: Array, output: Array) -> Any:
    return output, input0


@op(Operand("input0", "n", layout="bf", role="in_place"), parameters=_ALPHA)
def scal(input0: Array, alpha: float) -> Any:
    return alpha * input0


@_blas("n", output="n", parameters=_ALPHA)
def axpy(x: Array, output: Array, alpha: float) -> Any:
    return alpha * x + output


@_blas("n", "n", output="n", parameters=_ALPHA | _BETA)
def had(x: Array, y: Array, output: Array, alpha: float, beta: float) -> Any:
    return alpha * x * y + beta * output


@_reduction("n", "n")
def dot(x: Array, y: Array) -> Any:
    return np.sum(x * y, keepdims=True)


@_reduction("n")
def nrm2(x: Array) -> Any:
    return np.sqrt(np.sum(x * x, keepdims=True))


@_reduction("n")
def asum(x: Array) -> Any:
    return np.sum(abs(x), keepdims=True)


def _distinct_sizes(x: Array, uniform: Array, case: Values) -> Array:
    """No two of one size."""
    return np.asarray((1 + np.argsort(uniform, kind="stable")) * np.where(uniform * 2**16 % 1 < 0.5, -1, 1))


@_reduction(Operand("input0", "n", layout="bf", data=_distinct_sizes), dtypes={"output": "u32"})
def amax(x: Array) -> Any:
    """The place, from 0, of the element of greatest size."""
    return np.argmax(abs(x), keepdims=True)


@_blas("m, n", "n", output="m", parameters=_ALPHA | _BETA | {"transposed": (0, 1)})
def gemv(a: Array, x: Array, output: Array, alpha: float, beta: float) -> Any:
    return _plus(alpha * (a @ x), beta, output)


@_blas("n, n", "n", output="n", parameters=_ALPHA | _BETA | _TRIANGLE)
def symv(a: Array, x: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return _plus(alpha * (_symmetric(a, triangle) @ x), beta, output)


@_blas("n, n", output="n", parameters=_TRIANGLE | _DIAGONAL | {"transposed": (0, 1)})
def trmv(a: Array, output: Array, triangle: str, diagonal: str) -> Any:
    return _triangular(a, triangle, diagonal) @ output


@_blas(
    Operand("input0", "n, n", layout="bf", data=_dominant),
    output="n",
    parameters=_TRIANGLE | _DIAGONAL | {"transposed": (0, 1)},
    requires="n <= 80",
)
def trsv(a: Array, output: Array, triangle: str, diagonal: str) -> Any:
    return _solution(_triangular(a, triangle, diagonal), output[:, None], triangle == "lower")


@_blas("m", "n", output="m, n", parameters=_ALPHA)
def ger(x: Array, y: Array, output: Array, alpha: float) -> Any:
    return alpha * x[:, None] * y + output


@_blas("n", output="n, n", parameters=_ALPHA | _TRIANGLE)
def syr(x: Array, output: Array, alpha: float, triangle: str) -> Any:
    return np.where(_half(len(x), triangle), alpha * x[:, None] * x + output, output)


@_blas("n", "n", output="n, n", parameters=_ALPHA | _TRIANGLE)
def syr2(x: Array, y: Array, output: Array, alpha: float, triangle: str) -> Any:
    return np.where(_half(len(x), triangle), alpha * (x[:, None] * y + y[:, None] * x) + output, output)


@_blas("m, k", "k, n", output="m, n", parameters=_ALPHA | _BETA, work=_work(*"mnk"))
def gemm(a: Array, b: Array, output: Array, alpha: float, beta: float) -> Any:
    return _plus(alpha * (a @ b), beta, output)


@_blas(_SQUARE, "m, n", output="m, n", parameters=_ALPHA | _BETA | _TRIANGLE | _SIDE)
def symm(a: Array, b: Array, output: Array, alpha: float, beta: float, triangle: str, right: int) -> Any:
    whole = _symmetric(a, triangle)
    return _plus(alpha * (b @ whole if right else whole @ b), beta, output)


@_blas("n, k", output="n, n", parameters=_ALPHA | _BETA | _TRIANGLE, work=_work(*"nnk"))
def syrk(a: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return np.where(_half(len(a), triangle), _plus(alpha * (a @ a.T), beta, output), output)


@_blas("n, k", "n, k", output="n, n", parameters=_ALPHA | _BETA | _TRIANGLE, work=_work(*"nnk"))
def syr2k(a: Array, b: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return np.where(_half(len(a), triangle), _plus(alpha * (a @ b.T + b @ a.T), beta, output), output)


@_blas(_SQUARE, output="m, n", parameters=_ALPHA | _TRIANGLE | _DIAGONAL | _SIDE)
def trmm(a: Array, output: Array, alpha: float, triangle: str, diagonal: str, right: int) -> Any:
    part = _triangular(a, triangle, diagonal)
    return alpha * (output @ part if right else part @ output)


@_blas(
    Operand("input0", _SQUARE, layout="bf", data=_dominant),
    output="m, n",
    parameters=_ALPHA | _TRIANGLE | _DIAGONAL | _SIDE,
    requires="(right ? n : m) <= 80",
)
def trsm(a: Array, output: Array, alpha: float, triangle: str, diagonal: str, right: int) -> Any:
    part, lower = _triangular(a, triangle, diagonal), triangle == "lower"
    return _solution(part.T, alpha * output.T, not lower).T if right else _solution(part, alpha * output, lower)


@_blas("m, n", output="m, n", reads=False, parameters=_ALPHA)
def omatcopy(a: Array, alpha: float) -> Any:
    return alpha * a
