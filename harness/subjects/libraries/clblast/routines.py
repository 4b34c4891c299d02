"""The arguments of each routine, in the words of clblast_c.h."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import partial
from typing import Any

from pitchspec.device.errors import Declined
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op
from pitchspec.harness.subjects.strided import Strided

from ..interface import Routine
from . import ops
from .session import Session


class Word(IntEnum):
    row_major, column_major = 101, 102
    no, yes = 111, 112
    upper, lower = 121, 122
    stored, unit = 131, 132
    left, right = 141, 142


_OPERANDS = {"a": "input0", "b": "input1", "c": "output"}

# a, b and c are the op's operands, and a' whether a is transposed. A scalar, which has no increment, is marked with !.
_SIGNATURES = [
    (ops.gemm, "layout a' b' m n k alpha a b beta c"),
    (ops.symm, "layout side triangle m n alpha a b beta c"),
    (ops.syrk, "layout triangle a' n k alpha a beta c"),
    (ops.syr2k, "layout triangle a' n k alpha a b beta c"),
    (ops.trmm, "layout side triangle a' diagonal m n alpha a c"),
    (ops.trsm, "layout side triangle a' diagonal m n alpha a c"),
    (ops.omatcopy, "layout a' rows columns alpha a c"),
    (ops.gemv, "layout a' rows columns alpha a b beta c"),
    (ops.symv, "layout triangle n alpha a b beta c"),
    (ops.trmv, "layout triangle a' diagonal n a c"),
    (ops.trsv, "layout triangle a' diagonal n a c"),
    (ops.ger, "layout m n alpha a b c"),
    (ops.syr, "layout triangle n alpha a c"),
    (ops.syr2, "layout triangle n alpha a b c"),
    (ops.swap, "n a c"),
    (ops.scal, "n alpha a"),
    (ops.copy, "n a c"),
    (ops.axpy, "n alpha a c"),
    (ops.had, "n alpha a b beta c"),
    (ops.dot, "n c! a b"),
    (ops.nrm2, "n c! a"),
    (ops.asum, "n c! a"),
    (ops.amax, "n c! a"),
]


def _is_by_rows(matrix: Strided) -> bool:
    return matrix.strides[1] == 1 and matrix.strides[0] >= matrix.shape[1]


def _arguments(words: list[str], case: Values, operands: Mapping[str, Strided]) -> Iterator[Any]:
    """The layout is the output's, if that is a matrix. An input that lies the other way is given as transposed."""
    given = {letter: operands[name] for letter, name in _OPERANDS.items() if name in operands}
    by_rows = {letter: _is_by_rows(operand) for letter, operand in given.items() if len(operand.shape) == 2}
    layout = by_rows.get("c", by_rows.get("a") != bool(case.get("transposed")))
    flipped = {letter: rows != layout for letter, rows in by_rows.items()}
    for letter in (letter for letter in flipped if f"{letter}'" not in words):
        if flipped[letter] != (letter == "b" and "a'" in words and flipped["a"]):
            raise Declined("the routine cannot transpose that matrix")
    # A triangle and a shape are those of the matrix as it is stored.
    triangle = case.get("triangle")
    if "diagonal" in words and flipped["a"]:
        triangle = "upper" if triangle == "lower" else "lower"
    stored = given["a"].shape[:: -1 if flipped.get("a") else 1]
    named = {"layout": "row_major" if layout else "column_major", "side": "right" if case.get("right") else "left"}
    named |= {f"{letter}'": "yes" if flips else "no" for letter, flips in flipped.items()}
    values = {**case, **named, "triangle": triangle, "rows": stored[0], "columns": stored[-1]}
    for word in words:
        if operand := given.get(word.rstrip("!")):
            yield operand
            yield from () if word.endswith("!") else [operand.strides[0 if by_rows.get(word, True) else 1]]
        else:
            yield Word[values[word]] if isinstance(values[word], str) else values[word]


def _call(name: str, words: list[str], session: Session, case: Values, operands: Mapping[str, Strided]) -> None:
    session.call(name, list(_arguments(words, case, operands)), operands)


def _routine(op: Op, signature: str) -> Routine:
    views = (f"{o.name}=padded+offset" + "+permuted" * ("," in str(o.shape)) for o in op.operands)
    header = {"tensor_views": " ".join(views)}
    if op.name in ("trsv", "trsm"):
        # It multiplies by the inverses of diagonal blocks.
        header |= {"data": "integers reals positive", "tolerance": "8"}
    name = "iXamax" if op is ops.amax else f"X{op.name}"
    aliases = [name.replace("X", letter) for letter in "SDX"] + (["mat_mul"] if op is ops.gemm else [])
    return Routine(op.name, op, partial(_call, name, signature.split()), header, aliases=aliases)


ROUTINES = [_routine(op, signature) for op, signature in _SIGNATURES]
