"""What BLAS computes. `output` is the old content of the result."""

from typing import Any

import numpy as np

from ...elements import Array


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


def forward_substitution(a: Any, right_side: Any) -> Any:
    """Gives the x for which the lower triangle of a, times x, is the right side."""
    x = right_side[..., :1, :] / a[..., :1, :1]
    for n in range(1, a.shape[-1]):
        row = slice(n, n + 1)
        x = np.concatenate([x, (right_side[..., row, :] - a[..., row, :n] @ x) / a[..., row, row]], axis=-2)
    return x


def _solution(a: Any, right_side: Any, lower: bool) -> Any:
    return forward_substitution(a, right_side) if lower else forward_substitution(a[::-1, ::-1], right_side[::-1])[::-1]


def copy(x: Array) -> Any:
    return x


def swap(input0: Array, output: Array) -> Any:
    return output, input0


def scal(input0: Array, alpha: float) -> Any:
    return alpha * input0


def axpy(x: Array, output: Array, alpha: float) -> Any:
    return alpha * x + output


def had(x: Array, y: Array, output: Array, alpha: float, beta: float) -> Any:
    return alpha * x * y + beta * output


def dot(x: Array, y: Array) -> Any:
    return np.sum(x * y, keepdims=True)


def nrm2(x: Array) -> Any:
    return np.sqrt(np.sum(x * x, keepdims=True))


def asum(x: Array) -> Any:
    return np.sum(abs(x), keepdims=True)


def amax(x: Array) -> Any:
    """The place, from 0, of the element of greatest size."""
    return np.argmax(abs(x), keepdims=True)


def gemv(a: Array, x: Array, output: Array, alpha: float, beta: float) -> Any:
    return _plus(alpha * (a @ x), beta, output)


def symv(a: Array, x: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return _plus(alpha * (_symmetric(a, triangle) @ x), beta, output)


def trmv(a: Array, output: Array, triangle: str, diagonal: str) -> Any:
    return _triangular(a, triangle, diagonal) @ output


def trsv(a: Array, output: Array, triangle: str, diagonal: str) -> Any:
    return _solution(_triangular(a, triangle, diagonal), output[:, None], triangle == "lower")


def ger(x: Array, y: Array, output: Array, alpha: float) -> Any:
    return alpha * x[:, None] * y + output


def syr(x: Array, output: Array, alpha: float, triangle: str) -> Any:
    return np.where(_half(len(x), triangle), alpha * x[:, None] * x + output, output)


def syr2(x: Array, y: Array, output: Array, alpha: float, triangle: str) -> Any:
    return np.where(_half(len(x), triangle), alpha * (x[:, None] * y + y[:, None] * x) + output, output)


def gemm(a: Array, b: Array, output: Array, alpha: float, beta: float) -> Any:
    return _plus(alpha * (a @ b), beta, output)


def symm(a: Array, b: Array, output: Array, alpha: float, beta: float, triangle: str, right: int) -> Any:
    whole = _symmetric(a, triangle)
    return _plus(alpha * (b @ whole if right else whole @ b), beta, output)


def syrk(a: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return np.where(_half(len(a), triangle), _plus(alpha * (a @ a.T), beta, output), output)


def syr2k(a: Array, b: Array, output: Array, alpha: float, beta: float, triangle: str) -> Any:
    return np.where(_half(len(a), triangle), _plus(alpha * (a @ b.T + b @ a.T), beta, output), output)


def trmm(a: Array, output: Array, alpha: float, triangle: str, diagonal: str, right: int) -> Any:
    part = _triangular(a, triangle, diagonal)
    return alpha * (output @ part if right else part @ output)


def trsm(a: Array, output: Array, alpha: float, triangle: str, diagonal: str, right: int) -> Any:
    part, lower = _triangular(a, triangle, diagonal), triangle == "lower"
    return _solution(part.T, alpha * output.T, not lower).T if right else _solution(part, alpha * output, lower)


def omatcopy(a: Array, alpha: float) -> Any:
    return alpha * a
